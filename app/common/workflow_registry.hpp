#pragma once

#include <map>
#include <string>

#include <stepwell/engine/engine.hpp>

namespace stepwell::app {

/// The workflows that a server exposes, by name.
using WorkflowRegistry = std::map<std::string, Workflow, std::less<>>;

}  // namespace stepwell::app
