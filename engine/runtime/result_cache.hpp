// Cached results, which expire from the key table.
#pragma once

#include <initializer_list>
#include <optional>
#include <string>

#include "runtime/run_context.hpp"

namespace stepwell::engine {

/// Differs for any other definition, context or parts.
std::string make_cache_key(const RunContext& run, std::initializer_list<std::string_view> parts);
Task<std::optional<Json>> read_cache(RunContext& run, const std::string& name);
storage::KeyWrite make_cache_write(const RunContext& run, const std::string& name, const Json& value,
                                   Duration lifetime);

}  // namespace stepwell::engine
