#pragma once

#include <memory>
#include <string>

#include "runtime/engine_services.hpp"

namespace stepwell::engine {

/// Returns the model `name`, a `provider:model`, whose attempts call `function`. It must not outlive `services`.
std::shared_ptr<models::Model> make_function_model(EngineServices& services, ProviderFunction function,
                                                   std::string name);

}  // namespace stepwell::engine
