// C++ types as JSON and as JSON Schema. docs/schemas.md lists the types and shows how to annotate fields.
#pragma once

#include <array>
#include <limits>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <tuple>
#include <unordered_map>
#include <variant>

#include <stepwell/base/reflect_core.hpp>
#include <stepwell/base/reflect_struct.hpp>
#include <stepwell/base/reflect_time.hpp>

namespace stepwell::reflect {

template <>
struct Codec<Json> {
  static Json schema(SchemaWriter& /*writer*/) { return Json::object(); }
  static Json write(const Json& value) { return require_exact_text(value, "wrong_type", "a JSON value"); }
  static Json read(const Json& value) { return value; }
};

template <>
struct Codec<std::monostate> {
  static Json schema(SchemaWriter& /*writer*/) { return make_type_schema("null"); }
  static Json write(std::monostate /*value*/) { return nullptr; }
  static std::monostate read(const Json& /*value*/) { return {}; }
};

template <>
struct Codec<bool> {
  static constexpr Json::Kind kind = Json::Kind::boolean;
  static Json schema(SchemaWriter& /*writer*/) { return make_type_schema("boolean"); }
  static Json write(bool value) { return value; }
  static bool read(const Json& value) { return value.as_bool(); }
};

template <class T, class... Others>
constexpr bool is_one_of = (std::is_same_v<T, Others> || ...);

template <class T>
  requires is_one_of<T, signed char, short, int, long, long long, unsigned char, unsigned short, unsigned,
                     unsigned long, unsigned long long>
struct Codec<T> {
  static constexpr Json::Kind kind = Json::Kind::integer;
  static Json schema(SchemaWriter& writer) {
    return writer.make_integer_schema(std::numeric_limits<T>::min(), std::numeric_limits<T>::max());
  }
  static Json write(T value) { return value; }
  static T read(const Json& value) {
    return std::is_signed_v<T> ? static_cast<T>(value.as_int()) : static_cast<T>(value.to_uint().value());
  }
};

template <std::floating_point T>
struct Codec<T> {
  static constexpr Json::Kind kind = Json::Kind::real;
  static constexpr bool single = std::is_same_v<T, float>;
  static Json schema(SchemaWriter& writer) { return single ? writer.make_float_schema() : make_type_schema("number"); }
  static Json write(T value) { return single ? widen_float(static_cast<float>(value)) : static_cast<double>(value); }
  static T read(const Json& value) { return static_cast<T>(value.as_number()); }
};

template <class T>
  requires is_one_of<T, std::string, std::string_view, const char*, char*>
struct Codec<T> {
  static constexpr Json::Kind kind = Json::Kind::string;
  static Json schema(SchemaWriter& /*writer*/) { return make_type_schema("string"); }
  static Json write(const T& value) {
    if constexpr (std::is_pointer_v<T>) {
      if (value == nullptr) throw Error("wrong_type", "a null pointer is not a string");
    }
    return make_string(value);
  }
  static T read(const Json& value)
    requires std::is_same_v<T, std::string>
  {
    return T(value.as_string());
  }
};

/// Matches `std::filesystem::path` by its interface, so that this header need not include `<filesystem>`.
template <class T>
concept Path = requires(const T& path) {
  T::preferred_separator;
  { path.native() } -> std::same_as<const std::string&>;
};

template <class T>
struct PathCodec {
  static constexpr Json::Kind kind = Json::Kind::string;
  static Json schema(SchemaWriter& /*writer*/) { return make_type_schema("string"); }
  static Json write(const T& path) { return make_string(path.native(), "a path"); }
  static T read(const Json& value) { return T(read_path(value)); }
};

/// For the types that hold one `T` or nothing.
template <class Holder, class T>
struct NullableCodec {
  using Elements = TypeList<T>;
  using NonNull = T;
  static Json schema(SchemaWriter& writer) {
    return make_any_of({CodecOf<T>::schema(writer), make_type_schema("null")});
  }
  static Json write(const Holder& holder) { return holder ? CodecOf<T>::write(*holder) : Json(); }
  static Holder read(const Json& value) {
    if (value.is_null()) return Holder();
    if constexpr (std::is_same_v<Holder, std::optional<T>>) {
      return Holder(std::in_place, CodecOf<T>::read(value));
    } else {
      return std::make_unique<T>(CodecOf<T>::read(value));
    }
  }
};

template <class T>
struct Codec<std::optional<T>> : NullableCodec<std::optional<T>, T> {};
template <class T>
struct Codec<std::unique_ptr<T>> : NullableCodec<std::unique_ptr<T>, T> {};
template <class T>
struct Codec<std::shared_ptr<T>> : NullableCodec<std::shared_ptr<T>, T> {};

template <class T>
std::remove_cv_t<T> read_item(const Json& array, std::size_t index) {
  try {
    return CodecOf<T>::read(array.items()[index]);
  } catch (...) {
    rethrow_with_path(index);
  }
}

template <class List>
struct ListCodec {
  using Item = typename List::value_type;
  using Elements = TypeList<Item>;
  static constexpr Json::Kind kind = Json::Kind::array;

  static Json schema(SchemaWriter& writer) {
    return make_type_schema("array").with("items", CodecOf<Item>::schema(writer));
  }
  static Json write(const List& list) { return Json::array(write_items(list)); }

 protected:
  static Json::Items write_items(const List& list) {
    Json::Items items;
    items.reserve(list.size());
    for (const auto& item : list) items.push_back(CodecOf<Item>::write(item));
    return items;
  }
};

template <class T>
concept Container = requires(const T& container) {
  typename T::value_type;
  container.begin();
  container.size();
} && !std::is_same_v<typename T::value_type, T>;

template <class T>
concept Sequence = Container<T> && !requires { typename T::traits_type; } &&
                   requires(T& list, typename T::value_type item) { list.push_back(std::move(item)); };

template <class List>
struct SequenceCodec : ListCodec<List> {
  static List read(const Json& value) {
    List list;
    if constexpr (requires { list.reserve(0); }) list.reserve(value.size());
    for (std::size_t index = 0; index != value.size(); ++index) {
      list.push_back(read_item<typename List::value_type>(value, index));
    }
    return list;
  }
};

template <class T, std::size_t Size>
struct Codec<std::array<T, Size>> : ListCodec<std::array<T, Size>> {
  static Json schema(SchemaWriter& writer) {
    return ListCodec<std::array<T, Size>>::schema(writer).with("minItems", Size).with("maxItems", Size);
  }
  static std::array<T, Size> read(const Json& value) {
    std::array<T, Size> list{};
    for (std::size_t index = 0; index != Size; ++index) list[index] = read_item<T>(value, index);
    return list;
  }
};

template <class T>
struct Codec<std::span<T>> : ListCodec<std::span<T>> {};

template <class T>
concept Set = Container<T> && std::is_same_v<typename T::key_type, typename T::value_type>;

template <class List>
struct SetCodec : ListCodec<List> {
  /// False for a multiset, whose `insert` returns only an iterator.
  static constexpr bool is_unique =
      requires(List& list, typename List::value_type item) { list.insert(std::move(item)).second; };

  static Json schema(SchemaWriter& writer) {
    const Json schema = ListCodec<List>::schema(writer);
    return is_unique ? schema.with("uniqueItems", true) : schema;
  }
  static Json write(const List& list) {
    if constexpr (requires { typename List::hasher; }) {
      return make_sorted_array(SetCodec::write_items(list));
    } else {
      return ListCodec<List>::write(list);
    }
  }
  static List read(const Json& value) {
    List list;
    for (std::size_t index = 0; index != value.size(); ++index) {
      list.insert(read_item<typename List::value_type>(value, index));
      // Distinct JSON values can be equivalent in C++, such as one time in two offsets.
      if (list.size() == index) throw_duplicate_item(index);
    }
    return list;
  }
};

template <class Tuple, class... Ts>
struct TupleCodec {
  using Elements = TypeList<std::remove_reference_t<Ts>...>;
  static constexpr Json::Kind kind = Json::Kind::array;

  static Json schema([[maybe_unused]] SchemaWriter& writer) {
    return make_tuple_schema(Json::Items{Codec<std::remove_cvref_t<Ts>>::schema(writer)...});
  }
  static Json write(const Tuple& tuple) {
    return std::apply(
        [](const Ts&... items) { return Json::array(Json::Items{Codec<std::remove_cvref_t<Ts>>::write(items)...}); },
        tuple);
  }
  static Tuple read(const Json& value)
    requires(!std::is_reference_v<Ts> && ...)
  {
    return [&]<std::size_t... Indices>(std::index_sequence<Indices...>) {
      return Tuple{read_item<Ts>(value, Indices)...};
    }(std::index_sequence_for<Ts...>());
  }
};

template <class... Ts>
struct Codec<std::tuple<Ts...>> : TupleCodec<std::tuple<Ts...>, Ts...> {};
template <class First, class Second>
struct Codec<std::pair<First, Second>> : TupleCodec<std::pair<First, Second>, First, Second> {};

template <class T>
concept MapKey = CodecOf<T>::kind == Json::Kind::string || CodecOf<T>::kind == Json::Kind::integer;

template <class T>
concept Map = Container<T> && MapKey<typename T::key_type> && requires(T& map, typename T::key_type key) {
  typename T::mapped_type;
  map.at(key);
};

template <class Object>
struct MapCodec {
  using Key = typename Object::key_type;
  using Mapped = typename Object::mapped_type;
  using Elements = TypeList<Key, Mapped>;
  static constexpr Json::Kind kind = Json::Kind::object;

  static Json schema(SchemaWriter& writer) {
    Json schema = make_type_schema("object");
    if constexpr (!std::is_same_v<Key, std::string>) {
      schema = schema.with("propertyNames", make_key_schema(CodecOf<Key>::schema(writer)));
    }
    return schema.with("additionalProperties", CodecOf<Mapped>::schema(writer));
  }
  static Json write(const Object& map) {
    Json::Members members;
    members.reserve(map.size());
    for (const auto& [key, value] : map) members.push_back({write_key(key), CodecOf<Mapped>::write(value)});
    return make_sorted_object(std::move(members));
  }
  static Object read(const Json& object) {
    Object map;
    for (const auto& [key, value] : object.members()) {
      try {
        if (!map.emplace(read_key(key), CodecOf<Mapped>::read(value)).second) throw_duplicate_key();
      } catch (...) {
        rethrow_with_path(key);
      }
    }
    return map;
  }

 private:
  static std::string write_key(const Key& key) {
    if constexpr (std::is_same_v<Key, std::string>) {
      return key;
    } else {
      return CodecOf<Key>::write(key).text();
    }
  }
  static Key read_key(const std::string& key) {
    if constexpr (std::is_same_v<Key, std::string>) {
      return key;
    } else {
      return from_json<Key>(CodecOf<Key>::kind == Json::Kind::integer ? Json::parse(key) : Json(key));
    }
  }
};

/// Scores how well `T` matches `value`, to choose among the alternatives of a variant. Returns 0 if `T` rejects it.
template <class T>
int score_alternative(const Json& value) {
  if (!get_exact_schema<T>().accepts(value)) return 0;
  if constexpr (std::is_same_v<T, Json>) return 1;
  if constexpr (std::is_same_v<T, std::string>) return 2;
  if constexpr (std::is_arithmetic_v<T>) return std::is_integral_v<T> == value.is_integer() ? 4 : 3;
  if constexpr (requires { CodecOf<T>::get_metadata(); }) {
    return CodecOf<T>::get_metadata().fields.size() == value.size() ? 4 : 3;
  }
  if constexpr (Date<T> || TimePoint<T> || TimeDuration<T>) return 3;
  return std::is_enum_v<T> ? 4 : 2;
}

template <class... Ts>
struct Codec<std::variant<Ts...>> {
  using Variant = std::variant<Ts...>;
  using Elements = TypeList<Ts...>;

  static Json schema(SchemaWriter& writer) { return make_any_of({CodecOf<Ts>::schema(writer)...}); }
  static Json write(const Variant& variant) {
    return std::visit([]<class T>(const T& value) { return CodecOf<T>::write(value); }, variant);
  }
  static Variant read(const Json& value) {
    return read_alternative<0>(find_max_index({score_alternative<Ts>(value)...}), value);
  }

 private:
  template <std::size_t Index>
  static Variant read_alternative(std::size_t selected_index, const Json& value) {
    if constexpr (Index + 1 < sizeof...(Ts)) {
      if (selected_index != Index) return read_alternative<Index + 1>(selected_index, value);
    }
    return Variant(std::in_place_index<Index>, CodecOf<std::variant_alternative_t<Index, Variant>>::read(value));
  }
};

struct NoCodec {};

/// Selects the codec of a type that has no specialization of `Codec`. The result is a null pointer to it.
template <class T>
consteval auto* select_codec() {
  // A Boost.Describe declaration takes precedence over the interface that a type happens to have.
  if constexpr (is_described_struct<T>) {
    return static_cast<StructCodec<T>*>(nullptr);
  } else if constexpr (Path<T>) {
    return static_cast<PathCodec<T>*>(nullptr);
  } else if constexpr (Date<T>) {
    return static_cast<DateCodec<T>*>(nullptr);
  } else if constexpr (TimePoint<T>) {
    return static_cast<TimePointCodec<T>*>(nullptr);
  } else if constexpr (TimeDuration<T>) {
    return static_cast<DurationCodec<T>*>(nullptr);
  } else if constexpr (Map<T>) {
    return static_cast<MapCodec<T>*>(nullptr);
  } else if constexpr (Set<T>) {
    return static_cast<SetCodec<T>*>(nullptr);
  } else if constexpr (Sequence<T>) {
    return static_cast<SequenceCodec<T>*>(nullptr);
  } else if constexpr (requires { EnumTraits<T>::enumerators; }) {
    return static_cast<EnumCodec<T>*>(nullptr);
  } else if constexpr (requires { typename StructTraits<T>::Members; }) {
    return static_cast<StructCodec<T>*>(nullptr);
  } else {
    return static_cast<NoCodec*>(nullptr);
  }
}

template <class T>
struct Codec : std::remove_pointer_t<decltype(select_codec<T>())> {};

}  // namespace stepwell::reflect
