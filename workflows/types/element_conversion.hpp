#pragma once

#include "source/document.hpp"
#include "types/type.hpp"

namespace stepwell::workflows {

/// Converts `element` to JSON. A plain scalar becomes a string if `expected` allows a string but not the scalar's own
/// kind.
Json to_json(const Element& element, Type expected, DiagnosticCollector& diagnostics);

}  // namespace stepwell::workflows
