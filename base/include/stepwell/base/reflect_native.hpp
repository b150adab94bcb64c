// The front end of reflect_struct.hpp that lists members by C++26 reflection. Include <stepwell/reflection.hpp>.
#pragma once

#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include <stepwell/base/reflect_annotations.hpp>

namespace stepwell::reflect {

consteval std::vector<meta::info> list_bases(meta::info type) {
  return meta::bases_of(type, meta::access_context::unchecked());
}

/// Returns the non-static data members that `type` itself declares, except those that are skipped.
consteval std::vector<meta::info> list_data_members(meta::info type) {
  std::vector<meta::info> members;
  for (const meta::info member : meta::nonstatic_data_members_of(type, meta::access_context::unchecked())) {
    if (!is_skipped(member)) members.push_back(member);
  }
  return members;
}

consteval bool has_description_macro(meta::info type) {
  return meta::extract<bool>(instantiate(^^is_described_struct, type));
}

/// Returns why the class `type` is not a plain struct, as a predicate of a sentence. Returns an empty string if it is.
consteval std::string explain_opaque_class(meta::info type) {
  if (!meta::is_complete_type(type)) return "is incomplete";
  // The members of the standard library's types are implementation details, even where they are public.
  if (is_standard_type(type)) return "is not supported";
  for (const meta::info member : list_data_members(type)) {
    if (!meta::has_identifier(member)) return "has an unnamed member";
    if (!meta::is_public(member)) return "has the non-public member " + quote_name(member);
    if (meta::is_bit_field(member)) return "has the bit-field " + quote_name(member);
    if (meta::is_reference_type(meta::type_of(member))) return "has the reference member " + quote_name(member);
  }
  for (const meta::info base : list_bases(type)) {
    const meta::info base_type = meta::dealias(meta::type_of(base));
    if (meta::is_empty_type(base_type)) continue;
    if (!meta::is_public(base)) return "has the non-public base " + quote_name(base_type);
    if (!has_description_macro(base_type) && !explain_opaque_class(base_type).empty()) {
      return "has the unsupported base " + quote_name(base_type);
    }
  }
  return "";
}

template <class T>
concept PlainStruct = std::is_class_v<T> && !is_described_struct<T> && explain_opaque_class(^^T).empty();

template <class T>
concept PlainEnum = std::is_enum_v<T> && !DescribedEnumType<T> && !is_standard_type(^^T) &&
                    meta::is_enumerable_type(^^T) && !meta::enumerators_of(^^T).empty();

/// Explains that `usage`, a noun phrase, involves the `type` whose codec lacks `missing`.
consteval Diagnostic explain_unsupported(const std::string& usage, meta::info type, Operation missing) {
  const std::string name = quote_name(type);
  if (missing == Operation::write)
    return make_diagnostic(usage + " cannot be written: the codec of " + name + " has no write function");
  if (missing == Operation::read) {
    const char* reason = meta::is_default_constructible_type(type)
                             ? " can only be written; use a type that owns its data"
                             : " has no default constructor";
    return make_diagnostic(usage + " cannot be read: " + name + reason);
  }
  const std::string reason = meta::is_class_type(type) ? explain_opaque_class(type) : "";
  return make_diagnostic(usage + " has no JSON form: " + name + " " + (reason.empty() ? "is not supported" : reason) +
                         ". Use another type, or specialize stepwell::reflect::Codec");
}

/// The descriptor of a data member.
template <meta::info Entity>
struct ReflectedMember {
  using Usage = ReflectedMember;
  static constexpr const char* name = std::define_static_string(get_json_name(Entity));
  static constexpr auto pointer = &[:Entity:];
  static constexpr bool has_initializer = meta::has_default_member_initializer(Entity);

  static void annotate(FieldMetadata& field) { annotate_field<MemberType<ReflectedMember>, Entity>(field); }
};

template <meta::info Entity, class T, Operation Missing>
void report_unsupported(ReflectedMember<Entity> /*usage*/, Unsupported<T, Missing> /*reason*/) {
  static_assert(false, explain_unsupported(describe_entity(Entity), ^^T, Missing));
}

/// Appends the descriptors of the members of `type` and its bases to `descriptors`, and those members that are found
/// by reflection to `members`. `visited` holds the classes seen so far, as a virtual base can be reached twice.
consteval void collect_members(meta::info type, std::vector<meta::info>& visited, std::vector<meta::info>& members,
                               std::vector<meta::info>& descriptors) {
  for (const meta::info each : visited) {
    if (each == type) return;
  }
  visited.push_back(type);
  if (has_description_macro(type)) {
    descriptors.append_range(meta::template_arguments_of(meta::dealias(instantiate(^^DescribedMembers, type))));
    return;
  }
  for (const meta::info base : list_bases(type))
    collect_members(meta::dealias(meta::type_of(base)), visited, members, descriptors);
  for (const meta::info member : list_data_members(type)) {
    members.push_back(member);
    descriptors.push_back(instantiate(^^ReflectedMember, meta::reflect_constant(member)));
  }
}

struct StructLayout {
  meta::info members;  ///< a `TypeList` of descriptors
  meta::info bases;    ///< likewise
  Diagnostic error;
};

consteval StructLayout analyze_struct(meta::info type) {
  std::vector<meta::info> visited;
  std::vector<meta::info> members;
  std::vector<meta::info> descriptors;
  collect_members(type, visited, members, descriptors);
  std::vector<meta::info> bases;
  for (const meta::info base : list_bases(type))
    bases.push_back(instantiate(^^std::type_identity, meta::type_of(base)));
  const Diagnostic error = check_annotations(type, on_type);
  return {meta::substitute(^^TypeList, descriptors), meta::substitute(^^TypeList, bases),
          error.empty() ? check_unique_names(members) : error};
}

template <class T>
  requires PlainStruct<T>
struct StructTraits<T> {
  static constexpr StructLayout layout = analyze_struct(^^T);
  static_assert(layout.error.empty(), layout.error);

  using Members = [:layout.members:];
  using Bases = [:layout.bases:];
  static constexpr std::string_view description = get_description(^^T);
};

consteval std::vector<meta::info> list_enumerators(meta::info type) {
  std::vector<meta::info> enumerators;
  for (const meta::info enumerator : meta::enumerators_of(type)) {
    if (!is_skipped(enumerator)) enumerators.push_back(enumerator);
  }
  return enumerators;
}

consteval Diagnostic check_enum(meta::info type) {
  if (const Diagnostic error = check_annotations(type, on_type); !error.empty()) return error;
  const std::vector<meta::info> enumerators = list_enumerators(type);
  bool has_annotations = false;
  for (const meta::info enumerator : enumerators) {
    if (const Diagnostic error = check_annotations(enumerator, on_enumerator); !error.empty()) return error;
    has_annotations = has_annotations || !list_annotations(enumerator).empty();
  }
  return has_annotations ? check_unique_names(enumerators) : Diagnostic();
}

template <class T>
  requires PlainEnum<T>
struct EnumTraits<T> {
  static constexpr Diagnostic error = check_enum(^^T);
  static_assert(error.empty(), error);

  static constexpr auto enumerators = [] consteval {
    std::array<Enumerator<T>, list_enumerators(^^T).size()> table{};
    Enumerator<T>* entry = table.data();
    for (const meta::info enumerator : list_enumerators(^^T)) {
      *entry++ = {std::define_static_string(get_json_name(enumerator)),
                  meta::extract<T>(meta::constant_of(enumerator))};
    }
    return table;
  }();
  static constexpr std::string_view description = get_description(^^T);
};

/// Whether `type`, or one of its data members or enumerators, has an annotation of Stepwell's.
consteval bool has_any_annotation(meta::info type) {
  bool is_found = !list_annotations(type).empty();
  for (const meta::info entity : meta::is_enum_type(type)
                                     ? meta::enumerators_of(type)
                                     : meta::nonstatic_data_members_of(type, meta::access_context::unchecked())) {
    is_found = is_found || !list_annotations(entity).empty();
  }
  return is_found;
}

consteval Diagnostic explain_ignored_annotations(meta::info type) {
  return make_diagnostic(describe_entity(type) +
                         " has a Boost.Describe macro, which would hide its annotations; remove the macro");
}

template <class T>
  requires DescribedStructType<T> && (has_any_annotation(^^T))
struct StructTraits<T> : DescribedStruct<T> {
  static_assert(false, explain_ignored_annotations(^^T));
};

template <class T>
  requires DescribedEnumType<T> && (has_any_annotation(^^T))
struct EnumTraits<T> : DescribedEnum<T> {
  static_assert(false, explain_ignored_annotations(^^T));
};

}  // namespace stepwell::reflect
