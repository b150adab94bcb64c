// `Schema`, and the changes that it may make to a value: reading strings as JSON, filling in defaults, and writing
// integers as such.
#include <algorithm>

#include "schema/checker.hpp"

namespace stepwell {
namespace schema {
namespace {

/// Traverses a value with its schema, and copies only what changes. A result lives as long as the checker. An unchanged
/// value is returned by identity.
class Rewriter {
 public:
  explicit Rewriter(Checker& checker) : checker_(checker) {}
  virtual ~Rewriter() = default;

  const Json& rewrite(const Node& node, const Json& value) {
    const Checker::DepthGuard depth_guard(checker_);
    if (!value.is_array() && !value.is_object()) return rewrite_scalar(node, value);
    if (!node.referenced) return rewrite_container(node, value);
    const Json*& known = results_[{&node, &value}];
    if (known == nullptr) known = &rewrite_container(node, value);
    return *known;
  }

 protected:
  virtual const Json& rewrite_scalar(const Node& /*node*/, const Json& value) { return value; }
  virtual const Json& rewrite_union(const Nodes& branches, const Json& value) = 0;
  virtual void add_members(const ObjectRules& /*rules*/, const Json& /*object*/, Json::Members& /*added*/) {}

  virtual const Json& rewrite_container(const Node& node, const Json& value) {
    const Json* result = &value;
    if (node.array && value.is_array()) result = &rewrite_items(*node.array, value);
    if (node.object && value.is_object()) {
      result = &rewrite_members(*node.object, value);
      for (const Property& dependent : node.object->dependent_schemas) {
        if (value.find(dependent.name) != nullptr) result = &rewrite(*dependent.node, *result);
      }
    }
    return node.logic ? rewrite_logic(*node.logic, *result) : *result;
  }

  Checker& checker_;

 private:
  const Json& rewrite_logic(const Logic& logic, const Json& value) {
    const Json* result = &value;
    const auto apply = [&](const Node* part) { result = part != nullptr ? &rewrite(*part, *result) : result; };
    apply(logic.ref);
    apply(logic.dynamic_ref);
    std::ranges::for_each(logic.all_of, apply);
    if (!logic.any_of.empty()) result = &rewrite_union(logic.any_of, *result);
    if (!logic.one_of.empty()) result = &rewrite_union(logic.one_of, *result);
    if (logic.condition != nullptr) apply(checker_.accepts(*logic.condition, *result) ? logic.then : logic.otherwise);
    return *result;
  }

  const Json& rewrite_items(const ArrayRules& rules, const Json& array) {
    const auto items = array.items();
    Json::Items copy;
    for (std::size_t i = 0; i < items.size(); ++i) {
      const Node* rule = i < rules.prefix.size() ? rules.prefix[i] : rules.rest;
      const Json& item = rule != nullptr ? rewrite(*rule, items[i]) : items[i];
      if (&item == &items[i]) continue;
      if (copy.empty()) copy.assign(items.begin(), items.end());
      copy[i] = item;
    }
    return copy.empty() ? array : checker_.retain_value(Json::array(std::move(copy)));
  }

  const Json& rewrite_members(const ObjectRules& rules, const Json& object) {
    const auto members = object.members();
    Json::Members copy;
    for (std::size_t i = 0; i < members.size(); ++i) {
      const Json* value = &members[i].value;
      rules.for_each_rule(members[i].key, rules.find(members[i].key),
                          [&](const Node& rule) { value = &rewrite(rule, *value); });
      if (value == &members[i].value) continue;
      if (copy.empty()) copy.assign(members.begin(), members.end());
      copy[i].value = *value;
    }
    Json::Members added;
    add_members(rules, object, added);
    if (copy.empty() && added.empty()) return object;
    if (copy.empty()) copy.assign(members.begin(), members.end());
    std::move(added.begin(), added.end(), std::back_inserter(copy));
    return checker_.retain_value(Json::object(std::move(copy)));
  }

  std::map<std::pair<const Node*, const Json*>, const Json*> results_;
};

/// Reads strings as JSON where the schema allows no string.
class StringCoercer : public Rewriter {
 public:
  using Rewriter::Rewriter;

 private:
  /// A parsed value of the right kind is used even if it violates another keyword, so that the errors describe it and
  /// not the string.
  const Json& rewrite_scalar(const Node& node, const Json& value) override {
    if (!value.is_string() || (node.possible_kinds & to_kind_mask(Json::Kind::string)) != 0) return value;
    auto parsed = Json::try_parse(value.as_string());
    if (!parsed || (node.possible_kinds & get_kind(*parsed)) == 0) return value;
    if (parsed->size() > 0) checker_.extend_work_limit(*parsed);
    return checker_.retain_value(std::move(*parsed));
  }

  const Json& rewrite_union(const Nodes& branches, const Json& value) override {
    const auto accepts_value = [&](const Node* branch) { return checker_.accepts(*branch, value); };
    if (std::ranges::any_of(branches, accepts_value)) return value;
    Nodes candidates = checker_.select_branches(branches, value).branches;
    // The member that tells the branches apart may itself be a number in a string.
    if (candidates.empty()) candidates = branches;
    const Json* nearest = &value;
    std::size_t min_error_count = Range::unbounded;
    for (const Node* branch : candidates) {
      if ((branch->possible_kinds & get_kind(value)) == 0) continue;
      const Json& read = rewrite(*branch, value);
      if (checker_.accepts(*branch, read)) return read;
      if (const std::size_t error_count = checker_.count_errors(*branch, read); error_count < min_error_count) {
        nearest = &read;
        min_error_count = error_count;
      }
    }
    return *nearest;
  }
};

/// Fills defaults into a valid value, and turns `7.0` into `7` where the schema allows no fraction.
class DefaultFiller : public Rewriter {
 public:
  /// A default may violate an outer keyword, such as `maxProperties`. With `validates_each_level`, a container that
  /// would become invalid is left unchanged.
  DefaultFiller(Checker& checker, bool validates_each_level)
      : Rewriter(checker), validates_each_level_(validates_each_level) {}

 private:
  const Json& rewrite_scalar(const Node& node, const Json& value) override {
    const bool is_integral_real =
        value.kind() == Json::Kind::real && (node.possible_kinds & to_kind_mask(Json::Kind::real)) == 0;
    return is_integral_real && value.to_int() ? checker_.retain_value(*value.to_int()) : value;
  }

  const Json& rewrite_container(const Node& node, const Json& value) override {
    const Json& filled = Rewriter::rewrite_container(node, value);
    return validates_each_level_ && &filled != &value && !checker_.accepts(node, filled) ? value : filled;
  }

  const Json& rewrite_union(const Nodes& branches, const Json& value) override {
    for (const Node* branch : branches) {
      if (checker_.accepts(*branch, value)) return rewrite(*branch, value);
    }
    return value;
  }

  void add_members(const ObjectRules& rules, const Json& object, Json::Members& added) override {
    if (rules.defaults == 0) return;
    for (const Property& property : rules.properties) {
      const Node& node = *property.node;
      if (property.required || node.default_value == nullptr || object.find(property.name) != nullptr) continue;
      // A default gets defaults of its own, but not itself again: in a recursive type that would never end.
      if (std::ranges::contains(filling_, &node)) continue;
      if (!checker_.accepts(node, *node.default_value)) continue;
      filling_.push_back(&node);
      added.push_back({std::string(property.name), rewrite(node, *node.default_value)});
      filling_.pop_back();
    }
  }

  bool validates_each_level_;
  Nodes filling_;
};

const Json& fill_defaults(Checker& checker, const Node& root, const Json& valid) {
  if (!checker.needs_normalization()) return valid;
  for (const bool validates_each_level : {false, true}) {
    const Json& filled = DefaultFiller(checker, validates_each_level).rewrite(root, valid);
    if (&filled == &valid || checker.accepts(root, filled)) return filled;
  }
  return valid;
}

Conformed conform(const Program& program, const Json& value, bool read_text) {
  const Node& root = program.root();
  Checker checker(program, value);
  Conformed result{value};
  try {
    if (checker.accepts(root, value)) return {fill_defaults(checker, root, value)};
    const Json& read = read_text ? StringCoercer(checker).rewrite(root, value) : value;
    if (&read != &value && checker.accepts(root, read)) return {fill_defaults(checker, root, read)};
    checker.collect_errors(root, read, result.faults);
  } catch (const LimitExceeded& limit) {
    result.faults.push_back({"", limit.message, "limit"});
  }
  return result;
}

}  // namespace
}  // namespace schema

struct Schema::Compiled : schema::Program {
  using Program::Program;
};

Schema::Schema() {
  static const auto accept_all = std::make_shared<const Compiled>(Json::object(), SchemaOptions());
  compiled_ = accept_all;
}

Schema::Schema(Json document, const SchemaOptions& options)
    : compiled_(std::make_shared<const Compiled>(std::move(document), options)) {}

const Json& Schema::document() const noexcept { return compiled_->documents.front(); }

bool Schema::accepts(const Json& value) const {
  try {
    return schema::Checker(*compiled_, value).accepts(compiled_->root(), value);
  } catch (const schema::LimitExceeded&) {
    return false;
  }
}

Conformed Schema::conform(const Json& value) const { return schema::conform(*compiled_, value, false); }

Conformed Schema::conform_text(const Json& value) const { return schema::conform(*compiled_, value, true); }

void Schema::visit_subschemas(const std::function<void(const Json&, bool)>& visit) const {
  schema::Nodes nodes{&compiled_->root()};
  std::unordered_set<const schema::Node*> visited{nodes.front()};
  for (std::size_t i = 0; i < nodes.size(); ++i) {
    visit(*nodes[i]->source, i == 0 || nodes[i]->referenced);
    for (const schema::Node* child : schema::list_children(*nodes[i])) {
      if (visited.insert(child).second) nodes.push_back(child);
    }
  }
}

}  // namespace stepwell
