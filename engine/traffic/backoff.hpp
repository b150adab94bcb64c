#pragma once

#include <algorithm>
#include <functional>
#include <string_view>

#include <stepwell/base/time.hpp>

namespace stepwell::engine {

inline constexpr Duration initial_model_backoff{500};
inline constexpr Duration initial_tool_backoff{200};
inline constexpr Duration max_backoff = std::chrono::seconds(8);

/// Doubles `initial` for each failure after the first, less a jitter of up to a quarter that `jitter_seed` determines.
inline Duration compute_backoff(Duration initial, int failure_count, std::string_view jitter_seed) {
  const Duration backoff = std::min(initial * (1 << std::clamp(failure_count - 1, 0, 16)), max_backoff);
  return backoff - backoff * static_cast<int>(std::hash<std::string_view>()(jitter_seed) % 256) / 1024;
}

}  // namespace stepwell::engine
