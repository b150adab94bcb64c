#pragma once

#include <forward_list>
#include <map>

#include "schema/error_messages.hpp"
#include "schema/node.hpp"

namespace stepwell::schema {

/// Thrown when validation exceeds the depth or work limit. It is not a result, so `not` cannot invert it.
struct LimitExceeded {
  std::string message;
};

/// Validates one value, and values derived from it, against one program. Results are memoized by address, so every
/// value must outlive the checker or be passed to `retain_value`.
class Checker {
 public:
  Checker(const Program& program, const Json& root_value) : program_(program), root_value_(&root_value) {}

  bool accepts(const Node& node, const Json& value) { return check_silently(node, value, nullptr); }
  /// Appends the validation errors of `value` to `errors`, up to a limit.
  void collect_errors(const Node& node, const Json& value, std::vector<Fault>& errors);

  /// The branches of a union that a value can match, by its kind and its discriminator members.
  struct BranchCandidates {
    Nodes branches;
    std::string_view tag;  ///< if no branch is left: the member that ruled them out,
    Json::Items tags;      ///< and the values that it may have
  };
  BranchCandidates select_branches(const Nodes& branches, const Json& value);
  /// Counts the failing keywords, members and items at the top level of `value`.
  std::size_t count_errors(const Node& node, const Json& value);

  const Json& retain_value(Json value) { return retained_values_.emplace_front(std::move(value)); }
  /// Raises the work limit in proportion to the size of `value`.
  void extend_work_limit(const Json& value);
  /// Whether any object so far lacked a property that has a default, or any integer was written as a real.
  bool needs_normalization() const { return needs_normalization_; }

  /// One unit of work, and one level of nesting for as long as it lives. Throws `LimitExceeded`.
  class DepthGuard {
   public:
    explicit DepthGuard(Checker& checker) : depth_(checker.depth_) {
      if (++checker.work_ > checker.max_work_ || depth_ >= max_depth) checker.enforce_limits();
      ++depth_;
    }
    DepthGuard(const DepthGuard&) = delete;
    DepthGuard& operator=(const DepthGuard&) = delete;
    ~DepthGuard() { --depth_; }

   private:
    int& depth_;
  };

 private:
  static constexpr int max_depth = 1000;

  /// Which members or items a keyword has evaluated, for `unevaluatedProperties` and `unevaluatedItems`.
  using EvaluatedSet = std::vector<bool>;

  struct Report {
    std::vector<Fault>* errors;  ///< null to count only, and each member or item at most once
    std::size_t count = 0;
    std::vector<PathSegment> path;
  };

  // Each returns whether `value` is valid. Without `report_`, they stop at the first error.
  bool check(const Node& node, const Json& value, EvaluatedSet* evaluated);
  bool check_keywords(const Node& node, const Json& value, EvaluatedSet* evaluated);
  bool check_number(const Node& node, const Json& value);
  bool check_string(const StringRules& rules, const Json& value);
  bool check_array(const ArrayRules& rules, const Json& value, EvaluatedSet* evaluated);
  bool check_contains(const ArrayRules& rules, const Json& value, EvaluatedSet* evaluated);
  bool check_object(const Node& node, const Json& value, EvaluatedSet* evaluated);
  bool check_member(const Node& node, const Node& rule, const Json& object, const Json::Member& member);
  bool check_name(const Node& names, std::string_view key);
  bool check_required(const ObjectRules& rules, const Json& value);
  bool check_dependents(const ObjectRules& rules, const Json& value, EvaluatedSet* evaluated);
  bool check_unevaluated(const Node& node, const Json& value, const EvaluatedSet& evaluated);
  bool check_child(const Node& node, const Json& value, PathSegment step);
  bool check_logic(const Node& node, const Json& value, EvaluatedSet* evaluated);
  bool check_union(const Nodes& branches, bool only_one, const Json& value, EvaluatedSet* evaluated);
  void report_union_errors(const Nodes& branches, std::string_view keyword, const Json& value, EvaluatedSet* evaluated);

  /// A check that reports nothing, and adds to `evaluated` only if it passes.
  bool check_silently(const Node& node, const Json& value, EvaluatedSet* evaluated);
  const Node& resolve_dynamic_ref(const Logic& logic) const;
  void enforce_limits();

  /// Accumulates `is_valid` into `ok`. Returns true if validation can stop.
  bool should_stop(bool& ok, bool is_valid) const {
    ok = ok && is_valid;
    return !ok && report_ == nullptr;
  }

  /// Returns false. Calls `make_message` only if the message will be reported.
  template <class MessageFactory>
  bool report_error(std::string_view keyword, const MessageFactory& make_message,
                    std::optional<PathSegment> step = std::nullopt) {
    if (report_ != nullptr && count_error()) add_error(keyword, make_message(), step);
    return false;
  }
  bool count_error();
  void add_error(std::string_view keyword, std::string message, std::optional<PathSegment> step);

  const Program& program_;
  const Json* root_value_;  ///< until its size has been added to `max_work_`
  Report* report_ = nullptr;
  std::size_t work_ = 0;
  std::size_t max_work_ = 1'000'000;
  int depth_ = 0;
  bool needs_normalization_ = false;
  std::vector<const Resource*> scope_;
  std::map<std::pair<const Node*, const Json*>, bool> cached_results_;
  std::map<std::pair<const Node*, const Json*>, std::size_t> error_counts_;
  std::forward_list<Json> retained_values_;
};

}  // namespace stepwell::schema
