#pragma once

#include "builder/compilation_context.hpp"
#include "builder/file_symbols.hpp"

namespace stepwell::workflows {

/// Compiles elements into expressions. A null `element` gives an empty `Expression`.
class ValueCompiler {
 public:
  ValueCompiler(CompilationContext& context, const FileSymbols& symbols, StepResolver& steps)
      : context_(context), symbols_(symbols), steps_(steps) {}

  /// Any data. A plain scalar is a string where `expected` requires one.
  Expression compile_value(const Element* element, Type expected = {});
  /// The expression always yields a string.
  Expression compile_text(const Element* element);
  /// As `compile_text`, and reports a value of `key` that is only a file path.
  Expression compile_prompt(const MappingReader& keys, std::string_view key);
  /// An expression, with or without `${{ }}`.
  Expression compile_expression(const Element* element);
  /// Compiles `with`. An error in the whole value is reported at `with`, or at `key` if `with` is omitted.
  Expression compile_arguments(const MappingReader& keys, std::string_view key, const Schema& expected);
  std::map<std::string, Expression> compile_headers(const MappingReader& keys);

  Node parse_text(const Element& element);
  /// Also records the secrets that `node` reads.
  Expression make_expression(Node node);

 private:
  Node parse_value(const Element& element, Type expected);

  CompilationContext& context_;
  const FileSymbols& symbols_;
  StepResolver& steps_;
  DiagnosticCollector& diagnostics_ = context_.diagnostics;
};

}  // namespace stepwell::workflows
