// Reads and checks the annotations of a declaration. Not for direct use.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include <stepwell/base/annotations.hpp>
#include <stepwell/base/reflect.hpp>

namespace stepwell::reflect {

namespace meta = std::meta;

/// Returns the specialization of the template `primary` for one `argument`.
consteval meta::info instantiate(meta::info primary, meta::info argument) {
  return meta::substitute(primary, {argument});
}

/// Returns the annotations of `entity` that are Stepwell's.
consteval std::vector<meta::info> list_annotations(meta::info entity) {
  std::vector<meta::info> annotations;
  for (const meta::info annotation : meta::annotations_of(entity)) {
    if (meta::is_base_of_type(^^Annotation, meta::type_of(annotation))) annotations.push_back(annotation);
  }
  return annotations;
}

template <meta::info Value>
constexpr Annotation annotation_base = [:Value:];

consteval Annotation get_annotation_base(meta::info annotation) {
  return meta::extract<Annotation>(
      instantiate(^^annotation_base, meta::reflect_constant(meta::constant_of(annotation))));
}

template <class T>
consteval std::optional<T> find_annotation(meta::info entity) {
  const std::vector<meta::info> annotations = meta::annotations_of_with_type(entity, ^^T);
  return annotations.empty() ? std::nullopt : std::optional(meta::extract<T>(annotations.back()));
}

consteval bool is_skipped(meta::info entity) {
  return !meta::annotations_of_with_type(entity, ^^SkipAnnotation).empty();
}

consteval bool has_json_name(meta::info entity) {
  return meta::has_identifier(entity) || !meta::annotations_of_with_type(entity, ^^RenameAnnotation).empty();
}

consteval std::string_view get_json_name(meta::info entity) {
  const std::optional<RenameAnnotation> annotation = find_annotation<RenameAnnotation>(entity);
  return annotation ? annotation->new_name : meta::identifier_of(entity);
}

/// Returns the description of `type`, on which no other annotation with text is allowed.
consteval std::string_view get_description(meta::info type) {
  const auto annotation = find_annotation<KeywordAnnotation<const char*>>(type);
  return annotation ? annotation->value : "";
}

consteval bool is_standard_type(meta::info type) {
  for (meta::info scope = type; meta::has_parent(scope); scope = meta::parent_of(scope)) {
    if (scope == ^^std) return true;
  }
  return false;
}

/// Returns the name of `entity`, in quotes. It is unqualified, unless it is of a standard type or a specialization.
consteval std::string quote_name(meta::info entity) {
  const bool is_simple = meta::has_identifier(entity) &&
                         !(meta::is_type(entity) && (meta::has_template_arguments(entity) || is_standard_type(entity)));
  return "'" + std::string(is_simple ? meta::identifier_of(entity) : meta::display_string_of(entity)) + "'";
}

/// Names a declaration in a diagnostic: `member 'id' of 'Order'`.
consteval std::string describe_entity(meta::info entity) {
  if (meta::is_type(entity)) return "type " + quote_name(entity);
  if (meta::is_function(entity)) return "function " + quote_name(entity);
  const std::string kind = meta::is_function_parameter(entity) ? "parameter "
                           : meta::is_enumerator(entity)       ? "enumerator "
                                                               : "member ";
  return kind + quote_name(entity) + " of " + quote_name(meta::parent_of(entity));
}

/// The text of a failed check, or an empty one. It can be the message of a `static_assert`.
using Diagnostic = std::string_view;

consteval Diagnostic make_diagnostic(const std::string& text) { return std::define_static_string("Stepwell: " + text); }

consteval Domain get_domain(Json::Kind kind) {
  if (kind == Json::Kind::integer || kind == Json::Kind::real) return Domain::number;
  if (kind == Json::Kind::string) return Domain::string;
  return kind == Json::Kind::array ? Domain::list : Domain::any;
}

/// Returns whether values of `T` can be in `domain`. A codec that declares no `kind` allows every constraint.
template <class T>
consteval bool is_in_domain(Domain domain) {
  if constexpr (requires { typename CodecOf<T>::NonNull; }) {
    return is_in_domain<typename CodecOf<T>::NonNull>(domain);
  } else if constexpr (requires { CodecOf<T>::kind; }) {
    return domain == Domain::any || domain == get_domain(CodecOf<T>::kind);
  } else {
    return true;
  }
}

consteval std::string list_targets(unsigned targets) {
  constexpr std::string_view names[] = {"a data member", "a parameter", "a type", "an enumerator", "a function"};
  std::string text;
  for (const std::string_view name : names) {
    if ((targets & 1) != 0) text += std::string(text.empty() ? "" : targets == 1 ? " or " : ", ") + std::string(name);
    targets >>= 1;
  }
  return text;
}

/// Checks that each annotation of `entity` is allowed on a `target`, and applies to the values of `T`.
template <class T = void>
consteval Diagnostic check_annotations(meta::info entity, AnnotationTarget target) {
  for (const meta::info each : list_annotations(entity)) {
    const Annotation annotation = get_annotation_base(each);
    const auto describe_use = [&] consteval {
      return "the annotation '" + std::string(annotation.name) + "' on " + describe_entity(entity);
    };
    if ((annotation.targets & target) == 0) {
      return make_diagnostic(describe_use() + " belongs on " + list_targets(annotation.targets));
    }
    if (!is_in_domain<T>(annotation.domain)) {
      if (annotation.domain == Domain::number) return make_diagnostic(describe_use() + " needs a number");
      if (annotation.domain == Domain::list) return make_diagnostic(describe_use() + " needs a list");
      const char* hint = is_in_domain<T>(Domain::list) ? "; a list takes min_items and max_items" : "";
      return make_diagnostic(describe_use() + " needs a string" + hint);
    }
  }
  return {};
}

/// Checks that no two of `entities` have the same name in JSON.
consteval Diagnostic check_unique_names(const std::vector<meta::info>& entities) {
  // Interned strings are equal if their addresses are, which is much faster to evaluate than a comparison of text.
  std::vector<meta::info> names;
  for (const meta::info entity : entities) names.push_back(meta::reflect_constant_string(get_json_name(entity)));
  const meta::info* const first = names.data();
  const std::size_t count = names.size();
  for (std::size_t index = 0; index != count; ++index) {
    for (std::size_t earlier = 0; earlier != index; ++earlier) {
      if (first[earlier] != first[index]) continue;
      return make_diagnostic(describe_entity(entities[index]) + " repeats the name '" +
                             std::string(get_json_name(entities[index])) + "'; give one of them stepwell::rename");
    }
  }
  return {};
}

template <class T>
struct NonNullOf : std::type_identity<T> {};
template <class T>
  requires requires { typename CodecOf<T>::NonNull; }
struct NonNullOf<T> : std::type_identity<typename CodecOf<T>::NonNull> {};

/// Adds the keyword of the annotation `Value`, if it has one, to `field`, which describes `Entity` of type `T`.
template <class T, meta::info Entity, auto Value>
void apply_annotation([[maybe_unused]] FieldMetadata& field) {
  if constexpr (requires { Value.keyword; }) {
    using Argument = decltype(Value.value);
    using Type = typename NonNullOf<T>::type;
    if constexpr (std::string_view(Value.keyword) != "default") {
      field.set_keyword(Value.keyword, Codec<Argument>::write(Value.value));
    } else if constexpr (std::is_pointer_v<Argument>) {
      // The text can stand for a date or an enumerator, so it is validated by reading it.
      if constexpr (is_supported<Type, Operation::read>) from_json<Type>(Value.value);
      field.set_keyword(Value.keyword, make_string(Value.value));
    } else if constexpr (requires { Type{Value.value}; } &&
                         std::is_same_v<Type, bool> == std::is_same_v<Argument, bool> &&
                         std::is_enum_v<Type> == std::is_enum_v<Argument>) {
      field.set_keyword(Value.keyword, CodecOf<Type>::write(Type{Value.value}));
    } else {
      static_assert(false,
                    make_diagnostic("the default_value of " + describe_entity(Entity) + " does not fit its type"));
    }
  }
}

template <class T, meta::info Entity, auto... Values>
void apply_annotations([[maybe_unused]] FieldMetadata& field) {
  (apply_annotation<T, Entity, Values>(field), ...);
}

/// Adds the keywords of the member or parameter `Entity`, of type `T`, to `field`.
template <class T, meta::info Entity>
void annotate_field([[maybe_unused]] FieldMetadata& field) {
  constexpr Diagnostic error =
      check_annotations<T>(Entity, meta::is_function_parameter(Entity) ? on_parameter : on_member);
  static_assert(error.empty(), error);
  if constexpr (error.empty()) {
    constexpr meta::info apply = [] consteval {
      std::vector<meta::info> arguments{^^T, meta::reflect_constant(Entity)};
      for (const meta::info annotation : list_annotations(Entity)) arguments.push_back(meta::constant_of(annotation));
      return meta::substitute(^^apply_annotations, arguments);
    }();
    [:apply:](field);
  }
}

}  // namespace stepwell::reflect
