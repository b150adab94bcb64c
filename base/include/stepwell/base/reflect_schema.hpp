// The half of reflect.hpp that needs no templates. Not for direct use.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>
#include <typeinfo>
#include <vector>

#include <stepwell/base/json.hpp>
#include <stepwell/base/schema.hpp>

namespace stepwell::reflect {

class SchemaWriter;
using SchemaFunction = Json (*)(SchemaWriter&);

struct FieldMetadata {
  std::string_view name;
  SchemaFunction schema;  ///< if it is nullable, of the value that it may hold
  bool nullable = false;
  Json keywords;
  /// If the field is absent and `keywords` has no default, its C++ initializer or default argument applies.
  bool has_implicit_default = false;

  /// The member, else its default, else null. Returns a null pointer if the implicit default applies.
  const Json* find_value(const Json& object) const;
  void set_keyword(std::string_view keyword, Json value);
  /// Makes the member's initializer its default, unless the field's constraints reject its `value`. The schema shows
  /// `value` only if it `is_constant`.
  void apply_initializer(const Json& value, bool is_constant);
};

struct StructMetadata {
  const std::type_info* type;
  std::string description;
  std::vector<FieldMetadata> fields;
  Json dependent_required;  ///< the `dependentRequired` keyword, or null

  /// `name` must outlive the metadata.
  FieldMetadata& add_field(std::string_view name, FieldMetadata field);
  FieldMetadata& get_field(std::string_view name);
};

/// Writes one schema document, and keeps track of the structs in it that contain themselves.
class SchemaWriter {
 public:
  /// A `brief` schema is for models and users: it omits the limits of 64-bit integers and of `float`.
  enum class Ranges : std::uint8_t { brief, exact };

  static Json write(SchemaFunction schema, Ranges ranges);
  static Json write(const StructMetadata& metadata, Ranges ranges);

  Json make_integer_schema(std::int64_t lowest, std::uint64_t highest) const;
  Json make_float_schema() const;
  Json make_object_schema(const StructMetadata& metadata);

 private:
  struct Definition {
    const StructMetadata* metadata;
    std::string name;
    Json schema;
  };

  explicit SchemaWriter(Ranges ranges) : ranges_(ranges) {}

  Json attach_definitions(Json root) const;
  Json make_field_schema(const FieldMetadata& metadata);
  Json apply_constraints(Json schema, const Json& constraints) const;
  Definition* find_definition(const StructMetadata& metadata);
  Json make_reference(const StructMetadata& metadata);

  Ranges ranges_;
  std::vector<const StructMetadata*> enclosing_structs_;
  std::vector<Definition> definitions_;
};

Json make_type_schema(std::string_view name);
Json make_any_of(Json::Items branches);
Json make_tuple_schema(Json::Items elements);
/// `key_schema` describes an integer or a string. Returns the schema of that value as an object's key.
Json make_key_schema(const Json& key_schema);
/// Throws `wrong_type` unless `text` is valid UTF-8. The message starts with `subject`.
Json make_string(std::string_view text, std::string_view subject = "a string");
/// Throws `wrong_type` if `value` contains a NUL character, at which the system would truncate the path.
std::string read_path(const Json& value);
/// Sorts `items`, so that the output of an unordered container is deterministic.
Json make_sorted_array(Json::Items items);
void append_member(Json::Members& members, std::string_view key, Json value);
/// Sorts `members` by key, so that the output is deterministic. Throws `wrong_type` if a key is not valid UTF-8.
Json make_sorted_object(Json::Members members);
/// The double with the same shortest decimal form: 0.1 for 0.1f, not 0.10000000149011612.
double widen_float(float value);
std::size_t find_max_index(std::initializer_list<int> scores);
/// Throws `wrong_type` with the validation errors, unless `schema` accepts `value`.
void require_valid(const Schema& schema, const Json& value);
[[noreturn]] void throw_unnamed_enumerator(const std::type_info& type, std::int64_t value);
[[noreturn]] void throw_duplicate_item(std::size_t index);
[[noreturn]] void throw_duplicate_key();
/// Call in a catch handler. Rethrows the exception as `wrong_type`, with `key` or `index` prepended to its path.
[[noreturn]] void rethrow_with_path(std::string_view key);
[[noreturn]] void rethrow_with_path(std::size_t index);

}  // namespace stepwell::reflect
