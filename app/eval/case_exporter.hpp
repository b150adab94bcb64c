// Exports a stored run as a test.
#pragma once

#include <string>
#include <vector>

#include <stepwell/engine/run_projection.hpp>

namespace stepwell::eval {

/// Returns the replies of the run's models, for `script:FILE`.
Json export_script(const engine::RunProjection& projection);
/// Returns a case that replays the run without models or tools, and expects the same outcome.
Json export_case(const engine::RunProjection& projection, const RunState& state, const workflows::Plan& plan);
/// Returns the reasons why a replay may diverge from the run.
std::vector<std::string> list_replay_warnings(const engine::RunProjection& projection, const RunState& state,
                                              const workflows::Plan& plan);

}  // namespace stepwell::eval
