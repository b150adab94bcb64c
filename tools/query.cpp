#include "query.hpp"

#include <algorithm>
#include <cctype>
#include <format>
#include <vector>

#include <boost/url/encode.hpp>
#include <boost/url/parse_query.hpp>
#include <boost/url/rfc/unreserved_chars.hpp>

#include <stepwell/base/text.hpp>
#include <stepwell/tools/tools.hpp>

namespace stepwell::tools {
namespace {

/// Maps the names that common servers treat as one parameter to the same string: ASP.NET ignores case, and PHP drops
/// leading spaces and reads a dot or a space as an underscore. The final `[` makes `key` a prefix of `key[member]`.
std::string normalize_parameter_name(std::string_view name) {
  std::string normalized(trim(name.substr(0, name.find('\0'))));
  for (char& c : normalized) {
    c = c == '.' || c == ' ' || c == '+' ? '_' : static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  }
  return normalized + '[';
}

std::vector<std::string> list_parameter_names(std::string_view query) {
  std::vector<std::string> names;
  // A query that does not parse is reported when the whole URL is parsed.
  const auto parameters = boost::urls::parse_query(query);
  if (query.empty() || !parameters) return names;
  for (const auto parameter : *parameters) names.push_back(normalize_parameter_name(parameter.key.decode()));
  return names;
}

}  // namespace

std::string percent_encode(std::string_view text) { return boost::urls::encode(text, boost::urls::unreserved_chars); }

std::string append_query_arguments(std::string_view url, const Json& arguments, bool has_effect) {
  if (!arguments.is_object()) {
    throw Error("invalid_tool",
                "its input is not an object, so it cannot go in the query: read `args` in `url` or `body`");
  }
  url = url.substr(0, url.find('#'));
  const std::vector<std::string> fixed_names =
      list_parameter_names(url.contains('?') ? url.substr(url.find('?') + 1) : "");
  std::string result(url);
  for (const auto& [name, value] : arguments.members()) {
    const auto overlaps = [normalized = normalize_parameter_name(name)](const std::string& fixed_name) {
      return fixed_name.starts_with(normalized) || normalized.starts_with(fixed_name);
    };
    if (has_effect && value.is_array() && std::ranges::all_of(value.items(), &Json::is_null)) {
      throw Refusal(std::format(
          "The argument {} is an empty list, which a query cannot express. Pass at least one value.", quote(name)));
    }
    for (const Json& item : value.is_array() ? value.items() : std::span(&value, 1)) {
      if (item.is_null()) continue;
      if (std::ranges::any_of(fixed_names, overlaps)) {
        throw Refusal(std::format("The argument {} cannot be sent: the tool's URL already sets that query parameter.",
                                  quote(name)));
      }
      if (!result.contains('?')) result += '?';
      if (result.find('?') + 1 != result.size() && !result.ends_with('&')) result += '&';
      result += std::format("{}={}", percent_encode(name), percent_encode(item.text()));
    }
  }
  return result;
}

}  // namespace stepwell::tools
