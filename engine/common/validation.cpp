#include "common/validation.hpp"

#include <algorithm>
#include <format>

namespace stepwell::engine {
namespace {

Json get_conformed_value(Conformed result, std::string_view subject) {
  if (!result.faults.empty()) throw Error("invalid_input", std::format("{}:\n{}", subject, describe(result.faults)));
  return std::move(result.value);
}

}  // namespace

Json validate_value(const Schema& schema, const Json& value, std::string_view subject) {
  return get_conformed_value(schema.conform(value), subject);
}

Json validate_typed_value(const Schema& schema, const Json& value, std::string_view subject) {
  return get_conformed_value(schema.conform_text(value), subject);
}

bool has_role_for(const workflows::Tool& tool, const Json& roles) {
  return tool.roles.empty() || std::ranges::any_of(roles.items(), [&tool](const Json& role) {
           return role.is_string() && std::ranges::contains(tool.roles, role.as_string());
         });
}

}  // namespace stepwell::engine
