#pragma once

#include <format>
#include <string>

#include <stepwell/engine/engine_options.hpp>

namespace stepwell::app {

/// Returns text such as `import: 40% page 4`. It shows 100% only for a `fraction` of 1.
inline std::string format_progress(const Progress& progress) {
  constexpr double rounding_tolerance = 1e-9;  // 0.29 * 100 is less than 29
  return std::format("{}: {}%{}{}", progress.path, static_cast<int>(progress.fraction * 100 + rounding_tolerance),
                     progress.message.empty() ? "" : " ", progress.message);
}

}  // namespace stepwell::app
