#include "definition/function_providers.hpp"

#include <algorithm>
#include <format>

#include <stepwell/base/text.hpp>
#include <stepwell/models/providers.hpp>

namespace stepwell::engine {
namespace {

/// The compiler accepts a provider without an `api` only if it is built in or a function.
bool is_function_provider(std::string_view name, const workflows::Provider& provider) {
  return provider.api.empty() && !is_built_in_provider(name);
}

}  // namespace

bool is_built_in_provider(std::string_view name) {
  static const std::vector<std::string> names = models::list_built_in_providers();
  return name == "script" || std::ranges::contains(names, name);
}

std::set<std::string> list_function_providers(const workflows::Plan& plan) {
  std::set<std::string> names;
  for (const workflows::WorkflowFile& file : plan.files) {
    for (const auto& [name, provider] : file.providers) {
      if (is_function_provider(name, provider)) names.insert(name);
    }
  }
  return names;
}

const ProviderFunction* find_provider_function(const Providers& providers, const workflows::WorkflowFile& file,
                                               std::string_view name) {
  const auto registered = providers.get_functions().find(name);
  const ProviderFunction* function = registered == providers.get_functions().end() ? nullptr : &registered->second;
  const auto declared = file.providers.find(name);
  if (declared == file.providers.end()) return function;

  const workflows::Provider& provider = declared->second;
  if (!is_function_provider(name, provider)) return nullptr;
  if (function == nullptr) {
    throw Error("missing_provider",
                std::format("the run needs the C++ provider {}, which this program does not have. Use the program "
                            "that started it, or give another --model",
                            quote(name)));
  }
  if (provider.base_url || !provider.key_env.empty() || !provider.headers.empty()) {
    throw Error("invalid_provider", std::format("the provider {} is a C++ function, so it takes no `base_url`, "
                                                "`key_env` or `headers`. For a server of that name, add `api`",
                                                quote(name)));
  }
  return function;
}

void require_provider_functions(const Providers& providers, const workflows::WorkflowFile& file) {
  for (const auto& [name, provider] : file.providers) find_provider_function(providers, file, name);
}

}  // namespace stepwell::engine
