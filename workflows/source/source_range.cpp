#include "source/source_range.hpp"

#include <algorithm>

namespace stepwell::workflows {

std::size_t SourceRange::get_line_start() const {
  return std::string_view(source->text).substr(0, begin).rfind('\n') + 1;
}

std::string_view SourceRange::get_line() const {
  std::string_view rest = std::string_view(source->text).substr(get_line_start());
  rest = rest.substr(0, rest.find('\n'));
  if (rest.ends_with('\r')) rest.remove_suffix(1);
  return rest;
}

int SourceRange::get_line_number() const {
  return 1 + static_cast<int>(std::ranges::count(std::string_view(source->text).substr(0, begin), '\n'));
}

}  // namespace stepwell::workflows
