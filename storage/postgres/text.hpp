// PostgreSQL's text holds neither NUL nor invalid UTF-8. Each such byte is stored as the noncharacter U+FDD0 and two
// hex digits, as are the bytes of U+FDD0 itself. All other text is stored as it is.
#pragma once

#include <string>
#include <string_view>

namespace stepwell::storage::postgres {

std::string escape(std::string_view bytes);
std::string unescape(std::string_view text);

}  // namespace stepwell::storage::postgres
