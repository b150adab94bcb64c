#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include <stepwell/base/json.hpp>

namespace stepwell::workflows {

/// The names that an expression can read. An inner scope shadows its `parent`, which must outlive it. Concurrent reads
/// are safe; binding needs exclusive access.
class Scope {
 public:
  /// The values of `steps.NAME` and `errors.NAME`. Both are null for a skipped step.
  struct StepResult {
    Json output;
    Json error;
  };

  explicit Scope(const Scope* parent = nullptr) : parent_(parent) {}

  /// Binds a root, such as `input`, `context`, `run`, `args`, `output`, `item`, `index`, `previous` or `round`.
  Scope& bind(std::string name, Json value);
  void bind_step_result(std::string step, Json output, Json error);

  /// Each searches this scope and its ancestors for `name`, and returns null if it is unbound.
  const Json* find(std::string_view name) const;
  const StepResult* find_step(const std::string& name) const;

 private:
  const Scope* parent_;
  std::vector<Json::Member> roots_;
  std::unordered_map<std::string, StepResult> steps_;
};

/// A compiled value of a workflow file: a constant, an expression, text with expressions in it, or a list or map of
/// these. Immutable, cheap to copy, and usable from any thread.
class Expression {
 public:
  struct Node;

  /// An empty expression, which represents an omitted key and evaluates to null.
  Expression() = default;
  explicit Expression(std::shared_ptr<const Node> root) : root_(std::move(root)) {}
  explicit operator bool() const noexcept { return root_ != nullptr; }

  /// Evaluates with the names in `scope`. Each call reads `env.NAME` and `secrets.NAME` from the environment. Throws
  /// `expression_error`, whose message starts with the file, line and column.
  Json evaluate(const Scope& scope) const;
  /// As `evaluate`, and also throws if the result is not a boolean. The expression must not be empty.
  bool evaluate_condition(const Scope& scope) const;
  /// The value if it has no expression in it; else null.
  const Json* get_constant() const noexcept;
  /// The syntax tree, which is opaque outside this library.
  const Node* get_root() const noexcept { return root_.get(); }

 private:
  std::shared_ptr<const Node> root_;
};

}  // namespace stepwell::workflows
