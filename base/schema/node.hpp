// A schema after compiling: a graph of nodes that point into the documents they came from.
#pragma once

#include <cmath>
#include <cstdint>
#include <deque>
#include <limits>
#include <map>
#include <memory>
#include <unordered_set>

#include <stepwell/base/schema.hpp>

#include "schema/formats.hpp"
#include "schema/pattern.hpp"

namespace stepwell::schema {

/// A set of `Json::Kind`s. Here `real` means a number with a fraction: `3.0` is an integer.
using Kinds = unsigned;
constexpr Kinds to_kind_mask(Json::Kind kind) { return 1U << static_cast<unsigned>(kind); }
constexpr Kinds any_kind = 0x7F;
constexpr Kinds any_number = to_kind_mask(Json::Kind::integer) | to_kind_mask(Json::Kind::real);

inline Kinds get_kind(const Json& value) {
  const bool whole = value.kind() == Json::Kind::real && std::trunc(value.as_number()) == value.as_number();
  return to_kind_mask(whole ? Json::Kind::integer : value.kind());
}

struct Node;
using Nodes = std::vector<const Node*>;

/// The values of an `enum` or a `const`.
class Choices {
 public:
  explicit Choices(std::span<const Json> values);

  std::span<const Json> values() const { return values_; }
  bool contains(const Json& value) const;

 private:
  std::span<const Json> values_;
  std::unordered_set<std::string> index_;  ///< canonical texts; only of a long list
};

/// Inclusive bounds on a count.
struct Range {
  static constexpr std::size_t unbounded = std::numeric_limits<std::size_t>::max();
  std::size_t min = 0;
  std::size_t max = unbounded;

  bool contains(std::size_t count) const { return count >= min && count <= max; }
};

struct Bound {
  std::string_view keyword;
  const Json* limit;
  bool upper;
  bool exclusive;
};

struct Property {
  std::string_view name;
  const Node* node;
  bool required = false;
};

struct StringRules {
  Range length;
  std::optional<Pattern> pattern;
  const Format* format = nullptr;
};

struct ArrayRules {
  Range size;
  Nodes prefix;
  const Node* rest = nullptr;
  const Node* contains = nullptr;
  Range matches{.min = 1};
  bool unique = false;
  const Node* unevaluated = nullptr;
};

struct ObjectRules {
  Range size;
  std::vector<Property> properties;
  std::vector<std::uint32_t> by_name;  ///< positions in `properties`, sorted
  std::size_t defaults = 0;            ///< how many properties are optional and have a default
  std::vector<std::pair<Pattern, const Node*>> patterns;
  const Node* additional = nullptr;
  const Node* names = nullptr;
  const Node* unevaluated = nullptr;
  std::span<const Json> required;
  std::vector<const Json::Member*> dependent_keys;
  std::vector<Property> dependent_schemas;

  const Property* find(std::string_view name) const;

  /// Visits each schema that applies to the member `key`, whose `find` gave `property`. False if there is none.
  template <class Visit>
  bool for_each_rule(std::string_view key, const Property* property, const Visit& visit) const {
    bool covered = property != nullptr;
    if (covered) visit(*property->node);
    for (const auto& [pattern, node] : patterns) {
      if (!pattern.matches_text(key)) continue;
      covered = true;
      visit(*node);
    }
    if (!covered && additional != nullptr) visit(*additional);
    return covered || additional != nullptr;
  }
};

/// The subschemas that apply to the same value as their parent.
struct Logic {
  const Node* ref = nullptr;
  const Node* dynamic_ref = nullptr;
  std::string dynamic_anchor;  ///< set if `dynamic_ref` may be overridden from further out
  Nodes all_of, any_of, one_of;
  const Node* negated = nullptr;
  const Node* condition = nullptr;
  const Node* then = nullptr;
  const Node* otherwise = nullptr;
};

/// A document, or a part of one that has an `$id`.
struct Resource {
  std::string uri;
  const Json* root;
  std::string pointer;  ///< of the root, for errors
  bool asserts = true;  ///< false if its metaschema leaves out the validation vocabulary
  std::map<std::string, Node*, std::less<>> anchors, dynamic_anchors;
};

struct Node {
  const Json* source;
  const Resource* resource;
  Kinds type = any_kind;
  Kinds possible_kinds = any_kind;  ///< no value of another kind passes, all keywords considered
  bool nullable = false;            ///< OpenAPI's keyword: null passes, whatever else is said
  bool referenced = false;
  const Json* default_value = nullptr;  ///< the `default`, be it here or behind `$ref` or `allOf`
  std::unique_ptr<Choices> choices;
  const Json* constant = nullptr;
  std::vector<Bound> bounds;
  const Json* multiple_of = nullptr;
  std::unique_ptr<StringRules> string;
  std::unique_ptr<ArrayRules> array;
  std::unique_ptr<ObjectRules> object;
  std::unique_ptr<Logic> logic;
};

/// A compiled schema. Its nodes point to each other, so it cannot be copied or moved.
struct Program {
  /// Throws `SchemaError`.
  Program(Json document, const SchemaOptions& options);
  Program(const Program&) = delete;
  Program& operator=(const Program&) = delete;

  const Node& root() const { return nodes.front(); }

  std::deque<Json> documents;
  std::deque<Resource> resources;
  std::deque<Node> nodes;
  bool dynamic = false;  ///< whether a result can depend on the dynamic scope
};

/// Returns the nodes that apply to the same value as `node`.
Nodes list_in_place_applicators(const Node& node);
/// The nodes that `node` applies to a value, or to its items, keys and members.
Nodes list_children(const Node& node);

/// Returns the first node that satisfies `predicate`, among `node` and those that its `$ref` and `allOf` apply.
const Node* find_part(const Node& node, const std::function<bool(const Node&)>& predicate);

}  // namespace stepwell::schema
