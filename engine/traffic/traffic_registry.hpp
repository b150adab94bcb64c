#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include <stepwell/engine/scheduling.hpp>

#include "traffic/backpressure.hpp"
#include "traffic/circuit_breaker.hpp"
#include "traffic/throttle.hpp"

namespace stepwell::engine {

/// What one engine knows of a tool or a model from the responses to its calls.
struct Target {
  std::string tool, model;  ///< one of the two is set
  std::shared_ptr<Backpressure> backpressure;
  CircuitBreaker breaker;
  std::stop_source circuit_closed;  ///< fired and replaced whenever a circuit closes
  Time last_success_at;             ///< monotonic
  std::int64_t waiting_call_count = 0;
};

/// What governs the calls to one tool or model.
struct TrafficControl {
  std::shared_ptr<Target> target;
  std::shared_ptr<Throttle>
      throttle;  ///< of the tool, or of the model's provider; null without `rate` and `concurrency`
};

/// The targets and throttles of one engine. It keeps a bounded number of those that nothing uses.
class TrafficRegistry {
 public:
  explicit TrafficRegistry(TrafficEnvironment environment) : environment_(std::move(environment)) {}

  /// Tools are the same if their names and their files' directories are.
  TrafficControl get_tool_control(const workflows::Tool& tool);
  /// `model` is `provider:name`.
  TrafficControl get_model_control(const std::string& model, const std::string& base_url,
                                   const workflows::CallPolicy& policy);
  std::vector<CircuitState> list_circuits() const;
  /// Orders calls by their arrival.
  std::uint64_t issue_ticket() { return ++ticket_count_; }

 private:
  std::shared_ptr<Target> get_target(const std::string& tool, const std::string& model, const std::string& location);
  std::shared_ptr<Throttle> get_throttle(const std::string& name, const std::string& location,
                                         const workflows::CallPolicy& policy);

  TrafficEnvironment environment_;
  // By their keys in the store.
  std::map<std::string, std::shared_ptr<Target>> targets_;
  std::map<std::string, std::shared_ptr<Throttle>> throttles_;
  std::uint64_t ticket_count_ = 0;
};

}  // namespace stepwell::engine
