#pragma once

#include "builder/mapping_reader.hpp"

namespace stepwell::workflows {

/// Returns `policy`, overridden by `timeout`, `attempts`, `concurrency` and `rate` in `keys`.
CallPolicy read_call_policy(const MappingReader& keys, CallPolicy policy, DiagnosticCollector& diagnostics);

}  // namespace stepwell::workflows
