// Converts the structs that are stored to and from JSON, by serialized names that are independent of identifiers.
#pragma once

#include <format>
#include <optional>
#include <ranges>
#include <string>

#include <stepwell/base/names.hpp>
#include <stepwell/base/time.hpp>

#include "common/json_object_builder.hpp"

namespace stepwell::engine {

/// Specialize it with `static void map(auto& fields, auto& value)`, which names each member once, for both directions:
///
///   fields("name", value.member)                 omitted if it has its default value
///   fields.required("name", value.member)        always written; a missing enumerator is an error
///   fields.flatten("name", value.member)         an optional struct whose members stand in this object if "name" does
///   fields.tagged("name", value.tag, Tag::a, m)  `m` is present if and only if the tag is `Tag::a`
template <class T>
struct Fields;

template <class T>
Json encode_value(const T& value);
template <class T>
void decode_value(const Json& json, T& value);

template <class T>
concept Optional = std::same_as<T, std::optional<typename T::value_type>>;

struct FieldEncoder {
  template <class T>
  void operator()(std::string_view name, const T& member) {
    if constexpr (Optional<T>) {
      if (member) required(name, *member);
    } else if constexpr (std::ranges::range<T>) {
      if (!member.empty()) required(name, member);
    } else if constexpr (std::equality_comparable<T>) {
      if (member != T()) required(name, member);
    } else {
      object.set_if_nonempty(name, encode_value(member));
    }
  }
  void required(std::string_view name, const auto& member) { object.set(name, encode_value(member)); }
  template <class T>
  void flatten(std::string_view /*name*/, const std::optional<T>& member) {
    if (member) Fields<T>::map(*this, *member);
  }
  template <class Tag>
  void tagged(std::string_view name, Tag tag, Tag expected, const auto& member) {
    if (tag == expected) required(name, member);
  }

  JsonObjectBuilder object;
};

struct FieldDecoder {
  void operator()(std::string_view name, auto& member) {
    if (const Json* found = object.find(name)) decode_value(*found, member);
  }
  template <class T>
  void required(std::string_view name, T& member) {
    std::is_enum_v<T> ? decode_value(object[name], member) : (*this)(name, member);
  }
  template <class T>
  void flatten(std::string_view name, std::optional<T>& member) {
    if (object.find(name) != nullptr) Fields<T>::map(*this, member.emplace());
  }
  template <class Tag>
  void tagged(std::string_view name, Tag& tag, Tag expected, auto&& member) {
    if (object.find(name) != nullptr) tag = expected;
    (*this)(name, member);
  }

  const Json& object;
};

template <class T>
Json encode_value(const T& value) {
  if constexpr (std::is_enum_v<T>) {
    return enum_to_string(value);
  } else if constexpr (std::same_as<T, Time>) {
    return value.time_since_epoch().count();
  } else if constexpr (std::same_as<T, Duration>) {
    return value.count();
  } else if constexpr (std::convertible_to<T, Json>) {
    return value;
  } else if constexpr (std::ranges::range<T>) {
    return Json::array({std::from_range, value | std::views::transform(encode_value<typename T::value_type>)});
  } else if constexpr (requires { T::from_json(Json()); }) {
    return value.to_json();
  } else {
    FieldEncoder encoder;
    Fields<T>::map(encoder, value);
    return encoder.object.build_object();
  }
}

template <class T>
void decode_value(const Json& json, T& value) {
  if constexpr (std::is_enum_v<T>) {
    const auto parsed = parse_enum<T>(json.string_or(""));
    if (!parsed) throw StoreError(std::format("the name {} is unknown", json.dump()));
    value = *parsed;
  } else if constexpr (std::same_as<T, Time> || std::same_as<T, Duration>) {
    value = T(Duration(json.as_int()));
  } else if constexpr (std::same_as<T, Json>) {
    value = json;
  } else if constexpr (std::same_as<T, std::string>) {
    value = json.as_string();
  } else if constexpr (std::same_as<T, bool>) {
    value = json.as_bool();
  } else if constexpr (std::integral<T>) {
    value = static_cast<T>(json.as_int());
  } else if constexpr (std::floating_point<T>) {
    value = json.as_number();
  } else if constexpr (Optional<T>) {
    decode_value(json, value.emplace());
  } else if constexpr (std::ranges::range<T>) {
    for (const Json& item : json.items()) {
      typename T::value_type element{};
      decode_value(item, element);
      value.insert(value.end(), std::move(element));
    }
  } else if constexpr (requires { T::from_json(json); }) {
    value = T::from_json(json);
  } else {
    FieldDecoder decoder{json};
    Fields<T>::map(decoder, value);
  }
}

/// Decodes what the store holds. Throws `StoreError` if `json` does not have the form of `T`.
template <class T>
T decode_stored(const Json& json) try {
  T value{};
  decode_value(json, value);
  return value;
} catch (const Error& error) {
  throw StoreError(std::format("the run's stored data is damaged: {}", error.what()));
}

}  // namespace stepwell::engine
