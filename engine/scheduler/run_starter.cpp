#include "scheduler/run_starter.hpp"

#include <algorithm>
#include <format>

#include <stepwell/base/offload.hpp>
#include <stepwell/base/text.hpp>

#include "agent/session.hpp"
#include "scheduler/run_executor.hpp"
#include "scheduler/tenant_limits.hpp"

namespace stepwell::engine {
namespace {

void require_session_agent(const workflows::Plan& plan, const std::string& session) {
  if (session.empty() || std::ranges::any_of(plan.agents, &workflows::Agent::session)) return;
  throw Error("invalid_usage",
              std::format("the session {} would be ignored, as no agent of the workflow has `session: true`. Add that "
                          "to the agent that should remember the conversation, or name no session",
                          quote(session)));
}

}  // namespace

Task<RunState> RunStarter::start_run(std::shared_ptr<const Definition> definition, Json input, RunOptions options) {
  return process_request(std::make_unique<StartRequest>(std::move(definition), std::move(options), std::move(input)));
}

Task<RunState> RunStarter::resume_run(std::string id, RunOptions options) {
  const bool is_detached = options.get_values().detach;
  RunState state = co_await manager_.resume_run(std::move(id), std::move(options));
  if (is_detached) worker_.wake_up();
  co_return state;
}

Task<RunState> RunStarter::fork_run(std::string source_id, Fork fork, std::shared_ptr<const Definition> definition,
                                    RunOptions options) {
  const storage::RunRow source = co_await queries_.get_row(source_id);
  if (source.status == Status::running) throw Error("owned", std::format("run {} is still running", quote(source_id)));
  if (!definition) definition = (co_await services_.load_definition(source.identity.definition))->definition;
  NewRun new_run =
      prepare_fork(*definition, source_id, *co_await services_.reader.read_projection(services_.get_store(), source),
                   fork, options.get_values());
  co_return co_await process_request(
      std::make_unique<StartRequest>(std::move(definition), std::move(options), std::nullopt, std::move(new_run)));
}

/// This coroutine frame lasts as long as the run, so it holds little.
Task<RunState> RunStarter::process_request(std::unique_ptr<StartRequest> request) {
  const CreatedRun created = co_await create_run(*request);
  if (!created.run) co_return co_await resume_existing(*request);
  const bool is_detached = request->options.get_values().detach;
  std::shared_ptr<Budget> budget = request->options.get_values().budget;
  created.run->waits_out_outages = request->options.get_values().wait_out_outages;
  created.run->convert_answer = request->options.get_values().convert_answer;
  request.reset();
  if (!is_detached) {
    // The first commit reports what the tenant may still spend.
    if (created.has_tenant_limits) co_await created.run->get_journal().poll_inbox();
    co_await manager_.execute_run(*created.run, std::move(budget));
  } else if (storage::Lane lane{created.run->get_identity().tenant, make_queue_name(*created.run)};
             !created.has_tenant_limits && worker_.can_accept_run(lane)) {
    worker_.accept_run(created.run, std::move(lane));
  } else {
    co_await RunExecutor(*created.run).release_unstarted(std::nullopt);
    worker_.wake_up();
  }
  co_return get_run_state(*created.run);
}

Task<RunStarter::CreatedRun> RunStarter::create_run(StartRequest& request) {
  const RunOptions::Values& options = request.options.get_values();
  const std::shared_ptr<LoadedDefinition> loaded = services_.definitions.add_definition(request.definition);
  const Definition& definition = *loaded->definition;
  // A small input must not overtake a large one of the same session, so it follows it through the same thread.
  const bool is_offloaded = (request.input && is_large_value(*request.input)) ||
                            (!options.session.empty() && !offloaded_creations_.expired());
  std::shared_ptr<void> offload_token = is_offloaded ? offloaded_creations_.lock() : nullptr;
  if (is_offloaded && !offload_token) offloaded_creations_ = offload_token = std::make_shared<bool>();
  co_await offload_call_if(is_offloaded, [&] {
    if (request.input) request.new_run = prepare_run(definition, *request.input, options);
  });
  auto& [identity, creation, kept_steps] = request.new_run;
  if (identity.id.empty()) identity.id = services_.generate_id().substr(0, 16);
  creation.uid = services_.generate_id();
  // The lock may be held for long, and a detached caller must not wait for it.
  if (options.detach && manager_.get_locks().is_locked(identity.id) && co_await queries_.is_id_taken(identity.id))
    co_return CreatedRun();
  auto lock = co_await manager_.get_locks().acquire_lock(identity.id);

  ModelRouter models(services_);
  std::exception_ptr error;
  try {
    definition.require_tools(services_.tools);
    require_session_agent(*definition.plan, options.session);
    if (!options.detach || worker_.is_started())
      models.validate_routes(*definition.plan, creation.model, has_cost_limit(options));
  } catch (const Error&) {
    error = std::current_exception();
  }
  if (error) {
    // A run that exists has its own definition and model, and a stored result needs no API key.
    if (!options.id.empty() && co_await queries_.is_id_taken(options.id)) co_return CreatedRun();
    std::rethrow_exception(error);
  }

  std::vector<Event> events{make_event("", creation)};
  events.append_range(kept_steps);
  std::vector<storage::EventRow> rows;
  JournalPosition position;
  storage::Store& store = services_.open_store(storage::IfMissing::create);
  co_await offload_call_if(is_offloaded, [&, now = services_.clock->now()] {
    for (Event& event : events) {
      event.at = now;
      event.seq = std::ssize(rows);
      position.advance(JournalPosition::estimate_bytes(rows.emplace_back(encode_event(event))));
    }
  });
  offload_token.reset();
  const storage::RunScheduling scheduling{
      make_queue_name(identity.definition, creation.model), options.priority.value_or(definition.plan->root().priority),
      creation.session.empty() ? "" : make_session_key(identity.tenant, creation.session)};
  const auto claim = co_await store.create_run(identity, definition.text, rows, scheduling);
  if (!claim) co_return CreatedRun();

  auto run = std::make_shared<RunContext>(services_, loaded, identity, *claim, project_events(events), position,
                                          std::move(models));
  for (const Event& event : events) services_.publish_event(run->get_info(), event);
  bool is_limited = false;
  if (!identity.tenant.empty()) is_limited = co_await has_tenant_limits(store, identity.tenant, services_.clock->now());
  co_return CreatedRun{std::move(lock), std::move(run), is_limited};
}

Task<RunState> RunStarter::resume_existing(StartRequest& request) {
  const RunOptions::Values& options = request.options.get_values();
  storage::RunIdentity requested = request.new_run.identity;
  const storage::RunRow row = co_await queries_.get_row(requested.id);
  const storage::RunIdentity& stored = row.identity;
  const bool is_same_workflow = stored.workflow == requested.workflow;
  if (request.input && is_same_workflow && stored.definition != request.definition->hash) {
    // The file has been edited, and its defaults may have changed.
    requested =
        prepare_run(*(co_await services_.load_definition(stored.definition))->definition, *request.input, options)
            .identity;
  }
  if (!is_same_workflow || stored.fingerprint != requested.fingerprint) {
    throw Error("id_taken", std::format("run {} already exists, with another {}; choose another id", quote(stored.id),
                                        is_same_workflow ? "input, context or session" : "workflow"));
  }
  if (options.detach) co_return co_await services_.reader.read_state(services_.get_store(), row);
  co_return co_await manager_.resume_run(stored.id, request.options);
}

}  // namespace stepwell::engine
