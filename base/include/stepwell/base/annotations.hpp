// The annotations of C++26 reflection, written as `[[=stepwell::minimum(1)]]`. Include <stepwell/reflection.hpp>.
#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <meta>
#include <string_view>
#include <type_traits>

#include <stepwell/base/signature.hpp>

namespace stepwell {
namespace reflect {

/// The declarations that an annotation can be on, as bits.
enum AnnotationTarget : std::uint8_t {
  on_member = 1,
  on_parameter = 2,
  on_type = 4,
  on_enumerator = 8,
  on_function = 16,
  on_field = on_member | on_parameter,
};

/// The JSON values that a constraint applies to.
enum class Domain : std::uint8_t { any, number, string, list };

/// The base of every annotation. Its members are public and its strings static, as an annotation must be structural.
struct Annotation {
  const char* name;
  unsigned targets;
  Domain domain = Domain::any;
};

/// Sets `keyword` in the schema of a member or a parameter.
template <class Value>
struct KeywordAnnotation : Annotation {
  const char* keyword;
  Value value;
};

struct RenameAnnotation : Annotation {
  const char* new_name;
};

struct SkipAnnotation : Annotation {
  consteval SkipAnnotation operator()() const { return *this; }
};

struct ToolAnnotation : Annotation {
  const char* description;
  Effect effect;
};

consteval Annotation make_annotation(std::string_view name, unsigned targets, Domain domain = Domain::any) {
  return {std::define_static_string(name), targets, domain};
}

template <class Value>
consteval KeywordAnnotation<Value> make_constraint(std::string_view name, Domain domain, std::string_view keyword,
                                                   Value value) {
  return {make_annotation(name, on_field, domain), std::define_static_string(keyword), value};
}

template <class T>
concept Number = std::is_arithmetic_v<T> && !std::same_as<T, bool> && !std::same_as<T, char>;

}  // namespace reflect

/// Marks a function as a tool, for `Tools::add_methods` and `Tools::add<^^name_space>`.
consteval reflect::ToolAnnotation tool(std::string_view description = "", Effect effect = Effect::once) {
  return {reflect::make_annotation("tool", reflect::on_function), std::define_static_string(description), effect};
}

/// Describes a member, a parameter, a struct or an enum to the model.
consteval reflect::KeywordAnnotation<const char*> description(std::string_view text) {
  return {reflect::make_annotation("description", reflect::on_field | reflect::on_type),
          std::define_static_string("description"), std::define_static_string(text)};
}

/// Gives a member, a parameter, an enumerator or a tool another name in JSON.
consteval reflect::RenameAnnotation rename(std::string_view name) {
  return {reflect::make_annotation("rename", reflect::on_field | reflect::on_enumerator | reflect::on_function),
          std::define_static_string(name)};
}

/// Omits a member or an enumerator from JSON. A skipped member keeps its initial value, and can have any type.
inline constexpr reflect::SkipAnnotation skip{
    reflect::make_annotation("skip", reflect::on_member | reflect::on_enumerator)};

/// The value of an absent parameter or member. Unlike a default argument, it appears in the schema.
template <class Value>
  requires std::is_arithmetic_v<Value> || std::is_enum_v<Value>
consteval auto default_value(Value value) {
  return reflect::make_constraint("default_value", reflect::Domain::any, "default", value);
}
consteval auto default_value(std::string_view text) {
  return reflect::make_constraint("default_value", reflect::Domain::string, "default", std::define_static_string(text));
}

consteval auto minimum(reflect::Number auto value) {
  return reflect::make_constraint("minimum", reflect::Domain::number, "minimum", value);
}
consteval auto maximum(reflect::Number auto value) {
  return reflect::make_constraint("maximum", reflect::Domain::number, "maximum", value);
}
consteval auto min_length(std::size_t character_count) {
  return reflect::make_constraint("min_length", reflect::Domain::string, "minLength", character_count);
}
consteval auto max_length(std::size_t character_count) {
  return reflect::make_constraint("max_length", reflect::Domain::string, "maxLength", character_count);
}
consteval auto pattern(std::string_view expression) {
  return reflect::make_constraint("pattern", reflect::Domain::string, "pattern", std::define_static_string(expression));
}
consteval auto min_items(std::size_t item_count) {
  return reflect::make_constraint("min_items", reflect::Domain::list, "minItems", item_count);
}
consteval auto max_items(std::size_t item_count) {
  return reflect::make_constraint("max_items", reflect::Domain::list, "maxItems", item_count);
}

}  // namespace stepwell
