#pragma once

#include <map>
#include <string>

#include <stepwell/base/schema.hpp>
#include <stepwell/workflows/expression.hpp>

namespace stepwell::workflows {

/// Compiles and type-checks `text`, a condition outside any workflow, with or without `${{ }}`. `roots` has the schema
/// of each name that it may read. Throws `LoadError`, with `name` as the file name. Thread-safe.
Expression compile_condition(const std::string& text, const std::string& name,
                             const std::map<std::string, Schema>& roots);

}  // namespace stepwell::workflows
