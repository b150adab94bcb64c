#include <stepwell/base/text.hpp>
#include <stepwell/workflows/condition.hpp>

#include "expression/parser.hpp"
#include "expression/type_checker.hpp"

namespace stepwell::workflows {
namespace {

class EmptyStepResolver final : public StepResolver {
 public:
  explicit EmptyStepResolver(DiagnosticCollector& diagnostics) : diagnostics_(diagnostics) {}

  bool has_step(std::string_view /*name*/) const override { return false; }
  const Step* resolve_step(const std::string& /*name*/, SourceRange range) override {
    diagnostics_.report_error(range, "a step cannot be read from outside its workflow",
                              "put it in the workflow's `result`");
    return nullptr;
  }

 private:
  DiagnosticCollector& diagnostics_;
};

}  // namespace

Expression compile_condition(const std::string& text, const std::string& name,
                             const std::map<std::string, Schema>& roots) {
  std::string_view bare = trim(text);
  if (bare.starts_with("${{") && bare.ends_with("}}")) bare = bare.substr(3, bare.size() - 5);
  // The space keeps a leading quote or `!` from being treated as YAML syntax.
  const auto source = decode_source(" " + std::string(bare), name);
  const Element element{.range = {source.get(), 0, static_cast<std::uint32_t>(source->text.size())},
                        .text = source->text};
  DiagnosticCollector diagnostics("invalid_input");
  EmptyStepResolver steps(diagnostics);
  Expression condition = make_expression_root(Parser(diagnostics).parse_bare(element, steps));

  TypeArena types;
  const StepOutputTypes outputs;
  ExpressionTypeChecker checker(types, diagnostics, outputs);
  for (const auto& [root, schema] : roots) checker.bind(root, types.from_schema(schema));
  checker.check(condition, Kind::boolean);
  diagnostics.throw_if_any();
  return condition;
}

}  // namespace stepwell::workflows
