// The codecs of structs and enums. Two front ends list their members: Boost.Describe, here, and C++26 reflection, in
// reflect_native.hpp. Include reflect.hpp instead of this file.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>
#include <type_traits>
#include <typeinfo>

#include <boost/describe/bases.hpp>
#include <boost/describe/class.hpp>
#include <boost/describe/enum.hpp>
#include <boost/describe/enumerators.hpp>
#include <boost/describe/members.hpp>

#include <stepwell/base/reflect_core.hpp>

namespace stepwell {

/// Whether `T` has a `BOOST_DESCRIBE_STRUCT` or a `BOOST_DESCRIBE_CLASS`.
template <class T>
constexpr bool is_described_struct = boost::describe::has_describe_members<std::remove_cvref_t<T>>::value;

namespace reflect {

template <class T>
concept DescribedStructType = is_described_struct<T>;
template <class T>
concept DescribedEnumType = boost::describe::has_describe_enumerators<T>::value;

template <class T>
using DescribedMembers =
    boost::describe::describe_members<T, boost::describe::mod_any_access | boost::describe::mod_inherited>;

template <class T>
struct DescribedStruct {
  using Members = DescribedMembers<T>;
  using Bases = boost::describe::describe_bases<T, boost::describe::mod_any_access>;
  static constexpr std::string_view description{};
};

/// What a front end knows of the struct `T`. It is empty if no front end supports `T`.
/// - `Members`: a list of descriptors with a `name` and a `pointer`, inherited members first. A descriptor may also
///   have `annotate(FieldMetadata&)` and `has_initializer`.
/// - `Bases`: a list of descriptors with the `type` of a direct base.
/// - `description`.
template <class T>
struct StructTraits {};
template <class T>
  requires DescribedStructType<T>
struct StructTraits<T> : DescribedStruct<T> {};

template <class T>
struct Enumerator {
  const char* name;
  T value;
};

template <class T>
struct DescribedEnum {
  static constexpr auto enumerators = []<template <class...> class List, class... Descriptors>(List<Descriptors...>) {
    return std::array<Enumerator<T>, sizeof...(Descriptors)>{{{Descriptors::name, Descriptors::value}...}};
  }(boost::describe::describe_enumerators<T>());
  static constexpr std::string_view description{};
};

/// What a front end knows of the enum `T`: its `enumerators` and `description`. It is empty if none supports `T`.
template <class T>
struct EnumTraits {};
template <class T>
  requires DescribedEnumType<T>
struct EnumTraits<T> : DescribedEnum<T> {};

template <class Owner, class M>
M member_type(M Owner::*);
template <class Descriptor>
using MemberType = std::remove_cv_t<decltype(member_type(Descriptor::pointer))>;

}  // namespace reflect

/// What a `void describe_fields(stepwell::Fields<T>&)`, declared beside `T`, is given to annotate it.
template <class T>
class Fields {
 public:
  explicit Fields(reflect::StructMetadata& metadata) : metadata_(metadata) {}

  void description(std::string_view text) { metadata_.description = text; }

  /// Throws `invalid_schema` if the member is not among the described ones.
  template <class M, class Owner>
  Field<M> operator()(M Owner::* member) {
    std::string_view name;
    reflect::for_each(typename reflect::StructTraits<T>::Members(), [&](auto described) {
      if constexpr (std::is_same_v<decltype(described.pointer), M Owner::* const>) {
        if (described.pointer == member) name = described.name;
      }
    });
    return Field<M>(metadata_.get_field(name));
  }

 private:
  reflect::StructMetadata& metadata_;
};

namespace reflect {

template <class T>
struct EnumCodec {
  static constexpr Json::Kind kind = Json::Kind::string;

  static Json schema(SchemaWriter& /*writer*/) {
    Json::Items names;
    for (const Enumerator<T>& enumerator : EnumTraits<T>::enumerators) names.emplace_back(enumerator.name);
    const Json schema = make_type_schema("string").with("enum", Json::array(std::move(names)));
    return EnumTraits<T>::description.empty() ? schema : schema.with("description", EnumTraits<T>::description);
  }
  static Json write(T value) {
    for (const Enumerator<T>& enumerator : EnumTraits<T>::enumerators) {
      if (enumerator.value == value) return enumerator.name;
    }
    throw_unnamed_enumerator(typeid(T), static_cast<std::int64_t>(value));
  }
  static T read(const Json& name) {
    for (const Enumerator<T>& enumerator : EnumTraits<T>::enumerators) {
      if (name.as_string() == enumerator.name) return enumerator.value;
    }
    return T{};
  }
};

/// Returns the metadata of a member or parameter of type `T`, without its name or annotations.
template <class T>
FieldMetadata make_field_metadata() {
  if constexpr (requires { typename Codec<T>::NonNull; }) {
    return {.schema = CodecOf<typename Codec<T>::NonNull>::schema, .nullable = true};
  } else {
    return {.schema = Codec<T>::schema};
  }
}

/// The usage of a type as the data member `Pointer`.
template <auto Pointer>
struct Member {};

/// Whether `T` is or contains a date or a time point, so that its initializer may read a clock. Its value must stay out
/// of the schema, which stored runs compare. `Visited` holds the enclosing structs, as `T` may be recursive.
template <class T, class... Visited>
consteval bool contains_clock_value() {
  if constexpr ((std::is_same_v<T, Visited> || ...)) {
    return false;
  } else if constexpr (requires { typename CodecOf<T>::Elements; }) {
    return []<class... Elements>(TypeList<Elements...>) {
      return (contains_clock_value<std::remove_cv_t<Elements>, Visited...>() || ...);
    }(typename CodecOf<T>::Elements());
  } else if constexpr (requires { CodecOf<T>::get_metadata(); }) {
    return []<template <class...> class List, class... Descriptors>(List<Descriptors...>) {
      return (contains_clock_value<MemberType<Descriptors>, T, Visited...>() || ...);
    }(typename StructTraits<T>::Members());
  } else {
    return requires { requires CodecOf<T>::is_clock_value; };
  }
}

template <class T>
struct StructCodec {
  static constexpr Json::Kind kind = Json::Kind::object;

  static const StructMetadata& get_metadata() {
    static const StructMetadata metadata = collect_metadata(Members());
    return metadata;
  }

  static Json schema(SchemaWriter& writer) { return writer.make_object_schema(get_metadata()); }
  static Json write(const T& value) { return write_members(value, Members()); }
  static T read(const Json& object)
    requires std::is_default_constructible_v<T>
  {
    return read_members(object, Members());
  }

 private:
  using Members = typename StructTraits<T>::Members;

  template <class Descriptor, Operation Required>
  static void report_member() {
    using Reason = FindUnsupported<MemberType<Descriptor>, Required>;
    if constexpr (requires { typename Descriptor::Usage; }) {
      report_unsupported(typename Descriptor::Usage(), Reason());
    } else {
      report_unsupported(Member<Descriptor::pointer>(), Reason());
    }
  }

  template <template <class...> class List, class... Descriptors>
  static Json write_members([[maybe_unused]] const T& value, List<Descriptors...> /*members*/) {
    Json::Members members;
    members.reserve(sizeof...(Descriptors));
    (write_member<Descriptors>(value, members), ...);
    return Json::object(std::move(members));
  }

  template <class Descriptor>
  static void write_member(const T& value, Json::Members& members) {
    if constexpr (is_supported<MemberType<Descriptor>, Operation::write>) {
      append_member(members, Descriptor::name, Codec<MemberType<Descriptor>>::write(value.*Descriptor::pointer));
    } else {
      report_member<Descriptor, Operation::write>();
    }
  }

  template <template <class...> class List, class... Descriptors>
  static T read_members([[maybe_unused]] const Json& object, List<Descriptors...> /*members*/) {
    T value = T();
    const FieldMetadata* field = get_metadata().fields.data();
    try {
      ((read_member<Descriptors>(value, field->find_value(object)), ++field), ...);
    } catch (...) {
      rethrow_with_path(field->name);
    }
    return value;
  }

  /// Leaves the member as it was initialized if `json` is a null pointer.
  template <class Descriptor>
  static void read_member(T& value, const Json* json) {
    if constexpr (!is_supported<MemberType<Descriptor>, Operation::read>) {
      report_member<Descriptor, Operation::read>();
    } else if constexpr (std::is_const_v<std::remove_reference_t<decltype(value.*Descriptor::pointer)>>) {
      static_assert(has_codec<const MemberType<Descriptor>, Member<Descriptor::pointer>>,
                    "Stepwell cannot read into a const member. Remove the const.");
    } else {
      if (json != nullptr) value.*Descriptor::pointer = Codec<MemberType<Descriptor>>::read(*json);
    }
  }

  template <class Descriptor>
  static constexpr bool has_initializer = requires { requires Descriptor::has_initializer; };

  template <template <class...> class List, class... Descriptors>
  static StructMetadata collect_metadata(List<Descriptors...> /*members*/) {
    StructMetadata metadata{.type = &typeid(T)};
    (add_field<Descriptors>(metadata), ...);
    annotate<T>(metadata);
    if constexpr ((has_initializer<Descriptors> || ...) && std::is_default_constructible_v<T>) {
      const T first = T();
      const T second = T();
      FieldMetadata* field = metadata.fields.data();
      (apply_initializer<Descriptors>(*field++, first, second), ...);
    }
    return metadata;
  }

  template <class Descriptor>
  static void add_field(StructMetadata& metadata) {
    if constexpr (is_supported<MemberType<Descriptor>, Operation::schema>) {
      FieldMetadata& field = metadata.add_field(Descriptor::name, make_field_metadata<MemberType<Descriptor>>());
      if constexpr (requires { Descriptor::annotate(field); }) Descriptor::annotate(field);
    } else {
      report_member<Descriptor, Operation::schema>();
    }
  }

  template <class Descriptor>
  static void apply_initializer(FieldMetadata& field, const T& first, const T& second) {
    using Type = MemberType<Descriptor>;
    if constexpr (has_initializer<Descriptor> && is_supported<Type, Operation::write>) {
      try {
        const Json value = Codec<Type>::write(first.*Descriptor::pointer);
        field.apply_initializer(
            value, !contains_clock_value<Type>() && value == Codec<Type>::write(second.*Descriptor::pointer));
      } catch (const Error&) {
        // Ignored: a placeholder that has no JSON form, such as NaN or a zeroed date, leaves the member required.
      }
    } else if constexpr (has_initializer<Descriptor>) {
      field.has_implicit_default = true;
    }
  }

  /// Annotates the bases first, so that a derived struct can override them.
  template <class Part>
  static void annotate(StructMetadata& metadata) {
    // A described struct lists no members of a base that is not described.
    if constexpr (is_described_struct<Part> ||
                  (!is_described_struct<T> && requires { StructTraits<Part>::description; })) {
      reflect::for_each(typename StructTraits<Part>::Bases(),
                        [&](auto base) { annotate<typename decltype(base)::type>(metadata); });
      metadata.description = StructTraits<Part>::description;
      if constexpr (Fields<Part> fields(metadata); requires { describe_fields(fields); }) describe_fields(fields);
    }
  }
};

}  // namespace reflect
}  // namespace stepwell
