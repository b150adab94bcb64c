// Lists every NAME of a `secrets.NAME` that a tool, server or provider is given, sorted and unique.
#pragma once

#include <stepwell/workflows/plan.hpp>

namespace stepwell::workflows {

std::vector<std::string> list_secret_names(const Command& command);
std::vector<std::string> list_secret_names(const Http& http);
std::vector<std::string> list_secret_names(const McpServer& server);
std::vector<std::string> list_secret_names(const Provider& provider);

}  // namespace stepwell::workflows
