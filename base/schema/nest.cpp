// Moves a schema inside another one.
#include <algorithm>
#include <cctype>
#include <map>
#include <unordered_map>

#include <stepwell/base/digest.hpp>

#include "schema/node.hpp"

namespace stepwell {
namespace schema {
namespace {

constexpr std::string_view definitions_pointer = "#/$defs/";

/// The keywords that only give references something to point to.
bool is_target_keyword(std::string_view key) {
  return key == "$defs" || key == "definitions" || key == "$id" || key == "$anchor" || key == "$dynamicAnchor";
}

bool is_reference_keyword(std::string_view key) { return key == "$ref" || key == "$dynamicRef"; }

/// Whether it is worth compiling. A property that only has the name of such a keyword counts too.
bool has_reference_keywords(const Json& value) {
  const auto members = value.members();
  return std::ranges::any_of(value.items(), has_reference_keywords) ||
         std::ranges::any_of(members, [](const Json::Member& member) {
           return is_target_keyword(member.key) || is_reference_keyword(member.key) ||
                  has_reference_keywords(member.value);
         });
}

/// The last step of the reference, else the title, in characters that need no escape.
std::string make_definition_name(std::string_view reference, const Json& target) {
  std::string name(reference.substr(reference.find_last_of("/#:") + 1));
  if (name.empty()) name = target["title"].string_or("");
  if (name.empty()) name = "Root";
  std::ranges::replace_if(name, [](unsigned char c) { return std::isalnum(c) == 0 && c != '-' && c != '.'; }, '_');
  return name;
}

/// Turns every reference into one to a definition of the outer schema. That leaves no use for `$id` or anchors.
class SchemaEmbedder {
 public:
  SchemaEmbedder(const Program& program, Json::Members& definitions)
      : root_(program.root()), definitions_(definitions) {
    for (const Node& node : program.nodes) {
      nodes_.emplace(node.source, &node);
      if (node.logic && node.logic->ref != nullptr)
        by_old_reference_[(*node.source)["$ref"].as_string()] = node.logic->ref;
    }
    for (const auto& [name, schema] : definitions) existing_.emplace(name, schema);
  }

  Json nest() {
    // A first copy finds the targets, and copying those may find more. References are placeholders in these drafts.
    copy_value(*root_.source);
    for (std::size_t i = 0; i < targets_.size(); ++i) targets_[i].draft = copy_value(*targets_[i].node->source);
    for (Target& target : targets_) choose_name(target);
    for (const Target& target : targets_) {
      if (existing_.emplace(target.name, Json()).second)
        definitions_.push_back({target.name, copy_value(*target.node->source)});
    }
    if (by_node_.contains(&root_)) return Json::object({{"$ref", make_reference(root_, "")}});
    return copy_value(*root_.source);
  }

 private:
  struct Target {
    const Node* node;
    std::string base_name;
    std::string placeholder;
    Json draft;
    std::string name;
  };
  using NameAssumptions = std::map<Target*, std::string>;

  /// The first name that is free, or that already holds this schema.
  void choose_name(Target& target) {
    for (int attempt = 1; target.name.empty(); ++attempt) {
      const std::string name = attempt == 1 ? target.base_name : target.base_name + "_" + std::to_string(attempt);
      if (existing_.contains(name)) {
        reuse_if_equivalent(target, name);
      } else if (added_.insert(name).second) {
        target.name = name;
      }
    }
  }

  /// Gives `target` the name of an existing definition if the two are the same, and so is all that they refer to.
  void reuse_if_equivalent(Target& target, const std::string& name) {
    NameAssumptions assumptions{{&target, name}};
    std::vector<Target*> unchecked{&target};
    while (!unchecked.empty()) {
      Target* next = unchecked.back();
      unchecked.pop_back();
      const auto definition = existing_.find(assumptions[next]);
      if (definition == existing_.end() || !is_equivalent(next->draft, definition->second, assumptions, unchecked))
        return;
    }
    for (const auto& [assumed_target, assumption] : assumptions) assumed_target->name = assumption;
  }

  /// Compares `draft` with the definition `other`. A placeholder opposite a reference is assumed to name the same
  /// schema, and is added to `unchecked`.
  bool is_equivalent(const Json& draft, const Json& other, NameAssumptions& assumptions,
                     std::vector<Target*>& unchecked) const {
    if (const auto found = by_placeholder_.find(draft.string_or("")); found != by_placeholder_.end()) {
      if (!other.string_or("").starts_with(definitions_pointer)) return false;
      const std::string_view name = other.as_string().substr(definitions_pointer.size());
      if (!found->second->name.empty()) return found->second->name == name;
      const auto [assumption, is_new] = assumptions.emplace(found->second, name);
      if (is_new) unchecked.push_back(found->second);
      return assumption->second == name;
    }
    if (draft.kind() != other.kind() || draft.size() != other.size() || draft.size() == 0) return draft == other;
    for (std::size_t i = 0; i < draft.items().size(); ++i) {
      if (!is_equivalent(draft[i], other[i], assumptions, unchecked)) return false;
    }
    for (const auto& [key, member] : draft.members()) {
      if (other.find(key) == nullptr || !is_equivalent(member, other[key], assumptions, unchecked)) return false;
    }
    return true;
  }

  Json make_reference(const Node& node, std::string_view old_reference) {
    Target*& target = by_node_[&node];
    if (target == nullptr) {
      const std::string placeholder = '\0' + std::to_string(targets_.size());
      target = &targets_.emplace_back(Target{&node, make_definition_name(old_reference, *node.source), placeholder});
      by_placeholder_.emplace(target->placeholder, target);
    }
    return target->name.empty() ? target->placeholder : std::string(definitions_pointer) + target->name;
  }

  Json copy_value(const Json& value) {
    if (value.is_array()) {
      Json::Items items;
      for (const Json& item : value.items()) items.push_back(copy_value(item));
      return Json::array(std::move(items));
    }
    if (!value.is_object()) return value;
    if (const auto node = nodes_.find(&value); node != nodes_.end()) return copy_schema(*node->second);
    Json::Members members;
    for (const auto& [key, member] : value.members()) members.push_back({key, copy_value(member)});
    return Json::object(std::move(members));
  }

  Json copy_schema(const Node& node) {
    Json::Members members;
    for (const auto& [key, value] : node.source->members()) {
      if (is_target_keyword(key) || key == "$schema") continue;
      if (is_reference_keyword(key)) {
        members.push_back(
            {key, make_reference(key == "$ref" ? *node.logic->ref : *node.logic->dynamic_ref, value.as_string())});
      } else {
        members.push_back({key, key == "discriminator" ? copy_discriminator(value) : copy_value(value)});
      }
    }
    return Json::object(std::move(members));
  }

  /// OpenAPI's `mapping` repeats the references of the union beside it.
  Json copy_discriminator(const Json& discriminator) {
    if (!discriminator["mapping"].is_object()) return discriminator;
    Json::Members mapping;
    for (const auto& [tag, reference] : discriminator["mapping"].members()) {
      const auto known = by_old_reference_.find(reference.string_or(""));
      mapping.push_back(
          {tag, known != by_old_reference_.end() ? make_reference(*known->second, known->first) : reference});
    }
    return discriminator.with("mapping", Json::object(std::move(mapping)));
  }

  const Node& root_;
  Json::Members& definitions_;
  std::unordered_map<const Json*, const Node*> nodes_;
  std::unordered_map<std::string, Json> existing_;
  std::unordered_set<std::string> added_;
  std::deque<Target> targets_;
  std::unordered_map<const Node*, Target*> by_node_;
  std::unordered_map<std::string_view, Target*> by_placeholder_;
  std::unordered_map<std::string_view, const Node*> by_old_reference_;
};

/// Dynamic references depend on resource boundaries, so such a schema is embedded whole, under an `$id`.
Json nest_as_resource(const Json& schema, Json::Members& definitions) {
  const std::string name = "schema-" + compute_digest({schema.canonical()}).substr(0, 16);
  const Json id = schema["$id"].is_string() ? schema["$id"] : Json("https://schema.invalid/" + name + "/");
  const auto has_name = [&name](const Json::Member& member) { return member.key == name; };
  if (std::ranges::none_of(definitions, has_name)) definitions.push_back({name, schema.with("$id", id)});
  return Json::object({{"$ref", std::string(definitions_pointer) + name}});
}

}  // namespace
}  // namespace schema

Json nest_schema(const Json& schema, Json::Members& definitions) {
  if (!schema::has_reference_keywords(schema))
    return schema.find("$schema") != nullptr ? schema.without("$schema") : schema;
  const schema::Program program(schema, {});
  return program.dynamic ? schema::nest_as_resource(schema, definitions)
                         : schema::SchemaEmbedder(program, definitions).nest();
}

}  // namespace stepwell
