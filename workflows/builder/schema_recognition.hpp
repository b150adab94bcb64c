// Recognizes what a `$ref` to a file points to. JSON Schema ignores unknown keywords, so any other map would compile
// and accept every value.
#pragma once

#include <optional>

#include <stepwell/base/schema.hpp>

#include "source/document.hpp"
#include "types/assignability.hpp"

namespace stepwell::workflows {

/// Whether `root` is a workflow file with `types`, so that the workflow's author wrote those types.
bool is_workflow_with_types(const Element& root);

/// Why `schema`, which was bundled from the file with `root`, is not a JSON Schema; nothing if it is one.
std::optional<Mismatch> find_non_schema(const Schema& schema, const Element& root);

}  // namespace stepwell::workflows
