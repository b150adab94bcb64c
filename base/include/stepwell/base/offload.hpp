// Keeps CPU-bound work on large values off an engine's executor. One thread of the process does it, first in, first
// out, and starts on first use. Every function is thread-safe.
#pragma once

#include <cstddef>
#include <functional>
#include <memory>

#include <stepwell/base/json.hpp>
#include <stepwell/base/task.hpp>

namespace stepwell {

/// Text of up to this size is parsed, validated or encoded in about a millisecond.
inline constexpr std::size_t max_inline_bytes = std::size_t{256} << 10;

/// Whether the text of `value` would exceed about `max_inline_bytes`. Its cost is bounded by that size.
bool is_large_value(const Json& value);

/// Calls `function` on that thread, and rethrows its exception.
Task<> offload_call(std::function<void()> function);
/// Calls `function` directly unless `is_expensive`.
Task<> offload_call_if(bool is_expensive, std::function<void()> function);
/// Lets the other work that is queued on the caller's executor run. Long loops call it.
Task<> yield_to_executor();
/// Destroys `value` on that thread, without waiting.
void offload_destruction(std::shared_ptr<void> value);

}  // namespace stepwell
