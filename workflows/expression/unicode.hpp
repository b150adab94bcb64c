// Unicode case conversion and white space, independent of any locale. `text` must be valid UTF-8.
#pragma once

#include <string>
#include <string_view>

namespace stepwell::workflows {

std::string convert_to_lower_case(std::string_view text);
/// The result may have more characters than `text`: `ß` becomes `SS`.
std::string convert_to_upper_case(std::string_view text);
/// Removes the characters with the property White_Space from both ends.
std::string_view trim_white_space(std::string_view text);

}  // namespace stepwell::workflows
