#include "scheduler/run_queue.hpp"

#include <cstdlib>
#include <format>

namespace stepwell::engine {

/// PostgreSQL bounds an index's entries.
constexpr std::size_t max_queue_model_bytes = 1000;

std::string make_queue_name(const std::string& definition_hash, const std::string& model) {
  return model.empty() || model.size() > max_queue_model_bytes ? definition_hash : definition_hash + ' ' + model;
}

Task<bool> QueueFilter::can_execute(std::string queue) {
  if (const bool* verdict = verdicts_.find(queue)) co_return *verdict;
  const std::size_t space = queue.find(' ');
  try {
    const auto loaded = co_await services_.load_definition(queue.substr(0, space));
    require_resources(*loaded->definition, space == std::string::npos ? "" : queue.substr(space + 1));
    verdicts_.insert(queue, true);
    co_return true;
  } catch (const Error& error) {
    on_refusal_(Error(error.code(), std::string("this worker leaves some runs to others: ") + error.what()));
    if (dynamic_cast<const StoreError*>(&error) == nullptr) verdicts_.insert(queue, false);
  }
  co_return false;
}

void QueueFilter::require_resources(const Definition& definition, const std::string& model) const {
  definition.require_tools(services_.tools);
  const workflows::Plan& plan = *definition.plan;
  for (const std::string& name : plan.required_secrets) {
    if (std::getenv(name.c_str()) == nullptr)
      throw Error("missing_secret",
                  std::format("the workflow {} reads secrets.{}, which is not set", plan.root().name, name));
  }
  try {
    ModelRouter(services_).validate_routes(plan, model, false);
  } catch (const Error& error) {
    // Any other error is the run's own, and fails it on any worker.
    if (error.code() == "missing_key" || error.code() == "missing_provider") throw;
    // A run's own `model` may name a function provider that its definition does not list.
    if (error.code() == "unknown_provider" && model.contains(':') && !model.ends_with(':')) throw;
  }
}

}  // namespace stepwell::engine
