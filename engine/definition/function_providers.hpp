// Which providers of a plan are C++ functions. Every function is thread-safe.
#pragma once

#include <set>
#include <string>
#include <string_view>

#include <stepwell/engine/providers.hpp>
#include <stepwell/workflows/plan.hpp>

namespace stepwell::engine {

/// Includes `script`.
bool is_built_in_provider(std::string_view name);

/// Returns the names of the function providers that the files of `plan` declare or name in a `model`.
std::set<std::string> list_function_providers(const workflows::Plan& plan);

/// Returns the function for the provider `name` in `file`, or null if that is not a function provider. A declaration
/// with an `api` takes precedence over `providers`. Throws `missing_provider` if `file` needs a function that
/// `providers` lacks, and `invalid_provider` if it gives that function connection settings.
const ProviderFunction* find_provider_function(const Providers& providers, const workflows::WorkflowFile& file,
                                               std::string_view name);

/// Throws as `find_provider_function` does, for every provider of `file`.
void require_provider_functions(const Providers& providers, const workflows::WorkflowFile& file);

}  // namespace stepwell::engine
