// Views of a run's events. Each returns a JSON array, is thread-safe, and throws `StoreError` for a damaged event.
#pragma once

#include <span>
#include <string_view>

#include <stepwell/engine/event.hpp>
#include <stepwell/engine/run_state.hpp>

namespace stepwell {

/// The messages within `path`: `{path, role, text, calls: [{path, tool, args}]}`.
Json history_of(std::span<const Event> events, std::string_view path = {});

/// Each step, item and round that was reached: `{path, status, started, ms, usage}`. Its status is `succeeded`,
/// `skipped`, `failed`, `waiting`, `running` or `stopped`.
Json steps_of(std::span<const Event> events, const RunState& state);

/// Each call with an effect, and each that was denied: `{time, run, user, tenant, path, tool, args, key, attempts,
/// outcome, approver}`. Its outcome is `happened`, `refused`, `denied`, `did_not_happen`, `in_doubt` or `running`.
Json effects_of(std::span<const Event> events, const RunState& state);

}  // namespace stepwell
