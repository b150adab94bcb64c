// The external dependencies of a simulated process: a model and tools that fail at random.
#pragma once

#include <stepwell/tools/attempt.hpp>

#include "invariant_checker.hpp"

namespace stepwell::simulation {

/// `before` and `after` are relative to the effect. `draw_behavior` depends on the order.
enum class ToolBehavior : std::uint8_t {
  succeeds,
  refuses,
  fails_transiently,
  throws_before,
  throws_after,
  hangs_before,
  hangs_after
};

struct FakeDependencies {
  std::shared_ptr<models::Model> make_model(SimulatedProcess& process);
  ToolBehavior draw_behavior();
  Task<Json> execute_tool(SimulatedProcess& process, const ToolKind& tool, const Json& args, const Call& call,
                          ToolBehavior behavior);

  SeededRandom& random;
  VirtualClock& clock;
  InvariantChecker& checker;
  /// Called when a tool with an effect starts, and again after its effect is applied.
  std::function<void(SimulatedProcess&)> on_call;
  Features features;
  int failure_percent = 0;
};

using ToolHandler = std::function<Task<Json>(const ToolKind& tool, const Json& args, const Call& call)>;

/// Returns a tool for each of `tool_kinds`, which calls `handler`.
Tools make_fake_tools(const ToolHandler& handler);

/// The results of an HTTP tool that is answered with 429 or 500.
tools::AttemptResult make_rate_limit_result(std::optional<Duration> retry_after);
tools::AttemptResult make_server_error_result();

}  // namespace stepwell::simulation
