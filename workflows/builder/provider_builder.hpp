#pragma once

#include "builder/value_compiler.hpp"

namespace stepwell::workflows {

/// Builds the entries of `providers`, and checks model names and cost limits against them.
class ProviderBuilder {
 public:
  ProviderBuilder(CompilationContext& context, FileSymbols& symbols, ValueCompiler& values)
      : context_(context), symbols_(symbols), values_(values) {}

  void build_provider(const Entry& entry);
  Expression compile_model(const Element* element);
  /// Reads `limits`. `agents` is called after the file is built, and returns the agents that the limits apply to.
  Limits read_limits(const MappingReader& keys, std::function<std::vector<const Agent*>()> agents);
  /// The agents of the steps in this file and in the files that it imports.
  std::vector<const Agent*> list_file_agents() const;

 private:
  void check_model(const Node& model);
  void check_prices(SourceRange cost, const std::vector<const Agent*>& agents);

  CompilationContext& context_;
  FileSymbols& symbols_;
  ValueCompiler& values_;
  DiagnosticCollector& diagnostics_ = context_.diagnostics;
};

}  // namespace stepwell::workflows
