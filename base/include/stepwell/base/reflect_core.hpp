// Conversion of C++ types and annotation of their fields. Include reflect.hpp, which adds the supported types.
// `schema_of`, `to_json` and `from_json` are thread-safe.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include <stepwell/base/json.hpp>
#include <stepwell/base/reflect_schema.hpp>
#include <stepwell/base/schema.hpp>

namespace stepwell {

namespace reflect {

/// How one type is described, written and read. Specialize it to support a type, with these static functions:
///
///     Json schema(SchemaWriter&);
///     Json write(const T&);        // omit it for a type that is only read
///     T read(const Json&);         // omit it for a type that is only written
///
/// `read` is given only values that `schema` accepts, and may throw any `std::exception` to reject one.
/// A container declares `using Elements = TypeList<...>`, so that an unsupported element is reported once. A codec may
/// declare its `static constexpr Json::Kind kind`, so that a constraint for another kind is a compile error.
template <class T>
struct Codec;

template <class T>
using CodecOf = Codec<std::remove_cv_t<T>>;

template <class... Ts>
struct TypeList {};

template <template <class...> class List, class... Descriptors, class Visit>
void for_each(List<Descriptors...> /*list*/, [[maybe_unused]] const Visit& visit) {
  (visit(Descriptors()), ...);
}

/// A function of a codec.
enum class Operation : std::uint8_t { schema, write, read };

/// The reason that a type is unsupported: the codec of `T`, which is that type or an element of it, lacks `Missing`.
template <class T, Operation Missing>
struct Unsupported {};

template <Operation Required, class... Ts>
consteval auto find_missing_operation(TypeList<Ts...> types);

template <Operation Required, class T, class... Rest>
consteval auto find_missing_operation_in() {
  if constexpr (!(Required == Operation::schema  ? requires(SchemaWriter& writer) { CodecOf<T>::schema(writer); }
                  : Required == Operation::write ? requires(const T& value) { CodecOf<T>::write(value); }
                                                 : requires(const Json& value) { CodecOf<T>::read(value); })) {
    return Unsupported<std::remove_cv_t<T>, Required>();
  } else if constexpr (requires { typename CodecOf<T>::Elements; }) {
    return []<class... Elements>(TypeList<Elements...>) {
      return find_missing_operation<Required>(TypeList<Elements..., Rest...>());
    }(typename CodecOf<T>::Elements());
  } else {
    return find_missing_operation<Required>(TypeList<Rest...>());
  }
}

template <Operation Required, class... Ts>
consteval auto find_missing_operation(TypeList<Ts...> /*types*/) {
  if constexpr (sizeof...(Ts) == 0) {
    return nullptr;
  } else {
    return find_missing_operation_in<Required, Ts...>();
  }
}

template <class T, Operation Required>
using MissingOperation = decltype(find_missing_operation<Required>(TypeList<T>()));

/// An `Unsupported`, or `std::nullptr_t` if `T` supports `Required`. A struct checks its own members when it is used.
template <class T, Operation Required>
using FindUnsupported = std::conditional_t<std::is_null_pointer_v<MissingOperation<T, Operation::schema>>,
                                           MissingOperation<T, Required>, MissingOperation<T, Operation::schema>>;

template <class T, Operation Required>
constexpr bool is_supported = std::is_null_pointer_v<FindUnsupported<T, Required>>;

/// False. The compiler prints its arguments, which name the unsupported type and the place where it is used.
template <class T, class Usage>
constexpr bool has_codec = false;

/// Fails compilation, once for each `Usage`. A front end overloads it for its own usages, with a better message.
template <class Usage, class T, Operation Missing>
void report_unsupported(Usage /*usage*/, Unsupported<T, Missing> /*reason*/) {
  if constexpr (Missing == Operation::schema) {
    static_assert(has_codec<T, Usage>,
                  "Stepwell has no JSON form for this type. Include <stepwell/reflection.hpp>, use "
                  "BOOST_DESCRIBE_STRUCT or BOOST_DESCRIBE_ENUM, or specialize stepwell::reflect::Codec.");
  } else if constexpr (Missing == Operation::read) {
    static_assert(has_codec<T, Usage>,
                  "Stepwell cannot read this type. Use one that owns its data and has a default constructor, or give "
                  "its codec a read function.");
  } else {
    static_assert(has_codec<T, Usage>, "Stepwell cannot write this type. Give its codec a write function.");
  }
}

/// The usage of a `T` that is passed to `schema_of`, `to_json` or `from_json`.
template <class T>
struct Value {};

/// Returns the schema that accepts only values that `T` can represent.
template <class T>
const Schema& get_exact_schema() {
  static const Schema schema(SchemaWriter::write(CodecOf<T>::schema, SchemaWriter::Ranges::exact));
  return schema;
}

}  // namespace reflect

/// A self-contained JSON Schema of `T`. Structs are closed objects, inlined unless they are recursive.
template <class T>
Json schema_of() {
  using Type = std::decay_t<T>;
  if constexpr (reflect::is_supported<Type, reflect::Operation::schema>) {
    return reflect::SchemaWriter::write(reflect::Codec<Type>::schema, reflect::SchemaWriter::Ranges::brief);
  } else {
    report_unsupported(reflect::Value<Type>(), reflect::FindUnsupported<Type, reflect::Operation::schema>());
    std::unreachable();
  }
}

/// Throws `wrong_type` on NaN, infinity, an enum value that has no name, an invalid date, and text that is not UTF-8.
template <class T>
Json to_json(const T& value) {
  using Type = std::decay_t<const T>;
  if constexpr (reflect::is_supported<Type, reflect::Operation::write>) {
    return reflect::Codec<Type>::write(value);
  } else {
    report_unsupported(reflect::Value<Type>(), reflect::FindUnsupported<Type, reflect::Operation::write>());
    std::unreachable();
  }
}

/// Throws `wrong_type`, with the path of each error, unless `value` matches `T` and its fields' constraints.
template <class T>
T from_json(const Json& value) {
  if constexpr (reflect::is_supported<T, reflect::Operation::read>) {
    reflect::require_valid(reflect::get_exact_schema<T>(), value);
    return reflect::CodecOf<T>::read(value);
  } else {
    report_unsupported(reflect::Value<T>(), reflect::FindUnsupported<T, reflect::Operation::read>());
    std::unreachable();
  }
}

/// Adds keywords to the schema of one member, of type `M`. Constraints on an optional apply to its value.
template <class M>
class Field {
 public:
  explicit Field(reflect::FieldMetadata& metadata) : metadata_(metadata) {}

  Field& description(std::string_view text) { return keyword("description", text); }
  /// The member may be absent, and then has this value.
  Field& default_value(const M& value) { return keyword("default", to_json(value)); }

  Field& minimum(Json number) { return keyword("minimum", std::move(number)); }
  Field& maximum(Json number) { return keyword("maximum", std::move(number)); }
  Field& exclusive_minimum(Json number) { return keyword("exclusiveMinimum", std::move(number)); }
  Field& exclusive_maximum(Json number) { return keyword("exclusiveMaximum", std::move(number)); }
  Field& multiple_of(Json number) { return keyword("multipleOf", std::move(number)); }

  Field& min_length(std::size_t characters) { return keyword("minLength", characters); }
  Field& max_length(std::size_t characters) { return keyword("maxLength", characters); }
  Field& pattern(std::string_view expression) { return keyword("pattern", expression); }
  Field& format(std::string_view name) { return keyword("format", name); }

  Field& min_items(std::size_t count) { return keyword("minItems", count); }
  Field& max_items(std::size_t count) { return keyword("maxItems", count); }
  Field& unique_items() { return keyword("uniqueItems", true); }

  /// The only value allowed, such as the tag that tells a variant's alternatives apart.
  Field& constant(const M& value) { return keyword("const", to_json(value)); }
  Field& one_of(std::initializer_list<M> values) { return keyword("enum", to_json(std::vector<M>(values))); }

  /// Sets any other keyword `name` to `value`, verbatim.
  Field& keyword(std::string_view name, Json value) {
    metadata_.set_keyword(name, std::move(value));
    return *this;
  }

 private:
  reflect::FieldMetadata& metadata_;
};

}  // namespace stepwell
