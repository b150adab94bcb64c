#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "runtime/engine_services.hpp"

namespace stepwell::engine {

/// One model, with what governs the requests to it.
struct ModelRoute {
  double compute_cost(const models::TokenUsage& tokens) const;
  /// Throws `no_price` unless `price` is set.
  void require_price() const;

  std::string name;
  std::shared_ptr<models::Model> model;
  workflows::CallPolicy policy;
  TrafficControl traffic;
  bool waits_for_recovery = true;  ///< if not, a rate limit or an outage spends `attempts` and delays no other request
  std::optional<workflows::Price> price;
};

/// The models that one run uses. Keys and addresses are read when it first needs them.
class ModelRouter {
 public:
  explicit ModelRouter(EngineServices& services) : services_(&services) {}

  /// An agent's models, in the order to try them. `override_model`, unless empty, replaces what the workflow says.
  /// Throws `no_model`, `unknown_provider`, `model_not_allowed`, `missing_key` and the like.
  std::vector<const ModelRoute*> get_routes(const workflows::Agent& agent, const workflows::Scope& scope,
                                            const std::string& override_model);

  /// Throws now whatever `get_routes` would throw later, for every model that is not picked by an expression.
  void validate_routes(const workflows::Plan& plan, const std::string& override_model, bool has_cost_limit);

 private:
  ModelRoute make_route(const workflows::WorkflowFile& file, const std::string& name) const;

  EngineServices* services_;
  std::map<std::pair<const workflows::WorkflowFile*, std::string>, ModelRoute> routes_;
};

/// A model's name as a run stores it: a script's path no longer depends on the working directory.
std::string make_model_path_absolute(const std::string& name);

}  // namespace stepwell::engine
