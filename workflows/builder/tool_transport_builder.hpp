#pragma once

#include "builder/value_compiler.hpp"

namespace stepwell::workflows {

/// Builds commands, HTTP requests and MCP servers.
class ToolTransportBuilder {
 public:
  ToolTransportBuilder(CompilationContext& context, FileSymbols& symbols, ValueCompiler& values)
      : context_(context), symbols_(symbols), values_(values) {}

  void build_server(const Entry& entry);
  /// Queries the server once. Returns null after an error, which is reported.
  const std::map<std::string, Signature>* list_server_tools(FileSymbols::ServerEntry& entry);
  Command read_command(const MappingReader& keys);
  Http read_http(const MappingReader& keys, Effect effect);
  std::string read_encoding(const MappingReader& keys);

 private:
  std::vector<UrlPart> read_url(const Element& url);

  CompilationContext& context_;
  FileSymbols& symbols_;
  ValueCompiler& values_;
  DiagnosticCollector& diagnostics_ = context_.diagnostics;
};

}  // namespace stepwell::workflows
