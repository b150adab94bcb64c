// The load scenario's tools and models. They answer as the plan says, and have each request logged and checked.
#pragma once

#include "fake_dependencies.hpp"
#include "limit_checker.hpp"
#include "order_checker.hpp"

namespace stepwell::simulation {

class LoadServices {
 public:
  LoadServices(Cluster& cluster, const LoadPlan& plan, TrafficLog& log, OrderChecker& order_checker);

  /// Implements `Cluster::configure_process`.
  Tools configure_process(SimulatedProcess& process, EngineOptions& options);

 private:
  class Model;

  ServiceResponse compute_response(const std::string& service, const std::string& run_id) const;
  ServiceRequest& start_request(const SimulatedProcess& process, const std::string& service, const std::string& run_id,
                                std::string_view path);
  void end_request(ServiceRequest& request, bool was_stopped);
  std::optional<tools::AttemptResult> intercept_tool(const SimulatedProcess& process, const std::string& tool,
                                                     const std::string& run_id, const std::string& path);
  Task<Json> execute_tool(SimulatedProcess& process, const ToolKind& tool, const Json& args, const Call& call);
  Task<models::AttemptResult> execute_model(const SimulatedProcess& process, const std::string& provider,
                                            const models::Request& request, std::stop_token stop);

  Cluster& cluster_;
  const LoadPlan& plan_;
  TrafficLog& log_;
  OrderChecker& order_checker_;
  LimitChecker limit_checker_;
  FakeDependencies dependencies_;
};

}  // namespace stepwell::simulation
