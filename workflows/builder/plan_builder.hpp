#pragma once

#include <string>

#include "builder/step_graph_builder.hpp"

namespace stepwell::workflows {

/// Adds one workflow file to the plan: runs the builders in order, and then the type checker.
class PlanBuilder {
 public:
  /// `parent` is the symbol table of the importing file, or null for the entry file.
  PlanBuilder(CompilationContext& context, const std::string& path, const FileSymbols* parent);
  PlanBuilder(const PlanBuilder&) = delete;
  PlanBuilder& operator=(const PlanBuilder&) = delete;

  const WorkflowFile& build_file(const Element& root);

 private:
  const WorkflowFile* import_file(const Element& name);

  CompilationContext& context_;
  DiagnosticCollector& diagnostics_ = context_.diagnostics;
  FileSymbols symbols_;
  SchemaBuilder schemas_{context_, symbols_.path};
  StepDependencyGraph graph_{diagnostics_};
  ValueCompiler values_{context_, symbols_, graph_};
  ProviderBuilder providers_{context_, symbols_, values_};
  ToolTransportBuilder transports_{context_, symbols_, values_};
  ToolBuilder tools_{context_, symbols_, schemas_, values_, transports_};
  AgentBuilder agents_{context_, symbols_, schemas_, values_, providers_, tools_};
  StepGraphBuilder steps_{context_, symbols_, schemas_, values_,
                          tools_,   agents_,  graph_,   [this](const Element& name) { return import_file(name); }};
};

}  // namespace stepwell::workflows
