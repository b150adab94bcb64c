#pragma once

#include <stepwell/engine/engine_options.hpp>

namespace stepwell::engine {

/// Returns a function that logs each event, or an empty one if the log is off. Throws `invalid_usage`.
std::function<void(const RunInfo&, const Event&)> make_event_logger(const LogOptions& options);

}  // namespace stepwell::engine
