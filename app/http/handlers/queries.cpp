// Read-only handlers. The event stream is in event_stream.cpp.
#include <stepwell/base/names.hpp>
#include <stepwell/base/offload.hpp>
#include <stepwell/engine/reports.hpp>

#include "http/request_context.hpp"
#include "http/tenant_isolation.hpp"

namespace stepwell::app::service {
namespace {

Task<Response> get_me(RequestContext& context) {
  const Principal& principal = context.principal;
  co_return make_json_response(Json()
                                   .with("user", principal.user)
                                   .with("tenant", principal.tenant.empty() ? Json() : Json(principal.tenant))
                                   .with("roles", principal.roles)
                                   .with("read_only", principal.read_only));
}

Task<Response> get_metrics(RequestContext& context) {
  std::optional<std::string> tenant;
  if (!context.principal.tenant.empty()) tenant = context.principal.tenant;
  const ApiOptions& options = context.service.options;
  std::optional<SchedulerState> scheduler_state;
  try {
    if (options.format_scheduler_metrics) scheduler_state = co_await context.service.engine.async_get_scheduler_state();
  } catch (const StoreError& error) {
    // The counters need no store, so they are served without the gauges.
    if (options.on_error) options.on_error("", error);
  }
  Response response;
  // Only the series of all tenants can be many.
  co_await offload_call_if(!tenant, [&] {
    response = options.render_metrics(tenant);
    if (scheduler_state) response.body += options.format_scheduler_metrics(*scheduler_state, tenant);
  });
  co_return response;
}

Task<Response> get_workflows(RequestContext& context) {
  Json::Items entries;
  for (const auto& [name, workflow] : context.service.options.workflows) {
    const workflows::WorkflowFile& file = workflow.plan().root();
    entries.push_back(
        Json().with("name", name).with("description", file.description).with("input", file.input.document()));
  }
  co_return make_json_response(Json().with("workflows", Json::array(std::move(entries))));
}

/// The cursor is the id of a page's last run, because its sequence number would reveal other tenants' activity.
Task<Response> get_runs(RequestContext& context) {
  const Principal& principal = context.principal;
  const auto limit = static_cast<std::size_t>(context.arguments["limit"].as_int());
  RunFilter filter{.status = parse_enum<Status>(context.get_string_argument("status")),
                   .id_prefix = get_stored_id(principal, context.get_string_argument("prefix")),
                   .limit = limit + 1};
  if (!principal.tenant.empty()) filter.tenant = principal.tenant;
  if (context.arguments.find("workflow") != nullptr) filter.workflow = context.get_string_argument("workflow");
  if (const Json* before = context.arguments.find("before")) {
    context.arguments = context.arguments.with("id", *before);
    filter.before = (co_await find_run(context)).number;
  }

  std::vector<RunState> states = co_await context.service.engine.async_list(filter);
  Json::Items runs;
  for (std::size_t i = 0; i < std::min(states.size(), limit); ++i)
    runs.push_back(to_tenant_view(principal, std::move(states[i])).to_json());
  const Json next_cursor = states.size() > limit ? runs.back()["id"] : Json();
  co_return make_json_response(Json().with("runs", Json::array(std::move(runs))).with("next", next_cursor));
}

Task<Response> get_run(RequestContext& context) {
  co_return make_json_response((co_await await_run(context)).to_json());
}

/// Responds with the result of `build_view` for the run's journal. `build_view` must be thread-safe.
Task<Response> get_journal_view(RequestContext& context, std::function<Json(std::span<const Event>)> build_view) {
  std::vector<Event> events = co_await context.service.engine.async_events(get_stored_id(context));
  Json view;
  co_await offload_call_if(events.size() > max_inline_event_count, [&] {
    view = build_view(events);
    events.clear();
  });
  co_return make_json_response(std::move(view));
}

Task<Response> get_history(RequestContext& context) {
  co_await require_run_access(context);
  const std::string path = context.get_string_argument("path");
  co_return co_await get_journal_view(context, [&](std::span<const Event> events) { return history_of(events, path); });
}

Task<Response> get_report(RequestContext& context, Json (*build_report)(std::span<const Event>, const RunState&)) {
  const RunState state = co_await find_run(context);
  co_return co_await get_journal_view(context,
                                      [&](std::span<const Event> events) { return build_report(events, state); });
}

/// Each step that references a workflow file repeats that file's nodes, so files are not expanded once `node_budget` is
/// exhausted.
Json build_graph_nodes(const workflows::Block& block, std::int64_t& node_budget) {
  constexpr const char* kinds[] = {"agent", "tool", "block", "workflow", "ask", "sleep"};
  static_assert(std::size(kinds) == std::variant_size_v<decltype(workflows::Step::body)>);
  Json::Items nodes;
  node_budget -= std::ssize(block.steps);
  for (const workflows::Step& step : block.steps) {
    Json::Items needs;
    for (const std::size_t index : step.dependencies) needs.emplace_back(block.steps[index].name);
    Json node = Json().with("name", step.name).with("kind", kinds[step.body.index()]).with("needs", Json::array(needs));
    if (step.for_each) node = node.with("for_each", true);
    if (step.repeat) node = node.with("repeat", true);
    const auto* nested_block = std::get_if<workflows::Block>(&step.body);
    if (const auto* workflow_step = std::get_if<workflows::WorkflowStep>(&step.body);
        workflow_step != nullptr && node_budget > 0)
      nested_block = &workflow_step->file->block;
    nodes.push_back(nested_block != nullptr && !nested_block->steps.empty()
                        ? node.with("steps", build_graph_nodes(*nested_block, node_budget))
                        : node);
  }
  return Json::array(std::move(nodes));
}

Task<Response> get_graph(RequestContext& context) {
  co_await require_run_access(context);
  const Workflow workflow = co_await context.service.engine.async_get_workflow(get_stored_id(context));
  std::int64_t node_budget = 20'000;
  co_return make_json_response(Json().with("steps", build_graph_nodes(workflow.plan().root().block, node_budget)));
}

}  // namespace

void register_query_handlers(RouteHandlers& handlers) {
  handlers["me"] = get_me;
  handlers["metrics"] = get_metrics;
  handlers["listWorkflows"] = get_workflows;
  handlers["listRuns"] = get_runs;
  handlers["showRun"] = get_run;
  handlers["history"] = get_history;
  handlers["steps"] = [](RequestContext& context) { return get_report(context, steps_of); };
  handlers["effects"] = [](RequestContext& context) { return get_report(context, effects_of); };
  handlers["graph"] = get_graph;
}

}  // namespace stepwell::app::service
