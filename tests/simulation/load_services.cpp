#include "load_services.hpp"

#include <format>

namespace stepwell::simulation {

class LoadServices::Model final : public models::Model {
 public:
  Model(LoadServices& services, const SimulatedProcess& process, std::string provider)
      : services_(services), process_(process), provider_(std::move(provider)) {}

  Task<models::AttemptResult> attempt(const models::Request& request, std::stop_token stop) override {
    return services_.execute_model(process_, provider_, request, std::move(stop));
  }

 private:
  LoadServices& services_;
  const SimulatedProcess& process_;
  std::string provider_;
};

LoadServices::LoadServices(Cluster& cluster, const LoadPlan& plan, TrafficLog& log, OrderChecker& order_checker)
    : cluster_(cluster),
      plan_(plan),
      log_(log),
      order_checker_(order_checker),
      limit_checker_(cluster, plan, log),
      dependencies_{cluster.random, *cluster.clock, cluster.checker,
                    std::bind_front(&Cluster::maybe_inject_fault, &cluster)} {}

Tools LoadServices::configure_process(SimulatedProcess& process, EngineOptions& options) {
  options.model = [this, &process](const std::string& name) {
    return std::make_shared<Model>(*this, process, name.substr(0, name.find(':')));
  };
  options.intercept = [this, &process](const RunInfo& run, const std::string& path, const workflows::Tool& tool,
                                       const Json&) { return intercept_tool(process, tool.name, run.id, path); };
  return make_fake_tools(std::bind_front(&LoadServices::execute_tool, this, std::ref(process)));
}

ServiceResponse LoadServices::compute_response(const std::string& service, const std::string& run_id) const {
  return log_.compute_response(service, plan_.services.at(service), plan_.runs.at(run_id).tenant, cluster_.get_time());
}

ServiceRequest& LoadServices::start_request(const SimulatedProcess& process, const std::string& service,
                                            const std::string& run_id, std::string_view path) {
  const ServiceResponse response = compute_response(service, run_id);
  ServiceRequest& request = log_.requests.emplace_back(service, &process, cluster_.store.find_run(run_id),
                                                       std::string(path), cluster_.get_time(), std::nullopt, response);
  limit_checker_.check_request(request);
  if (service == "pay_keyed") order_checker_.check_key_order(request);
  ++cluster_.tally[std::format("{} {}{}", path == "reply" ? "model" : "tool", response.status,
                               response.retry_after ? " with Retry-After" : "")];
  if (service == "fallback") ++cluster_.tally["fallback"];
  return request;
}

void LoadServices::end_request(ServiceRequest& request, bool was_stopped) {
  request.end = cluster_.get_time();
  if (was_stopped) request.response.retry_after.reset();
  if (!log_.has_step_since(request.start)) return;
  ++cluster_.tally["clock step during a request"];
  const bool has_cause =
      request.run->owner != request.process || !request.run->inbox.empty() || cluster_.process_faults_per_1000 > 0;
  cluster_.checker.check_invariant(!was_stopped || has_cause, "a step of the wall clock stops no request",
                                   request.run->run_row.identity.id);
}

/// A C++ tool cannot report a 429 or a 5xx, so those responses replace the call.
std::optional<tools::AttemptResult> LoadServices::intercept_tool(const SimulatedProcess& process,
                                                                 const std::string& tool, const std::string& run_id,
                                                                 const std::string& path) {
  if (process.has_crashed || compute_response(tool, run_id).status == 200) return std::nullopt;
  ServiceRequest& request = start_request(process, tool, run_id, path);
  end_request(request, false);
  if (request.response.status == 429) return make_rate_limit_result(request.response.retry_after);
  if (request.response.status == 500) return make_server_error_result();
  return tools::AttemptResult{.kind = tools::AttemptResult::Kind::transient, .reason = "HTTP 503"};
}

Task<Json> LoadServices::execute_tool(SimulatedProcess& process, const ToolKind& tool, const Json& args,
                                      const Call& call) {
  if (process.has_crashed) throw std::runtime_error("the process has crashed");
  ServiceRequest& request = start_request(process, tool.name, call.run_id(), call.path());
  const std::shared_ptr<void> end_guard(nullptr,
                                        [&](void*) { end_request(request, call.stop_token().stop_requested()); });
  // A refusal passes the business key on to the next call, whereas a result ends them all.
  const bool refuses = tool.has_business_key && cluster_.random.draw_bool(80);
  co_return co_await dependencies_.execute_tool(process, tool, args, call,
                                                refuses ? ToolBehavior::refuses : ToolBehavior::succeeds);
}

Task<models::AttemptResult> LoadServices::execute_model(const SimulatedProcess& process, const std::string& provider,
                                                        const models::Request& request, std::stop_token stop) {
  using models::ModelError;
  if (process.has_crashed) co_return ModelError{ModelError::Kind::rejected};
  const std::string& run_id = request.messages.back()->text;
  ServiceRequest& logged = start_request(process, provider, run_id, request.path);
  cluster_.checker.check_request(run_id, request);
  if (logged.run->owner == &process) order_checker_.check_conversation(*logged.run, request);

  const bool was_stopped = !co_await cluster_.clock->sleep(cluster_.random.draw_duration_ms(5, 200), stop);
  end_request(logged, was_stopped);
  if (was_stopped) co_return ModelError{ModelError::Kind::stopped};
  const auto& [status, retry_after] = logged.response;
  if (status == 200) {
    co_return models::Reply{.message = {.role = models::Role::assistant, .text = "Done"},
                            .tokens = {LoadPlan::tokens_per_reply, 1}};
  }
  co_return ModelError{status == 429 ? ModelError::Kind::rate_limited : ModelError::Kind::unavailable,
                       std::format("HTTP {}", status), retry_after};
}

}  // namespace stepwell::simulation
