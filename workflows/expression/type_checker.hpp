#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "expression/narrowing.hpp"
#include "expression/numeric_misuse.hpp"

namespace stepwell::workflows {

/// Infers the types of expressions and reports definite errors. After an error the type is `any`, which prevents
/// follow-on errors.
class ExpressionTypeChecker {
 public:
  /// `is_stored` is as in `Sources`.
  ExpressionTypeChecker(TypeArena& types, DiagnosticCollector& diagnostics, const StepOutputTypes& outputs,
                        bool is_stored = false)
      : types_(types),
        diagnostics_(diagnostics),
        outputs_(outputs),
        narrowing_(outputs),
        misuse_(diagnostics, is_stored) {}

  /// On destruction, removes the bindings and assumptions made during its lifetime.
  class ScopeGuard {
   public:
    explicit ScopeGuard(ExpressionTypeChecker& checker)
        : checker_(checker), name_count_(checker.names_.size()), checkpoint_(checker.narrowing_.make_checkpoint()) {}
    ScopeGuard(const ScopeGuard&) = delete;
    ScopeGuard& operator=(const ScopeGuard&) = delete;
    ~ScopeGuard() {
      checker_.names_.resize(name_count_);
      checker_.narrowing_.restore_checkpoint(checkpoint_);
    }

   private:
    ExpressionTypeChecker& checker_;
    std::size_t name_count_;
    NarrowingContext::Checkpoint checkpoint_;
  };

  /// Binding `env` allows `env.NAME` and `secrets.NAME`.
  void bind(std::string_view name, Type type);
  void bind_round(Type output);

  /// Returns `any` for an empty `expression`.
  Type check(const Expression& expression, Type expected = {});
  /// Whether the text or list `expression`, which has been checked, reads only values that may be null.
  bool reads_only_optional_values(const Expression& expression);
  /// Checks `condition`, and assumes it true for the rest of the scope.
  void check_and_assume(const Expression& condition);
  /// Assumes that `condition`, which has been checked, is false.
  void assume_failed(const Expression& condition);
  bool has_run(const Step& step) { return narrowing_.has_run(step); }

 private:
  /// How the enclosing expression treats null.
  enum class NullMode : std::uint8_t {
    strict,     ///< a step that may not have run is an error
    nullable,   ///< such a step is null
    null_safe,  ///< so is a path through null, as on the left of `??`
  };
  struct Binding {
    std::string_view name;
    Type type;
    int binding = 0;
  };

  Type check(const Node& node, Type expected, NullMode mode = NullMode::strict);
  Type check_with_assumption(const Node& condition, bool truth, const Node& node, Type expected,
                             NullMode mode = NullMode::strict);
  Type infer(const Node& node, Type expected, NullMode mode);
  bool check_assignable(const Node& node, Type actual, Type expected);
  void validate_constant(const Node& constant, Type expected);
  Type report_error(SourceRange range, std::string message, std::string hint = {});
  Type report_null(const Node& path, std::string_view reason, const Node& full_path);

  Type infer_name(const Node& node);
  Type infer_step(const Node& node, NullMode mode, const Node& full_path);
  Type infer_step_error(const Node& node);
  Type infer_item_errors(const Node& node);
  Type infer_list(const Node& node, Type expected);
  Type infer_object(const Node& node, Type expected);
  Type infer_fallback(const Node& node, Type expected, NullMode mode);
  Type infer_arithmetic(const Node& node);
  bool is_hyphenated_field(const Node& node);
  Type infer_comparison(const Node& node);
  void check_equality(const Node& node, Type type, const Node& other, Type other_type);
  void check_membership(Type container, const Node& container_node, const Node& item);
  Type infer_path(const Node& node, NullMode mode, const Node& full_path);
  Type infer_member(const Node& node, Type object);
  Type infer_index_or_call(const Node& node, Type receiver, NullMode mode);
  Type infer_call(const Node& node, Type receiver);
  Type infer_comprehension(const Node& node, Type receiver);

  TypeArena& types_;
  DiagnosticCollector& diagnostics_;
  const StepOutputTypes& outputs_;
  NarrowingContext narrowing_;
  NumericMisuse misuse_;
  std::vector<Binding> names_;
  int binding_count_ = 0;
  int comprehension_depth_ = 0;  ///< the comprehensions that enclose the current node
};

}  // namespace stepwell::workflows
