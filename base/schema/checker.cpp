// Validates a value against a node: limits, memoization, and the keywords that combine schemas.
#include "schema/checker.hpp"

#include <algorithm>
#include <format>

namespace stepwell::schema {
namespace {

constexpr std::size_t max_error_count = 20;

std::size_t count_values(const Json& value) {
  std::size_t count = 0;
  for (std::vector<const Json*> pending{&value}; !pending.empty(); ++count) {
    const Json* next = pending.back();
    pending.pop_back();
    for (const Json& item : next->items()) pending.push_back(&item);
    for (const auto& member : next->members()) pending.push_back(&member.value);
  }
  return count;
}

const Property* find_property(const Node& node, std::string_view name) {
  const Node* part = find_part(node, [name](const Node& it) { return it.object && it.object->find(name) != nullptr; });
  return part != nullptr ? part->object->find(name) : nullptr;
}

/// The property of that name in each branch, if each lists its values and they do not all list the same.
std::vector<const Property*> find_tags(const Nodes& branches, std::string_view name, Json::Items& all_values) {
  std::vector<const Property*> tags;
  std::optional<Json::Items> first;
  bool differ = false;
  for (const Node* branch : branches) {
    const Property* property = find_property(*branch, name);
    const auto values = property != nullptr ? list_allowed_values(*property->node) : std::nullopt;
    if (!values) return {};
    if (!first) first = values;
    differ = differ || values != first;
    all_values.append_range(*values);
    tags.push_back(property);
  }
  return differ ? tags : std::vector<const Property*>();
}

}  // namespace

void Checker::extend_work_limit(const Json& value) {
  max_work_ += count_values(value) * std::max<std::size_t>(1000, 4 * program_.nodes.size());
}

void Checker::enforce_limits() {
  if (depth_ >= max_depth) throw LimitExceeded{"the value is nested too deeply to be checked"};
  if (root_value_ != nullptr) extend_work_limit(*std::exchange(root_value_, nullptr));
  if (work_ > max_work_) throw LimitExceeded{"the value takes too much work to check against this schema"};
}

bool Checker::count_error() {
  ++report_->count;
  return report_->errors != nullptr && report_->errors->size() < max_error_count;
}

void Checker::add_error(std::string_view keyword, std::string message, std::optional<PathSegment> step) {
  std::vector<PathSegment> steps = report_->path;
  if (step) steps.push_back(*step);
  Fault error{format_path(steps), std::move(message), std::string(keyword)};
  const auto is_duplicate = [&error](const Fault& other) {
    return other.path == error.path && other.message == error.message;
  };
  if (std::ranges::any_of(*report_->errors, is_duplicate)) {
    --report_->count;
  } else {
    report_->errors->push_back(std::move(error));
  }
}

void Checker::collect_errors(const Node& node, const Json& value, std::vector<Fault>& errors) {
  Report report{&errors};
  Report* const outer = std::exchange(report_, &report);
  check(node, value, nullptr);
  report_ = outer;
  if (const std::size_t more = report.count - errors.size(); more > 0) {
    errors.push_back({"", std::format("and {} more {}", more, more == 1 ? "fault" : "faults"), "more"});
  }
}

std::size_t Checker::count_errors(const Node& node, const Json& value) {
  if (const auto known = error_counts_.find({&node, &value}); known != error_counts_.end()) return known->second;
  Report report{nullptr};
  Report* const outer = std::exchange(report_, &report);
  check(node, value, nullptr);
  report_ = outer;
  return error_counts_[{&node, &value}] = report.count;
}

bool Checker::check_silently(const Node& node, const Json& value, EvaluatedSet* evaluated) {
  Report* const outer = std::exchange(report_, nullptr);
  bool ok = false;
  if (evaluated == nullptr) {
    ok = check(node, value, nullptr);
  } else {
    EvaluatedSet more = *evaluated;
    ok = check(node, value, &more);
    if (ok) evaluated->swap(more);
  }
  report_ = outer;
  return ok;
}

bool Checker::check(const Node& node, const Json& value, EvaluatedSet* evaluated) {
  const DepthGuard depth_guard(*this);
  if (program_.dynamic) {
    scope_.push_back(node.resource);
    const bool ok = check_keywords(node, value, evaluated);
    scope_.pop_back();
    return ok;
  }
  if (!node.referenced) return check_keywords(node, value, evaluated);

  // Only a reference can apply a node to one value twice. Memoizing expensive results keeps recursive unions from
  // taking exponential time, and a small value still allocates nothing.
  constexpr std::size_t min_total_work = 1000;
  constexpr std::size_t min_cached_work = 32;
  if (const auto known = cached_results_.find({&node, &value}); known != cached_results_.end()) {
    if (known->second ? evaluated == nullptr : report_ == nullptr) return known->second;
  }
  const std::size_t work_before = work_;
  const bool ok = check_keywords(node, value, evaluated);
  if (work_ > min_total_work && work_ - work_before > min_cached_work) cached_results_.insert({{&node, &value}, ok});
  return ok;
}

bool Checker::check_child(const Node& node, const Json& value, PathSegment step) {
  if (report_ == nullptr) return check(node, value, nullptr);
  if (report_->errors == nullptr) return accepts(node, value) || count_error();
  report_->path.push_back(step);
  const bool ok = check(node, value, nullptr);
  report_->path.pop_back();
  return ok;
}

const Node& Checker::resolve_dynamic_ref(const Logic& logic) const {
  if (logic.dynamic_anchor.empty()) return *logic.dynamic_ref;
  for (const Resource* resource : scope_) {
    const auto found = resource->dynamic_anchors.find(logic.dynamic_anchor);
    if (found != resource->dynamic_anchors.end()) return *found->second;
  }
  return *logic.dynamic_ref;
}

bool Checker::check_logic(const Node& node, const Json& value, EvaluatedSet* evaluated) {
  const Logic& logic = *node.logic;
  bool ok = true;
  if (logic.ref != nullptr && should_stop(ok, check(*logic.ref, value, evaluated))) return false;
  if (logic.dynamic_ref != nullptr && should_stop(ok, check(resolve_dynamic_ref(logic), value, evaluated)))
    return false;
  for (const Node* part : logic.all_of) {
    if (should_stop(ok, check(*part, value, evaluated))) return false;
  }
  if (!logic.any_of.empty() && should_stop(ok, check_union(logic.any_of, false, value, evaluated))) return false;
  if (!logic.one_of.empty() && should_stop(ok, check_union(logic.one_of, true, value, evaluated))) return false;
  if (logic.negated != nullptr && accepts(*logic.negated, value)) {
    ok = report_error("not", [&] {
      return format_mismatch("a value that does not match " + format_value(*logic.negated->source), value);
    });
  }
  if (logic.condition == nullptr) return ok;
  const Node* consequence = check_silently(*logic.condition, value, evaluated) ? logic.then : logic.otherwise;
  return (consequence == nullptr || check(*consequence, value, evaluated)) && ok;
}

bool Checker::check_union(const Nodes& branches, bool only_one, const Json& value, EvaluatedSet* evaluated) {
  const Kinds kind = get_kind(value);
  std::size_t matches = 0;
  for (const Node* branch : branches) {
    if ((branch->possible_kinds & kind) == 0 || !check_silently(*branch, value, evaluated)) continue;
    if (!only_one && evaluated == nullptr) return true;
    ++matches;
  }
  if (only_one && matches > 1) {
    return report_error("oneOf", [&] {
      return std::format("{}, which fits {}", format_mismatch("a value that fits exactly one alternative", value),
                         matches);
    });
  }
  if (matches == 0 && report_ != nullptr) report_union_errors(branches, only_one ? "oneOf" : "anyOf", value, evaluated);
  return matches > 0;
}

Checker::BranchCandidates Checker::select_branches(const Nodes& branches, const Json& value) {
  BranchCandidates list{branches};
  std::erase_if(list.branches,
                [&value](const Node* branch) { return (branch->possible_kinds & get_kind(value)) == 0; });
  if (list.branches.size() < 2 || !value.is_object()) return list;

  std::vector<std::string_view> names;
  find_part(*list.branches.front(), [&names](const Node& part) {
    if (!part.object) return false;
    for (const Property& property : part.object->properties) names.push_back(property.name);
    return false;
  });
  for (const std::string_view name : names) {
    Json::Items values;
    const auto tags = find_tags(list.branches, name, values);
    work_ += values.size();
    if (tags.empty()) continue;
    const Json* member = value.find(name);
    Nodes matching_branches;
    for (std::size_t i = 0; i < tags.size(); ++i) {
      if (member != nullptr ? accepts(*tags[i]->node, *member) : !tags[i]->required)
        matching_branches.push_back(list.branches[i]);
    }
    if (matching_branches.empty()) return {{}, name, std::move(values)};
    list.branches = std::move(matching_branches);
  }
  return list;
}

void Checker::report_union_errors(const Nodes& branches, std::string_view keyword, const Json& value,
                                  EvaluatedSet* evaluated) {
  if (report_->errors != nullptr && report_->errors->size() == max_error_count) return void(count_error());
  const BranchCandidates list = select_branches(branches, value);
  if (list.branches.empty()) {
    const Json* tag = value.find(list.tag);
    const auto make_message = [&] {
      return tag != nullptr ? format_choice_error(list.tags, *tag)
                            : "is missing; expected " + format_choices(list.tags);
    };
    report_error(keyword, make_message, list.tag);
    // Without a matching branch, no member can be reported as unknown.
    if (evaluated != nullptr) evaluated->assign(evaluated->size(), true);
    return;
  }
  if (list.branches.size() == 1) return void(check(*list.branches.front(), value, evaluated));

  Json::Items choices;
  const bool all_listed = std::ranges::all_of(list.branches, [&choices](const Node* branch) {
    const auto values = list_allowed_values(*branch);
    if (values) choices.append_range(*values);
    return values.has_value();
  });
  work_ += choices.size();
  if (all_listed && !std::ranges::contains(choices, value)) {
    return void(report_error(keyword, [&] { return format_choice_error(choices, value); }));
  }

  const Node* nearest = nullptr;
  std::size_t min_error_count = Range::unbounded;
  for (const Node* branch : list.branches) {
    if (const std::size_t error_count = count_errors(*branch, value); error_count < min_error_count) {
      nearest = branch;
      min_error_count = error_count;
    }
  }
  if (report_->errors == nullptr) return void(report_->count += min_error_count);
  check(*nearest, value, evaluated);
}

}  // namespace stepwell::schema
