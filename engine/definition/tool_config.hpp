// Evaluates how a tool or a server is reached, from the current environment. Each function throws `expression_error`.
#pragma once

#include <stepwell/tools/mcp.hpp>
#include <stepwell/workflows/plan.hpp>

namespace stepwell::engine {

tools::Program render_program(const workflows::Command& command, const std::filesystem::path& directory,
                              const workflows::Scope& scope);
/// Omits a header whose value is null.
http::Headers render_headers(const std::map<std::string, workflows::Expression>& headers,
                             const workflows::Scope& scope);
tools::mcp::ServerConfig make_server_config(const workflows::McpServer& server);

}  // namespace stepwell::engine
