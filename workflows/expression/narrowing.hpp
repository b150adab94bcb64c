// Flow-sensitive narrowing: which values the enclosing conditions prove non-null, and which steps they prove have run.
#pragma once

#include <cstddef>
#include <functional>
#include <map>
#include <set>
#include <string>
#include <tuple>
#include <unordered_map>
#include <vector>

#include <stepwell/workflows/plan.hpp>

#include "expression/ast.hpp"
#include "types/type_arena.hpp"

namespace stepwell::workflows {

/// The type of each step's output when it has run, for the steps that have been checked.
using StepOutputTypes = std::unordered_map<const Step*, Type>;

inline bool is_optional(const Step& step) { return step.condition || step.on_error == OnError::continue_run; }
inline bool continues_on_item_error(const Step& step) { return step.for_each && step.for_each->continue_on_item_error; }

/// Expressions are pure and a step's result is immutable, so structurally equal expressions over the same bindings have
/// the same value. Nodes must have been type-checked.
class NarrowingContext {
 public:
  explicit NarrowingContext(const StepOutputTypes& outputs) : outputs_(outputs) {}

  struct Checkpoint {
    std::size_t fact_count, disjunction_count, started_count;
  };
  Checkpoint make_checkpoint() const { return {fact_log_.size(), disjunctions_.size(), started_steps_.size()}; }
  /// Discards the assumptions made after `checkpoint`.
  void restore_checkpoint(Checkpoint checkpoint);

  void assume(const Node& condition, bool truth);
  void assume_null(const Node& path);
  /// Inside `repeat`, `previous` is null exactly when `round` is 0.
  void link_rounds(int round_binding, int previous_binding) { previous_bindings_[round_binding] = previous_binding; }

  bool is_non_null(const Node& path);
  /// Whether the step was neither skipped nor failed.
  bool has_run(const Step& step);
  /// Returns `type`, the type of `path`, with the fields that are proved non-null made required.
  Type refine_type(const Node& path, Type type, TypeArena& types);

 private:
  /// An interned expression. `Op::invalid` encodes "`first` is null".
  struct Term {
    Op op;
    std::string name;
    int first = -1;
    int second = -1;
    const Step* step = nullptr;
  };
  using Fact = std::pair<int, bool>;

  int intern(Term term);
  int get_term(const Node& node);
  int get_null_term(int term) { return intern({Op::invalid, "", term}); }
  int get_step_term(Op op, const Step& step) { return intern({.op = op, .step = &step}); }
  Fact get_fact(const Node& condition, bool truth);

  bool is_known(Fact fact) const { return known_facts_.contains(fact); }
  bool add_fact(Fact fact);
  void assume_condition(const Node& condition, bool truth);
  void assume_comparison(const Node& condition, const Node& subject, const Node& constant, bool truth);
  void assume_non_null(const Node& path);
  void assume_null_path(const Node& path);
  void resolve_disjunctions();
  bool prove_with_step_conditions(const std::function<bool()>& is_proved);
  bool proves(const Node& condition, bool truth);
  bool is_only_remaining_choice(const Node& subject, const Json& value);

  const StepOutputTypes& outputs_;
  std::vector<Term> terms_;
  std::map<std::tuple<Op, std::string, int, int, const Step*>, int> term_ids_;
  std::set<Fact> known_facts_;
  std::vector<Fact> fact_log_;
  /// Each `||` known to be true and each `&&` known to be false, to be resolved when one operand is excluded.
  std::vector<std::pair<const Node*, bool>> disjunctions_;
  std::vector<const Step*> started_steps_;  ///< have an output or an error, so their `if` was true
  std::unordered_map<int, int> previous_bindings_;
  int followed_step_count_ = 0;
};

}  // namespace stepwell::workflows
