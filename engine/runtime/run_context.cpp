#include "runtime/run_context.hpp"

#include "journal/inbox_messages.hpp"
#include "runtime/trace_context.hpp"

namespace stepwell::engine {

workflows::Scope make_file_scope(Json input, Json context, const std::string& run_id) {
  workflows::Scope scope;
  scope.bind("input", std::move(input)).bind("context", std::move(context)).bind("run", Json().with("id", run_id));
  return scope;
}

RunContext::RunContext(EngineServices& services, std::shared_ptr<LoadedDefinition> definition,
                       storage::RunIdentity identity, storage::Claim claim, RunProjection projection,
                       JournalPosition position, ModelRouter models)
    : services_(services),
      definition_(std::move(definition)),
      identity_(std::move(identity)),
      projection_(std::move(projection)),
      info_(make_run_info(identity_, projection_, claim, services.options)),
      journal_(services.executor, services.get_store(), *services.clock, projection_, *this, claim, position),
      wakeups_(*services.clock),
      models_(std::move(models)),
      release_scope_(services.shutdown),
      step_scope_(release_scope_) {}

const SecretRedactor& RunContext::get_redactor() {
  if (!redactor_) redactor_.emplace(get_plan());
  return *redactor_;
}

const TrafficControl& RunContext::get_traffic_control(const workflows::Tool& tool) {
  TrafficControl& control = definition_->tool_controls[&tool];
  if (!control.target) control = services_.traffic.get_tool_control(tool);
  return control;
}

RunProjection RunContext::take_projection() {
  projection_.shared_usage = nullptr;
  return std::move(projection_);
}

void RunContext::wake_waiter(const std::string& waiter_path) {
  waiter_path.empty() ? wakeups_.wake_session_waiters() : wakeups_.wake_path(make_key_wait_path(waiter_path));
}

Task<std::string> RunContext::read_key(const std::string& name) {
  if (journal_.has_uncommitted_keys()) co_await journal_.flush();
  co_return co_await services_.get_store().read_key(name, now());
}

std::string RunContext::get_key_suffix() const {
  return services_.options.evaluation_mode ? '/' + projection_.creation.uid : "";
}

std::string RunContext::format_traceparent(std::string_view path) const {
  // A span that is not exported would be a gap in the caller's trace.
  return services_.options.sample ? info_.format_traceparent(path) : projection_.creation.traceparent;
}

void RunContext::handle_committed_event(const Event& event) {
  using enum Event::Kind;
  const bool is_progress =
      event.kind == step_ended || event.kind == model_replied || event.kind == call_ended ||
      (event.kind == wait_opened && !is_in_process_wait(decode_payload<WaitOpened>(event.data).wait.kind));
  if (admission && is_progress) admission->clear_suspicion();
  services_.publish_event(info_, event);
}

void RunContext::handle_inbox_message(const storage::InboxMessage& message) {
  auto event = make_inbox_event(message, projection_);
  if (!event) return;
  if (event->kind == StopRequested::kind) return request_stop(decode_payload<StopRequested>(event->data));
  const std::string path = event->path;
  journal_.append_event(std::move(*event));
  wakeups_.wake_path(path);
}

void RunContext::request_stop(const StopRequested& request) {
  append_event("", request);
  journal_.set_flush_barrier();
  step_scope_.abort();
  wakeups_.wake_path("");
}

void RunContext::abandon() {
  is_abandoned_ = true;
  step_scope_.abort();
}

void RunContext::abort_with_error(std::exception_ptr error) {
  if (!error_) error_ = std::move(error);
  release_scope_.abort();
}

}  // namespace stepwell::engine
