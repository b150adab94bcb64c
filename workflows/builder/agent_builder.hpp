#pragma once

#include "builder/provider_builder.hpp"
#include "builder/tool_builder.hpp"

namespace stepwell::workflows {

/// Builds the entries of `agents`, and the agents of steps.
class AgentBuilder {
 public:
  AgentBuilder(CompilationContext& context, FileSymbols& symbols, SchemaBuilder& schemas, ValueCompiler& values,
               ProviderBuilder& providers, ToolBuilder& tools)
      : context_(context),
        symbols_(symbols),
        schemas_(schemas),
        values_(values),
        providers_(providers),
        tools_(tools) {}

  /// Reads only the signatures, because agents and tools refer to each other.
  std::vector<const Agent*> declare_agents(const std::vector<Entry>& entries);
  /// Reads the remaining keys. The tools must have been built.
  void build_declared_agents();
  AgentStep build_agent_step(const MappingReader& keys, const Step& step);

 private:
  Agent make_agent(const std::string& name) const;
  // Each overrides only the members of `agent` that `keys` sets.
  void read_signature(const MappingReader& keys, Agent& agent);
  void read_agent(const MappingReader& keys, Agent& agent);
  void read_agent_tools(const MappingReader& keys, Agent& agent);
  void read_settings(const MappingReader& keys, Agent& agent);

  CompilationContext& context_;
  FileSymbols& symbols_;
  SchemaBuilder& schemas_;
  ValueCompiler& values_;
  ProviderBuilder& providers_;
  ToolBuilder& tools_;
  DiagnosticCollector& diagnostics_ = context_.diagnostics;
};

}  // namespace stepwell::workflows
