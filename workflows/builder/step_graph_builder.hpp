#pragma once

#include "builder/agent_builder.hpp"
#include "builder/step_dependency_graph.hpp"

namespace stepwell::workflows {

/// Builds blocks and their steps.
class StepGraphBuilder {
 public:
  /// Builds the file that a `workflow` step names. Returns null after an error.
  using FileImporter = std::function<const WorkflowFile*(const Element& name)>;

  StepGraphBuilder(CompilationContext& context, const FileSymbols& symbols, SchemaBuilder& schemas,
                   ValueCompiler& values, ToolBuilder& tools, AgentBuilder& agents, StepDependencyGraph& graph,
                   FileImporter import_file)
      : context_(context),
        symbols_(symbols),
        schemas_(schemas),
        values_(values),
        tools_(tools),
        agents_(agents),
        graph_(graph),
        import_file_(std::move(import_file)) {}

  void build_block(const MappingReader& keys, Block& block);

 private:
  void build_step(const Entry& entry, Step& step);
  void read_needs(const MappingReader& keys, const Step& step);
  void read_loops(const MappingReader& keys, Step& step);
  void read_body(MappingReader& keys, Step& step);
  Sleep read_sleep(const Element& duration);

  CompilationContext& context_;
  const FileSymbols& symbols_;
  SchemaBuilder& schemas_;
  ValueCompiler& values_;
  ToolBuilder& tools_;
  AgentBuilder& agents_;
  StepDependencyGraph& graph_;
  FileImporter import_file_;
  DiagnosticCollector& diagnostics_ = context_.diagnostics;
};

}  // namespace stepwell::workflows
