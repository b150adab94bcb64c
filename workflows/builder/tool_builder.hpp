#pragma once

#include <set>

#include "builder/schema_builder.hpp"
#include "builder/tool_transport_builder.hpp"

namespace stepwell::workflows {

/// Builds the entries of `tools` with their policies and checks, and resolves tool names.
class ToolBuilder {
 public:
  ToolBuilder(CompilationContext& context, FileSymbols& symbols, SchemaBuilder& schemas, ValueCompiler& values,
              ToolTransportBuilder& transports)
      : context_(context), symbols_(symbols), schemas_(schemas), values_(values), transports_(transports) {}

  void build_tools(const std::vector<Entry>& source_entries);
  /// One tool, or all the tools of a server for `SERVER.*`. Empty after an error.
  std::vector<Tool*> find_tools(const Element& element);
  /// Returns null after an error, or if `name` is null.
  Tool* find_tool(const Element* name);
  /// Reads `checks`. `value` is the schema of the checked value.
  std::vector<Check> read_checks(const MappingReader& keys, const Schema& value);
  /// Gives `tool` an object schema if it declares no `input`, because a model can send only an object.
  void require_object_input(Tool& tool);
  std::vector<const Tool*> list_tools() const;

 private:
  std::vector<Tool*> define_tools(const Entry& entry, MappingReader& keys);
  Tool& add_tool(const std::string& name);
  Tool& add_tool(const std::string& name, const Signature& signature, SourceRange range);
  Tool& add_agent_tool(const Agent& agent, SourceRange range);
  std::vector<Tool*> find_mcp_tools(const std::string& name, FileSymbols::ServerEntry& server, SourceRange range);
  void read_policy(const MappingReader& keys, Tool& tool);
  void read_effect_keys(const MappingReader& keys, Tool& tool);
  /// `default_arguments` is the schema of the value that is passed if `with` is omitted.
  ToolInvocation read_invocation(const MappingReader& keys, const Schema& default_arguments);
  Check read_check(const MappingReader& keys, const Schema& value);
  void require_no_effect(const Tool& tool, SourceRange range, std::string_view usage);
  void require_assignable(const Schema& actual, const Schema& expected, SourceRange range, std::string message,
                          std::string hint = {});
  void report_check_cycle(const Tool& tool, SourceRange range);

  CompilationContext& context_;
  FileSymbols& symbols_;
  SchemaBuilder& schemas_;
  ValueCompiler& values_;
  ToolTransportBuilder& transports_;
  DiagnosticCollector& diagnostics_ = context_.diagnostics;
  std::map<std::string, Tool*, std::less<>> tools_;  ///< null for an invalid entry
  std::set<const Tool*> tools_without_input_;
};

}  // namespace stepwell::workflows
