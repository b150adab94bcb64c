#pragma once

#include <string_view>

namespace stepwell::schema {

struct Format {
  std::string_view name;
  std::string_view description;  ///< for error messages, with an example
  bool (*accepts)(std::string_view text);
};

/// The format of that name, or null if it is not one that is enforced.
const Format* find_format(std::string_view name);

}  // namespace stepwell::schema
