#pragma once

#include <string>
#include <vector>

#include <stepwell/engine/run_projection.hpp>

namespace stepwell::eval {

/// A call that reached its tool, or got a result without an attempt, as from a cache.
struct RecordedCall {
  std::string path;
  const workflows::Tool* tool = nullptr;
  Json args;
  bool has_exact_args = false;  ///< false if the journal lacks them, or a check may have replaced them
  std::string_view outcome;     ///< the latest, named as in a stub: `result`, `refusal`, `transient` and so on
  Json value;                   ///< the result, or the reason for any other outcome
  std::int64_t attempt_count = 0;
};

/// Returns the calls in the order of their first attempts.
std::vector<RecordedCall> list_recorded_calls(const engine::RunProjection& projection, const workflows::Plan& plan);

}  // namespace stepwell::eval
