// The schemas of a case file, for one workflow.
#pragma once

#include <map>
#include <string>

#include <stepwell/workflows/plan.hpp>

namespace stepwell::eval {

/// Whether `document` is a single case, rather than an array of cases or an object with `cases`.
bool is_single_case(const Json& document);

Schema make_file_schema(const workflows::Plan& plan, bool is_single);
/// Tells the YAML parser where a scalar such as `01234` is a string. It has the full schemas of values that a case may
/// specify partially, so it cannot validate a file.
Schema make_parsing_schema(const workflows::Plan& plan);
/// Returns the variables that `expect.that` may reference.
std::map<std::string, Schema> make_condition_roots(const workflows::Plan& plan);

}  // namespace stepwell::eval
