#pragma once

#include <string_view>

#include <stepwell/base/schema.hpp>
#include <stepwell/workflows/plan.hpp>

namespace stepwell::engine {

/// Returns `value` with its defaults. Throws `invalid_input`, with a message that starts with `subject`.
Json validate_value(const Schema& schema, const Json& value, std::string_view subject);
/// As `validate_value`, for what a person typed: see `Schema::conform_text`.
Json validate_typed_value(const Schema& schema, const Json& value, std::string_view subject);

/// Whether `tool` needs no role, or the array `roles` has one of its roles.
bool has_role_for(const workflows::Tool& tool, const Json& roles);

}  // namespace stepwell::engine
