#pragma once

#include <string>

#include "builder/compilation_context.hpp"

namespace stepwell::workflows {

/// Bundles the target of `reference`, a `$ref` in the file `from`, with every file that it references. Defaults become
/// annotations, except those in a workflow file. Reports an unreadable file or a target that is not a JSON Schema, and
/// returns null.
Json bundle_schema(const Element& reference, const std::string& from, CompilationContext& context);

}  // namespace stepwell::workflows
