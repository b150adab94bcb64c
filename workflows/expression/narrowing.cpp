#include "expression/narrowing.hpp"

#include <algorithm>

#include "expression/ordering.hpp"

namespace stepwell::workflows {
namespace {

/// That a step ran implies its `if`, which may imply that another step ran. This bounds the chain in one proof.
constexpr int max_steps_followed = 32;
/// A linear search considers only this many of the latest facts.
constexpr std::size_t max_searched_facts = 64;
/// An object with more fields is not refined; it is checked at run time.
constexpr std::size_t max_fields_copied = 100;

bool is_equality(const Node& node) { return node.op == Op::equal || node.op == Op::not_equal; }
bool is_junction(const Node& node) { return node.op == Op::logical_and || node.op == Op::logical_or; }

/// The operands of a comparison, with a constant one second.
std::pair<const Node&, const Node&> get_comparison_operands(const Node& node) {
  const bool is_swapped = node.operands[0].is_constant;
  return {node.operands[is_swapped ? 1 : 0], node.operands[is_swapped ? 0 : 1]};
}

/// What a comparison with a constant yields if its other side is `value`.
std::optional<bool> compare_with_constant(const Node& comparison, const Json& value) {
  const auto& [left, right] = std::tie(comparison.operands[0], comparison.operands[1]);
  return left.is_constant ? compare_values(comparison.op, left.value, value)
                          : compare_values(comparison.op, value, right.value);
}

Type with_non_null_path(Type type, std::span<const std::string> reversed_path, TypeArena& types) {
  if (reversed_path.empty()) return type.without_null();
  const Field* field = type->find_field(reversed_path.back());
  if (field == nullptr) return type;
  if (type->fields.size() > max_fields_copied) return Kind::object;
  TypeNode type_node = type.get_node();
  type_node.schema = nullptr;
  type_node.fields[reversed_path.back()] = {
      with_non_null_path(field->type, reversed_path.first(reversed_path.size() - 1), types)};
  return types.add_node(std::move(type_node));
}

template <class T>
std::size_t get_search_start(const std::vector<T>& all) {
  return all.size() - std::min(all.size(), max_searched_facts);
}

}  // namespace

int NarrowingContext::intern(Term term) {
  const auto [found, is_new] =
      term_ids_.try_emplace({term.op, term.name, term.first, term.second, term.step}, static_cast<int>(terms_.size()));
  if (is_new) terms_.push_back(std::move(term));
  return found->second;
}

int NarrowingContext::get_term(const Node& node) {
  if (node.is_constant) return intern({Op::constant, node.value.canonical()});
  if (node.step != nullptr) return get_step_term(node.op, *node.step);
  if (node.op == Op::name) return intern({Op::name, "", node.binding});
  int operands = -1;
  for (const Node& operand : node.operands) {
    const int term = get_term(operand);
    operands = operands < 0 ? term : intern({Op::list, ",", operands, term});
  }
  return intern({node.op, node.op >= Op::map ? "" : node.name, operands});
}

NarrowingContext::Fact NarrowingContext::get_fact(const Node& condition, bool truth) {
  if (is_equality(condition)) {
    const auto [subject, other] = get_comparison_operands(condition);
    const bool equal = truth == (condition.op == Op::equal);
    if (other.is_constant && other.value.is_null()) return {get_null_term(get_term(subject)), equal};
    return {intern({Op::equal, "", get_term(subject), get_term(other)}), equal};
  }
  if (!is_comparison(condition.op)) return {get_term(condition), truth};
  // Every ordering is a `<` or its negation.
  const bool is_swapped = condition.op == Op::greater || condition.op == Op::less_equal;
  const bool is_strict = condition.op == Op::less || condition.op == Op::greater;
  return {intern({Op::less, "", get_term(condition.operands[is_swapped ? 1 : 0]),
                  get_term(condition.operands[is_swapped ? 0 : 1])}),
          truth == is_strict};
}

bool NarrowingContext::add_fact(Fact fact) {
  if (!known_facts_.insert(fact).second) return false;
  fact_log_.push_back(fact);
  return true;
}

void NarrowingContext::restore_checkpoint(Checkpoint checkpoint) {
  for (; fact_log_.size() > checkpoint.fact_count; fact_log_.pop_back()) known_facts_.erase(fact_log_.back());
  disjunctions_.resize(checkpoint.disjunction_count);
  started_steps_.resize(checkpoint.started_count);
}

void NarrowingContext::assume(const Node& condition, bool truth) {
  followed_step_count_ = 0;
  assume_condition(condition, truth);
  resolve_disjunctions();
}

void NarrowingContext::assume_null(const Node& path) {
  followed_step_count_ = 0;
  assume_null_path(path);
  resolve_disjunctions();
}

void NarrowingContext::resolve_disjunctions() {
  for (std::size_t i = get_search_start(disjunctions_), end = disjunctions_.size(); i < end; ++i) {
    const auto [node, truth] = disjunctions_[i];
    if (proves(node->operands[0], !truth)) assume_condition(node->operands[1], truth);
    if (proves(node->operands[1], !truth)) assume_condition(node->operands[0], truth);
  }
}

void NarrowingContext::assume_condition(const Node& condition, bool truth) {
  const auto& operands = condition.operands;
  if (condition.op == Op::logical_not) return assume_condition(operands[0], !truth);
  if (is_junction(condition) && truth == (condition.op == Op::logical_and)) {
    assume_condition(operands[0], truth);
    return assume_condition(operands[1], truth);
  }
  if (condition.op == Op::invalid) return;
  if (is_comparison(condition.op)) {
    if (const auto [subject, other] = get_comparison_operands(condition); other.is_constant) {
      assume_comparison(condition, subject, other, truth);
    }
  }
  if (!add_fact(get_fact(condition, truth))) return;
  if (is_junction(condition)) disjunctions_.emplace_back(&condition, truth);
  if (condition.op == Op::fallback && operands[1].value == Json(!truth)) {
    assume_non_null(operands[0]);
    assume_condition(operands[0], truth);
  }
  if (condition.op == Op::in && truth && operands[1].is_constant &&
      std::ranges::none_of(operands[1].value.items(), &Json::is_null)) {
    assume_non_null(operands[0]);
  }
}

/// A comparison excludes the values that would give the opposite result: null, a fallback, or round 0.
void NarrowingContext::assume_comparison(const Node& condition, const Node& subject, const Node& constant, bool truth) {
  const auto excludes = [&](const Json& value) { return compare_with_constant(condition, value) == !truth; };
  if (excludes(nullptr)) assume_non_null(subject);
  if (constant.value.is_null() && compare_with_constant(condition, nullptr) == truth) assume_null_path(subject);
  if (subject.op == Op::fallback && subject.operands[1].is_constant && excludes(subject.operands[1].value)) {
    assume_non_null(subject.operands[0]);
  }
  if (const auto round = previous_bindings_.find(subject.binding);
      subject.op == Op::name && subject.name == "round" && round != previous_bindings_.end() && excludes(0)) {
    add_fact({get_null_term(intern({Op::name, "", round->second})), false});
  }
}

void NarrowingContext::assume_non_null(const Node& path) {
  if (path.op == Op::invalid || !add_fact({get_null_term(get_term(path)), false})) return;
  if (continues_path(path.op)) assume_non_null(path.operands[0]);
  if (path.op == Op::fallback && path.operands[1].is_constant && path.operands[1].value.is_null()) {
    assume_non_null(path.operands[0]);
  }
  if (path.step != nullptr && path.op != Op::item_errors && path.step->condition) started_steps_.push_back(path.step);
}

/// Retries `is_proved`, assuming the `if` of every started step. That is costly along a chain of guards, and rarely
/// needed.
bool NarrowingContext::prove_with_step_conditions(const std::function<bool()>& is_proved) {
  if (is_proved()) return true;
  if (started_steps_.empty()) return false;
  const Checkpoint before = make_checkpoint();
  followed_step_count_ = 0;
  for (std::size_t i = get_search_start(started_steps_);
       i < started_steps_.size() && ++followed_step_count_ <= max_steps_followed; ++i) {
    assume_condition(*started_steps_[i]->condition.get_root(), true);
  }
  resolve_disjunctions();
  const bool found = is_proved();
  restore_checkpoint(before);
  return found;
}

/// If only the step at its root can have made the path null, that step was skipped or failed.
void NarrowingContext::assume_null_path(const Node& path) {
  if (path.op == Op::invalid || !add_fact({get_null_term(get_term(path)), true})) return;
  if (path.op == Op::fallback) {
    assume_null_path(path.operands[0]);
    return assume_null_path(path.operands[1]);
  }
  std::vector<const Node*> members;
  const Node* root = &path;
  for (; root->op == Op::member; root = root->operands.data()) members.push_back(root);
  const auto output = outputs_.find(root->step);
  if (root->op != Op::step || output == outputs_.end()) return;
  Type type = output->second;
  for (; type.is_never_null() && !members.empty(); members.pop_back()) {
    const Field* field = type->find_field(members.back()->name);
    type = field != nullptr && field->presence != Field::Presence::varies ? field->get_read_type() : Type();
  }
  if (!type.is_never_null() || type.is_any() || ++followed_step_count_ > max_steps_followed) return;
  const Step& step = *root->step;
  add_fact({get_null_term(get_step_term(Op::step, step)), true});
  if (step.on_error != OnError::continue_run) {
    if (step.condition) assume_condition(*step.condition.get_root(), false);
  } else if (!step.condition || proves(*step.condition.get_root(), true)) {
    add_fact({get_null_term(get_step_term(Op::error, step)), false});
  }
}

bool NarrowingContext::proves(const Node& condition, bool truth) {
  const auto& operands = condition.operands;
  if (condition.is_constant) return condition.value == Json(truth);
  if (condition.op == Op::invalid) return true;
  if (condition.op == Op::logical_not) return proves(operands[0], !truth);
  if (is_junction(condition)) {
    if (truth == (condition.op == Op::logical_and)) return proves(operands[0], truth) && proves(operands[1], truth);
    if (proves(operands[0], truth) || proves(operands[1], truth)) return true;
  }
  if (is_known(get_fact(condition, truth))) return true;
  if (!is_equality(condition) || truth != (condition.op == Op::equal)) return false;
  const auto [subject, other] = get_comparison_operands(condition);
  return other.is_constant && is_only_remaining_choice(subject, other.value);
}

bool NarrowingContext::is_only_remaining_choice(const Node& subject, const Json& value) {
  if (subject.choices == nullptr || subject.choices->empty()) return false;
  return std::ranges::all_of(*subject.choices, [&, term = get_term(subject)](const Json& choice) {
    return choice == value ||
           is_known({intern({Op::equal, "", term, intern({Op::constant, choice.canonical()})}), false});
  });
}

bool NarrowingContext::is_non_null(const Node& path) {
  return !fact_log_.empty() && prove_with_step_conditions([this, present = Fact(get_null_term(get_term(path)), false)] {
    return is_known(present);
  });
}

bool NarrowingContext::has_run(const Step& step) {
  return !is_optional(step) || prove_with_step_conditions([&] {
    if (is_known({get_null_term(get_step_term(Op::step, step)), false})) return true;
    return (!step.condition || proves(*step.condition.get_root(), true)) &&
           (step.on_error != OnError::continue_run || is_known({get_null_term(get_step_term(Op::error, step)), true}));
  });
}

Type NarrowingContext::refine_type(const Node& path, Type type, TypeArena& types) {
  if (fact_log_.empty() || type->fields.empty()) return type;
  const int root = get_term(path);
  for (std::size_t i = get_search_start(fact_log_); i < fact_log_.size(); ++i) {
    const auto [term, truth] = fact_log_[i];
    if (truth || terms_[term].op != Op::invalid) continue;
    std::vector<std::string> names;
    int term_id = terms_[term].first;
    for (; term_id != root && terms_[term_id].op == Op::member; term_id = terms_[term_id].first)
      names.push_back(terms_[term_id].name);
    if (term_id == root && !names.empty()) type = with_non_null_path(type, names, types);
  }
  return type;
}

}  // namespace stepwell::workflows
