#include <algorithm>
#include <cctype>
#include <charconv>
#include <format>
#include <limits>

#include <boost/core/demangle.hpp>

#include <stepwell/base/encoding.hpp>
#include <stepwell/base/reflect_schema.hpp>

namespace stepwell::reflect {
namespace {

/// `Tree` for `app::Tree<int>`.
std::string get_unqualified_name(const std::type_info& type) {
  std::string name = boost::core::demangle(type.name());
  name.erase(std::min(name.find('<'), name.size()));
  const auto is_identifier_character = [](unsigned char c) { return std::isalnum(c) != 0 || c == '_'; };
  name.erase(name.begin(), std::find_if_not(name.rbegin(), name.rend(), is_identifier_character).base());
  return name.empty() ? "Type" : name;
}

/// These keywords describe the whole member, so they go outside the union with null.
bool is_annotation(std::string_view keyword) {
  return keyword == "description" || keyword == "default" || keyword == "title" || keyword == "examples" ||
         keyword == "deprecated";
}

bool loosens_bound(std::string_view keyword, const Json& value, const Json& before) {
  if (!value.is_number() || !before.is_number()) return false;
  const auto order = Json::compare_numbers(value, before);
  return (keyword.starts_with("min") && std::is_lt(order)) || (keyword.starts_with("max") && std::is_gt(order));
}

/// The message does not quote `text`, which may be a secret.
void require_utf8(std::string_view text, std::string_view subject) {
  if (const auto valid = validate_utf8(text); !valid) {
    throw Error("wrong_type", std::format("{} has {}; C++ code must pass and return UTF-8", subject, valid.error()));
  }
}

Json select_constraints(const Json& keywords) {
  Json::Members constraints;
  for (const auto& member : keywords.members()) {
    if (!is_annotation(member.key)) constraints.push_back(member);
  }
  return Json::object(std::move(constraints));
}

std::string format_type_faults(std::span<const Fault> faults) {
  return "the value does not fit its C++ type:\n" + describe(faults);
}

/// A value that passed its schema, but that a codec could not read.
struct ConversionError : Error {
  explicit ConversionError(Fault cause)
      : Error("wrong_type", format_type_faults({&cause, 1})), fault(std::move(cause)) {}

  Fault fault;
};

[[noreturn]] void rethrow_with_prefix(std::string prefix) {
  try {
    throw;
  } catch (const ConversionError& error) {
    if (!error.fault.path.starts_with('[')) prefix += '.';
    throw ConversionError({.path = prefix + error.fault.path, .message = error.fault.message});
  } catch (const std::exception& error) {
    throw ConversionError({.path = std::move(prefix), .message = error.what()});
  }
}

}  // namespace

const Json* FieldMetadata::find_value(const Json& object) const {
  if (const Json* member = object.find(name)) return member;
  return has_implicit_default ? keywords.find("default") : &keywords["default"];
}

void FieldMetadata::set_keyword(std::string_view keyword, Json value) {
  keywords = keywords.with(keyword, std::move(value));
}

void FieldMetadata::apply_initializer(const Json& value, bool is_constant) {
  if (keywords.find("default") != nullptr) return;
  const Json constraints = select_constraints(keywords);
  if (constraints.size() != 0 && !Schema(constraints).accepts(value)) return;
  has_implicit_default = true;
  if (is_constant) set_keyword("default", value);
}

FieldMetadata& StructMetadata::add_field(std::string_view name, FieldMetadata field) {
  field.name = name;
  return fields.emplace_back(std::move(field));
}

FieldMetadata& StructMetadata::get_field(std::string_view name) {
  for (FieldMetadata& metadata : fields) {
    if (metadata.name == name) return metadata;
  }
  throw SchemaError(std::format("describe_fields of {} names a member that is skipped, or that its "
                                "BOOST_DESCRIBE_STRUCT does not list",
                                get_unqualified_name(*type)),
                    "");
}

Json SchemaWriter::write(SchemaFunction schema, Ranges ranges) {
  SchemaWriter writer(ranges);
  return writer.attach_definitions(schema(writer));
}

Json SchemaWriter::write(const StructMetadata& metadata, Ranges ranges) {
  SchemaWriter writer(ranges);
  return writer.attach_definitions(writer.make_object_schema(metadata));
}

Json SchemaWriter::attach_definitions(Json root) const {
  if (definitions_.empty()) return root;
  Json::Members definitions;
  for (const Definition& definition : definitions_) {
    // Providers want a tool's arguments to be an object at the top, not a reference to one.
    if (root["$ref"] == Json("#/$defs/" + definition.name)) root = definition.schema;
    definitions.push_back({definition.name, definition.schema});
  }
  return root.with("$defs", Json::object(std::move(definitions)));
}

Json SchemaWriter::make_integer_schema(std::int64_t lowest, std::uint64_t highest) const {
  Json schema = make_type_schema("integer");
  if (ranges_ == Ranges::exact || lowest > INT64_MIN) schema = schema.with("minimum", lowest);
  if (ranges_ == Ranges::exact || highest < INT64_MAX) schema = schema.with("maximum", highest);
  return schema;
}

Json SchemaWriter::make_float_schema() const {
  if (ranges_ == Ranges::brief) return make_type_schema("number");
  const double highest = widen_float(std::numeric_limits<float>::max());
  return make_type_schema("number").with("minimum", -highest).with("maximum", highest);
}

Json SchemaWriter::make_object_schema(const StructMetadata& metadata) {
  if (find_definition(metadata) != nullptr || std::ranges::contains(enclosing_structs_, &metadata)) {
    return make_reference(metadata);
  }
  enclosing_structs_.push_back(&metadata);
  Json::Members properties;
  Json::Items required;
  for (const FieldMetadata& member : metadata.fields) {
    properties.push_back({std::string(member.name), make_field_schema(member)});
    if (!member.nullable && !member.has_implicit_default && member.keywords.find("default") == nullptr) {
      required.emplace_back(member.name);
    }
  }
  enclosing_structs_.pop_back();

  Json schema = make_type_schema("object");
  if (!metadata.description.empty()) schema = schema.with("description", metadata.description);
  schema = schema.with("properties", Json::object(std::move(properties)));
  if (!required.empty()) schema = schema.with("required", Json::array(std::move(required)));
  if (!metadata.dependent_required.is_null()) schema = schema.with("dependentRequired", metadata.dependent_required);
  schema = schema.with("additionalProperties", false);
  Definition* definition = find_definition(metadata);
  if (definition == nullptr) return schema;
  definition->schema = std::move(schema);
  return make_reference(metadata);
}

Json SchemaWriter::make_field_schema(const FieldMetadata& metadata) {
  Json schema = apply_constraints(metadata.schema(*this), select_constraints(metadata.keywords));
  if (metadata.nullable) schema = make_any_of({schema, make_type_schema("null")});
  if (metadata.nullable && !metadata.has_implicit_default) schema = schema.with("default", nullptr);
  for (const auto& [keyword, value] : metadata.keywords.members()) {
    if (is_annotation(keyword)) schema = schema.with(keyword, value);
  }
  return schema;
}

Json SchemaWriter::apply_constraints(Json schema, const Json& constraints) const {
  const Json type_schema = schema;
  bool replaces = false;
  for (const auto& [keyword, value] : constraints.members()) {
    if (loosens_bound(keyword, value, schema[keyword])) continue;
    replaces = replaces || (!value.is_number() && type_schema.find(keyword) != nullptr) || keyword == "prefixItems" ||
               keyword == "patternProperties" || keyword == "nullable";
    schema = schema.with(keyword, value);
  }
  // A raw keyword must not admit values that the C++ type cannot represent.
  if (!replaces || ranges_ == Ranges::brief) return schema;
  return Json::object({{"allOf", Json::array({type_schema, constraints})}});
}

SchemaWriter::Definition* SchemaWriter::find_definition(const StructMetadata& metadata) {
  for (Definition& definition : definitions_) {
    if (definition.metadata == &metadata) return &definition;
  }
  return nullptr;
}

Json SchemaWriter::make_reference(const StructMetadata& metadata) {
  if (find_definition(metadata) == nullptr) {
    std::string name = get_unqualified_name(*metadata.type);
    const auto has_name = [&name](const Definition& definition) { return definition.name == name; };
    while (std::ranges::any_of(definitions_, has_name)) name += '_';
    definitions_.push_back({&metadata, std::move(name)});
  }
  return Json::object({{"$ref", "#/$defs/" + find_definition(metadata)->name}});
}

Json make_type_schema(std::string_view name) { return Json::object({{"type", name}}); }

Json make_any_of(Json::Items branches) { return Json::object({{"anyOf", Json::array(std::move(branches))}}); }

Json make_tuple_schema(Json::Items elements) {
  const std::size_t size = elements.size();
  Json schema = make_type_schema("array");
  if (size != 0) schema = schema.with("prefixItems", Json::array(std::move(elements)));
  return schema.with("minItems", size).with("maxItems", size);
}

Json make_key_schema(const Json& key_schema) {
  if (key_schema["type"] != "integer") return key_schema;
  return make_type_schema("string").with("pattern", "^(0|-?[1-9][0-9]*)$");
}

Json make_string(std::string_view text, std::string_view subject) {
  require_utf8(text, subject);
  return text;
}

std::string read_path(const Json& value) {
  if (value.as_string().contains('\0')) throw Error("wrong_type", "a path cannot contain a NUL character");
  return std::string(value.as_string());
}

Json make_sorted_array(Json::Items items) {
  if (std::ranges::all_of(items, &Json::is_number)) {
    std::ranges::sort(items, [](const Json& a, const Json& b) { return std::is_lt(Json::compare_numbers(a, b)); });
  } else if (std::ranges::all_of(items, &Json::is_string)) {
    std::ranges::sort(items, {}, &Json::as_string);
  } else {
    std::ranges::sort(items, {}, &Json::canonical);
  }
  return Json::array(std::move(items));
}

void append_member(Json::Members& members, std::string_view key, Json value) {
  members.push_back({std::string(key), std::move(value)});
}

Json make_sorted_object(Json::Members members) {
  for (const Json::Member& member : members) require_utf8(member.key, "a map key");
  std::ranges::sort(members, [](const auto& a, const auto& b) { return a.key < b.key; });
  return Json::object(std::move(members));
}

double widen_float(float value) {
  char text[32];
  double wide = 0;
  std::from_chars(text, std::to_chars(text, std::end(text), value).ptr, wide);
  return wide;
}

std::size_t find_max_index(std::initializer_list<int> scores) {
  return std::max_element(scores.begin(), scores.end()) - scores.begin();
}

void require_valid(const Schema& schema, const Json& value) {
  if (schema.accepts(value)) return;
  throw Error("wrong_type", format_type_faults(schema.conform(value).faults));
}

void throw_unnamed_enumerator(const std::type_info& type, std::int64_t value) {
  throw Error("wrong_type", std::format("the enum {} has no name for the value {}", get_unqualified_name(type), value));
}

void throw_duplicate_item(std::size_t index) {
  throw ConversionError({.path = std::format("[{}]", index), .message = "is a duplicate of an earlier item"});
}

void throw_duplicate_key() { throw Error("wrong_type", "is a duplicate of an earlier key"); }

void rethrow_with_path(std::string_view key) { rethrow_with_prefix(std::string(key)); }

void rethrow_with_path(std::size_t index) { rethrow_with_prefix(std::format("[{}]", index)); }

}  // namespace stepwell::reflect
