#pragma once

#include "expression/ast.hpp"

namespace stepwell::workflows {

/// Resolves the step names in an expression.
class StepResolver {
 public:
  virtual bool has_step(std::string_view name) const = 0;
  /// Records the reference at `range`. Reports an unknown `name` and returns null.
  virtual const Step* resolve_step(const std::string& name, SourceRange range) = 0;

 protected:
  ~StepResolver() = default;
};

/// Parses the expressions of one compilation. A syntax error is reported and gives `Op::invalid`.
class Parser {
 public:
  explicit Parser(DiagnosticCollector& diagnostics) : diagnostics_(diagnostics) {}

  /// Text with `${{ … }}` in it, as `Op::text` even if it has one part.
  Node parse_template(const Element& scalar, StepResolver& steps);
  /// An expression without `${{ }}`.
  Node parse_bare(const Element& scalar, StepResolver& steps);

 private:
  DiagnosticCollector& diagnostics_;
  std::size_t token_count_ = 0;
};

}  // namespace stepwell::workflows
