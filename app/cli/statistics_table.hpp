#pragma once

#include <stepwell/base/json.hpp>

namespace stepwell::app {

/// Prints `statistics`, the JSON of `stats --json`, as tables on stdout.
void print_statistics(const Json& statistics);

}  // namespace stepwell::app
