#include "definition/tool_config.hpp"

namespace stepwell::engine {

using workflows::Scope;

tools::Program render_program(const workflows::Command& command, const std::filesystem::path& directory,
                              const Scope& scope) {
  tools::Program program{.base_directory = directory, .cwd = directory, .sandbox = command.sandbox};
  for (const auto& argument : command.arguments) program.arguments.push_back(argument.evaluate(scope).text());
  for (const auto& [name, expression] : command.env) {
    if (const Json value = expression.evaluate(scope); !value.is_null()) program.env[name] = value.text();
  }
  if (command.cwd) program.cwd /= command.cwd.evaluate(scope).text();
  for (const auto& each : command.writable) program.writable.push_back(directory / each.evaluate(scope).text());
  for (const auto& each : command.readable) program.readable.push_back(directory / each.evaluate(scope).text());
  tools::SandboxLimits& limits = program.limits;
  limits.memory_bytes = command.memory_bytes.value_or(limits.memory_bytes);
  limits.max_processes = command.max_processes.value_or(limits.max_processes);
  limits.tmp_bytes = command.tmp_bytes.value_or(limits.tmp_bytes);
  return program;
}

http::Headers render_headers(const std::map<std::string, workflows::Expression>& headers, const Scope& scope) {
  http::Headers rendered;
  for (const auto& [name, expression] : headers) {
    if (const Json value = expression.evaluate(scope); !value.is_null()) rendered.emplace_back(name, value.text());
  }
  return rendered;
}

tools::mcp::ServerConfig make_server_config(const workflows::McpServer& server) {
  const Scope scope;
  if (server.command) return {.name = server.name, .program = render_program(*server.command, server.directory, scope)};
  return {
      .name = server.name, .url = server.url.evaluate(scope).text(), .headers = render_headers(server.headers, scope)};
}

}  // namespace stepwell::engine
