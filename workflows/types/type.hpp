// Static types. A type over-approximates the values that are possible at run time.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <stepwell/base/json.hpp>
#include <stepwell/workflows/expression.hpp>

namespace stepwell::workflows {

/// Sets of the kinds that a value other than null can have.
struct Kind {
  enum : unsigned {
    none = 0,
    boolean = 1,
    integer = 2,
    real = 4,
    string = 8,
    list = 16,
    object = 32,
    number = integer | real,
    scalar = boolean | number | string,
    any = scalar | list | object,
  };
};

unsigned get_kind(const Json& value);

struct KindName {
  unsigned kind;
  std::string_view keyword, singular, plural;
};
/// `number` comes before `integer`, which it includes.
inline constexpr KindName kind_names[] = {{Kind::string, "string", "a string", "strings"},
                                          {Kind::number, "number", "a number", "numbers"},
                                          {Kind::integer, "integer", "an integer", "integers"},
                                          {Kind::boolean, "boolean", "a boolean", "booleans"},
                                          {Kind::list, "array", "a list", "lists"},
                                          {Kind::object, "object", "an object", "objects"}};

/// The names of `kinds`, in the given `form`.
std::vector<std::string_view> list_kind_names(unsigned kinds, std::string_view KindName::* form);

/// Types nested deeper than this are treated as `any`.
inline constexpr int max_type_depth = 32;

struct TypeNode;

/// A handle to a `TypeNode`, which is static or owned by a `TypeArena`.
class Type {
 public:
  /// Any value of `kinds`. The default is the unknown type, which is assignable to every type.
  Type(unsigned kinds = Kind::any);
  explicit Type(const TypeNode& type_node) : node_(&type_node) {}

  const TypeNode* operator->() const { return node_; }
  const TypeNode& get_node() const { return *node_; }
  unsigned get_kinds() const;
  bool may_be(unsigned kind) const { return (get_kinds() & kind) != 0; }
  bool is_any() const { return get_kinds() == Kind::any; }
  bool is_nullable() const { return is_nullable_; }
  /// Whether the value is known to be nullable, and so needs a guard.
  bool is_optional() const { return is_nullable_ && !is_any(); }
  Type or_null(bool nullable = true) const;
  Type without_null() const;
  /// Marks a member whose presence the checker cannot determine. It needs no guard.
  Type as_unproven() const;
  /// Adds the nullable and unproven flags of `other`.
  Type with_nullability_of(Type other) const;
  bool is_never_null() const { return !is_nullable_ && !is_unproven_; }

  /// The integer division whose truncated result the value may be, or be derived from; else null.
  const Expression::Node* get_quotient() const { return quotient_; }
  /// Keeps the quotient that the type already has, if any.
  Type with_quotient(const Expression::Node* quotient) const;

  Type get_item_type() const;
  /// The type of the member `name` when it is present; `any` if it is unknown.
  Type get_member_type(std::string_view name) const;

  /// For a message, such as "a list of strings or null".
  std::string describe() const;

 private:
  const TypeNode* node_;
  const Expression::Node* quotient_ = nullptr;
  bool is_nullable_ = false;
  bool is_unproven_ = false;
};

struct Field {
  enum class Presence : std::uint8_t {
    required,
    defaulted,
    optional,
    varies,  ///< depends on the branch of a union, which the checker does not track
  };
  Type type;
  Presence presence = Presence::required;

  /// The type of an expression that reads the field.
  Type get_read_type() const;
};

struct TypeNode {
  unsigned kinds = Kind::any;
  std::vector<Json> choices;  ///< of an enum, without null
  std::optional<Type> item;
  std::map<std::string, Field, std::less<>> fields;
  bool is_closed = false;               ///< an object has no other members
  std::optional<Type> additional_type;  ///< the type of its other members
  Json schema;                          ///< the subschema that it was made from, if any
  bool is_complete = true;              ///< false while a recursive schema is being read

  const Field* find_field(std::string_view name) const;
  bool has_choice(const Json& value) const;
  std::vector<std::string> list_choice_names() const;
};

/// Whether some value other than null could be of both types, going by their kinds and choices.
bool types_overlap(Type a, Type b);

/// Whether `schema` contains `$ref` or `$dynamicRef` at any depth.
bool has_reference(const Json& schema);

}  // namespace stepwell::workflows
