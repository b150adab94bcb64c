// Millisecond times and durations. Every function is thread-safe.
#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <string_view>

namespace stepwell {

using Duration = std::chrono::milliseconds;
using Time = std::chrono::sys_time<Duration>;

/// Parses `250ms`, `30s`, `1.5h`, `30d` or a sum such as `1h30m`. Returns nothing if `text` is invalid or over 100
/// years.
std::optional<Duration> parse_duration(std::string_view text);
/// The reverse of `parse_duration`.
std::string format_duration(Duration duration);
/// RFC 3339 in UTC, with milliseconds.
std::string format_time(Time time);

}  // namespace stepwell
