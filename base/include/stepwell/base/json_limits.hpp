// The limit on the size of JSON text that comes from outside the process.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace stepwell {

/// The most scalars, arrays and objects that `Json::parse` accepts in one text. A `depth_limit` above `Json::max_depth`
/// is for text that Stepwell wrote, such as a stored event, and lifts this limit.
inline constexpr std::size_t max_json_value_count = 4'000'000;

/// Whether the JSON `text` has more than `max_json_value_count` values. Allocates nothing, and does not check the
/// syntax. Thread-safe.
bool exceeds_json_value_limit(std::string_view text) noexcept;

/// Returns the error message for such a text, starting with `subject`. Thread-safe.
std::string format_json_value_limit_error(std::string_view subject);

}  // namespace stepwell
