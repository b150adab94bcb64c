#include "builder/schema_builder.hpp"

#include <algorithm>
#include <format>

#include <stepwell/base/text.hpp>

#include "builder/schema_bundler.hpp"
#include "types/element_conversion.hpp"
#include "types/schema_keywords.hpp"

namespace stepwell::workflows {
namespace {

/// Size limits on one type with its names expanded, and on all the types of a workflow. Each node counts as
/// `type_node_bytes`.
constexpr std::size_t max_type_bytes = std::size_t{2} << 20;
constexpr std::size_t max_all_types_bytes = std::size_t{32} << 20;
constexpr std::size_t type_node_bytes = 32;
constexpr int max_type_nesting = 48;

bool is_json_type(std::string_view name) {
  return (is_built_in_type(name) && name != "any") || name == "object" || name == "array" || name == "null";
}

std::string make_type_hint(const std::string& name, const std::vector<std::string>& known) {
  constexpr std::pair<std::string_view, std::string_view> equivalents[] = {
      {"str", "write `string`"},
      {"text", "write `string`"},
      {"int", "write `integer`"},
      {"float", "write `number`"},
      {"double", "write `number`"},
      {"bool", "write `boolean`"},
      {"list", "write `T[]`, as in `string[]`"},
      {"array", "write `T[]`, as in `string[]`"},
      {"dict", "list its fields, or write `{type: object}`"},
      {"object", "list its fields, or write `{type: object}`"},
      {"date", "write `{type: string, format: date}`"}};
  for (const auto& [alias, hint] : equivalents) {
    if (alias == name) return std::string(hint);
  }
  if (name.contains('|')) return "write a choice of values as `{enum: [a, b]}`, and of types with `anyOf`";
  if (name.contains(' ')) return "to describe a field, write `{type: string, description: …}`";
  return suggest_choice(name, known);
}

Json append_unique(const Json& list, const Json& item) {
  Json::Items items = list.is_array() ? Json::Items(list.items().begin(), list.items().end()) : Json::Items{list};
  if (!std::ranges::contains(items, item)) items.push_back(item);
  return Json::array(std::move(items));
}

/// `T?`: it may be null, and is null if absent.
Json make_optional_schema(Json schema) {
  const bool is_simple = std::ranges::none_of(std::array{"const", "$ref", "anyOf", "oneOf", "allOf", "not", "if"},
                                              [&](const char* keyword) { return schema.find(keyword) != nullptr; });
  if (!schema.is_object() || !is_simple) {
    return Json::object({{"anyOf", Json::array({schema, Json::object({{"type", "null"}})})}, {"default", nullptr}});
  }
  if (schema.find("type") != nullptr) schema = schema.with("type", append_unique(schema["type"], "null"));
  if (schema.find("enum") != nullptr) schema = schema.with("enum", append_unique(schema["enum"], nullptr));
  return set_applied_default(schema, nullptr);
}

/// Returns `base`, further constrained by `keywords`.
Json extend_schema(const Json& base, const Json::Members& keywords) {
  const bool has_conflict = !base.is_object() || std::ranges::any_of(keywords, [&](const Json::Member& keyword) {
    return base.find(keyword.key) != nullptr && keyword.key != "description" && keyword.key != "title" &&
           keyword.key != "default";
  });
  Json schema = has_conflict ? Json::object({{"allOf", Json::array({base})}}) : base;
  for (const auto& [key, value] : keywords) {
    if (has_conflict && key == "allOf") {
      schema = schema.with(key, append_unique(value, base));
    } else if (key == "default") {
      schema = set_applied_default(schema, value);
    } else {
      schema = schema.with(key, value);
    }
  }
  return schema;
}

}  // namespace

/// Writes one schema document.
class SchemaBuilder::DocumentWriter {
 public:
  explicit DocumentWriter(SchemaBuilder& builder, DocumentWriter* outer = nullptr)
      : builder_(builder),
        context_(builder.context_),
        outer_(outer),
        start_bytes_(outer ? outer->start_bytes_ : context_.type_bytes),
        depth_(outer ? outer->depth_ : 0) {}

  Schema compile(const Element& type) {
    const Json document = finish_document(write_type(type));
    try {
      const Schema& schema = context_.types.compile(document);
      check_defaults();
      return schema;
    } catch (const SchemaError& error) {
      if (!report_invalid_keywords()) context_.diagnostics.report_error(type.range, error.what());
      return {};
    }
  }

 private:
  /// A named type that is being written.
  struct OpenType {
    std::string_view name;
    int container_depth;
  };

  Json report_error(SourceRange range, std::string message, std::string hint = {}) {
    context_.diagnostics.report_error(range, std::move(message), std::move(hint));
    return Json::object();
  }

  void charge_bytes(SourceRange range, std::size_t bytes) {
    context_.type_bytes += bytes;
    if (context_.type_bytes - start_bytes_ > max_type_bytes) {
      context_.diagnostics.throw_fatal_error(
          range, std::format("a type is over {} MiB with its names written out", max_type_bytes >> 20));
    }
    if (context_.type_bytes > max_all_types_bytes) {
      context_.diagnostics.throw_fatal_error(
          range, std::format("the types are over {} MiB in all", max_all_types_bytes >> 20));
    }
  }

  Json with_definitions(const Json& schema) const {
    return definitions_.empty() || !has_reference(schema) ? schema : schema.with("$defs", Json::object(definitions_));
  }

  /// Providers require the root to be an object, not a reference to one.
  Json finish_document(Json schema) {
    if (schema.size() == 1 && schema.find("$ref") != nullptr) {
      const std::string reference = schema["$ref"].text();
      const auto target =
          std::ranges::find(definitions_, reference.substr(reference.rfind('/') + 1), &Json::Member::key);
      if (target != definitions_.end()) schema = target->value;
    }
    return with_definitions(schema);
  }

  Json write_type(const Element& type) {
    charge_bytes(type.range, type_node_bytes);
    if (++depth_ > max_type_nesting) {
      context_.diagnostics.throw_fatal_error(
          type.range, std::format("a type is nested more than {} levels deep", max_type_nesting));
    }
    Json schema = type.is_map() ? write_map(type) : write_scalar(type);
    --depth_;
    return schema;
  }

  Json write_contained_type(const Element& type) {
    ++container_depth_;
    Json schema = write_type(type);
    --container_depth_;
    return schema;
  }

  Json write_scalar(const Element& type) {
    Json value = type.parse_scalar().value_or(Json());
    if (inside_schema_ && value.is_bool()) return value;
    if (value.is_string()) return write_name(type, type.text);
    if (inside_schema_ && type.text == "null") return Json::object({{"type", "null"}});
    return report_error(type.range, "expected a type, found " + type.describe(),
                        type.is_list() ? "write a list type as `T[]`, and a choice of values as `{enum: [a, b]}`"
                                       : "write a name such as `string`, or `{type: …, default: …}`");
  }

  Json write_name(const Element& element, std::string_view text) {
    const std::string_view name = strip_type_suffixes(text);
    const std::string_view suffixes = text.substr(name.size());
    if (suffixes.size() > max_type_nesting) return report_error(element.range, "this type has too many `[]` and `?`");
    const int list_depth = static_cast<int>(std::ranges::count(suffixes, '['));
    container_depth_ += list_depth;
    Json schema = resolve_name(element, name);
    container_depth_ -= list_depth;
    for (const char suffix : suffixes) {
      if (suffix == '?') schema = make_optional_schema(schema);
      if (suffix == '[') schema = Json::object({{"type", "array"}, {"items", schema}});
    }
    return schema;
  }

  bool is_type(std::string_view name) const {
    return is_built_in_type(name) || builder_.declared_types_.contains(name) || context_.catalog.types.contains(name);
  }

  Json resolve_name(const Element& element, std::string_view name) {
    if (name == "any") return Json::object();
    if (is_built_in_type(name) || (inside_schema_ && is_json_type(name))) return Json::object({{"type", name}});
    if (const auto own = builder_.declared_types_.find(name); own != builder_.declared_types_.end()) {
      return write_named(element, own->first, *own->second);
    }
    if (const auto registered = context_.catalog.types.find(name); registered != context_.catalog.types.end()) {
      return embed_schema(registered->second, element.range);
    }
    std::vector<std::string> known = split_choices("string|integer|number|boolean|any");
    for (const auto& names : {list_keys(builder_.declared_types_), list_keys(context_.catalog.types)}) {
      known.insert(known.end(), names.begin(), names.end());
    }
    return report_error(element.range, "unknown type " + quote(name), make_type_hint(std::string(name), known));
  }

  Json write_named(const Element& element, std::string_view name, const Element& type) {
    if (const auto open = std::ranges::find(open_types_, name, &OpenType::name); open != open_types_.end()) {
      if (open->container_depth != container_depth_) return make_reference(name);
      return report_error(element.range, quote(name) + " is defined as itself",
                          "a type can hold itself only in a field or a list");
    }
    for (const DocumentWriter* outer = outer_; outer != nullptr; outer = outer->outer_) {
      if (!std::ranges::contains(outer->open_types_, name, &OpenType::name)) continue;
      return report_error(element.range, "a schema with its own `$` keys cannot hold itself by name",
                          "write `{$ref: '#'}`");
    }
    if (definition_indexes_.contains(name)) return make_reference(name);
    open_types_.push_back({name, container_depth_});
    const bool was_inside_schema = std::exchange(inside_schema_, false);
    Json schema = write_type(type);
    inside_schema_ = was_inside_schema;
    open_types_.pop_back();
    if (!definition_indexes_.contains(name)) return schema;
    definitions_[definition_indexes_[name]].value = schema;
    return make_reference(name);
  }

  /// Reserves an entry of `$defs` for the recursive type `name`, and returns a reference to it.
  Json make_reference(std::string_view name) {
    const auto [definition, is_new] = definition_indexes_.try_emplace(name, definitions_.size());
    if (is_new) {
      std::string unique_name(name);
      while (std::ranges::contains(definitions_, unique_name, &Json::Member::key)) unique_name += '_';
      definitions_.push_back({unique_name, {}});
    }
    return Json::object({{"$ref", "#/$defs/" + definitions_[definition->second].key}});
  }

  Json embed_schema(const Json& document, SourceRange range) {
    charge_bytes(range, document.dump().size());
    try {
      return nest_schema(context_.types.compile(document).document(), definitions_);
    } catch (const SchemaError& error) {
      return report_error(range, error.what());
    }
  }

  Json write_map(const Element& map) {
    switch (classify_map(
        map, inside_schema_, [this](std::string_view name) { return is_type(name); }, context_.diagnostics)) {
      case MapForm::fields:
        return write_fields(map, true);
      case MapForm::wrapped_fields: {
        Json schema = write_fields(*map.find("fields"), false);
        for (const char* key : {"title", "description"}) {
          if (const Element* text = map.find(key)) schema = schema.with(key, text->text);
        }
        return schema;
      }
      case MapForm::schema:
        if (inside_schema_ || !is_schema_document(map)) return write_schema(map);
        return write_own_document(map);
      default:
        return Json::object();
    }
  }

  /// `#` in `map` refers to `map` itself, so it is written as a separate document and then embedded.
  Json write_own_document(const Element& map) {
    DocumentWriter inner_writer(builder_, this);
    if (const Element* own = map.find("$defs")) {
      for (const Entry& entry : own->entries) inner_writer.definitions_.push_back({entry.get_name(), {}});
    }
    const std::size_t error_count = context_.diagnostics.get_error_count();
    Json schema = inner_writer.write_schema(map);
    for (const auto& [name, definition] : inner_writer.definitions_) {
      const Json& own = schema["$defs"];
      if (!definition.is_null() && (own.is_null() || own.is_object()))
        schema = schema.with("$defs", own.with(name, definition));
    }
    if (context_.diagnostics.get_error_count() != error_count || inner_writer.report_invalid_keywords())
      return Json::object();
    return embed_schema(schema, map.range);
  }

  Json write_fields(const Element& map, bool skip_extensions) {
    Json::Members properties;
    Json::Items required;
    std::set<std::string_view> names;
    for (const Entry& entry : map.entries) {
      if (skip_extensions && entry.is_extension()) continue;
      std::string_view name = entry.get_name();
      charge_bytes(entry.key->range, name.size());
      Json schema = write_contained_type(*entry.value);
      if (name.ends_with('?')) {
        name.remove_suffix(1);
        schema = make_optional_schema(schema);
      }
      if (!names.insert(name).second)
        return report_error(entry.key->range, "the field " + quote(name) + " appears twice");
      if (schema.find("default") == nullptr) required.emplace_back(name);
      properties.push_back({std::string(name), std::move(schema)});
    }
    Json::Members schema{{"type", "object"}, {"properties", Json::object(std::move(properties))}};
    if (!required.empty()) schema.push_back({"required", Json::array(std::move(required))});
    schema.push_back({"additionalProperties", false});
    return Json::object(std::move(schema));
  }

  Json write_schema(const Element& map) {
    const bool was_inside_schema = std::exchange(inside_schema_, true);
    const Element* type = map.find("type");
    const bool is_shorthand = type != nullptr && type->is_scalar() && !type->is_null() && !is_json_type(type->text);
    const bool may_be_null = is_shorthand && type->text.ends_with('?');
    const Element* reference = map.find("$ref");
    const bool from_file = reference != nullptr && reference->is_scalar() && !reference->text.starts_with('#') &&
                           !(outer_ != nullptr && reference->text.contains(':'));
    Json base;
    if (is_shorthand) base = write_name(*type, std::string_view(type->text).substr(0, type->text.size() - may_be_null));
    if (from_file) base = write_file(*reference);

    const bool is_string_type = type != nullptr && (type->text == "string" || base["type"] == Json("string"));
    Json::Members keywords;
    for (const Entry& entry : map.entries) {
      if (entry.is_extension() || (from_file ? entry.get_name() == "$ref" : is_shorthand && entry.get_name() == "type"))
        continue;
      if (auto value = write_keyword(entry, is_string_type)) keywords.push_back({entry.get_name(), std::move(*value)});
    }
    inside_schema_ = was_inside_schema;
    Json schema = base.is_null() ? add_enum_type(Json::object(std::move(keywords))) : extend_schema(base, keywords);
    const Element* fallback = map.find("default");
    if (may_be_null)
      schema = make_optional_schema(schema).with("default", fallback != nullptr ? schema["default"] : Json());
    if (fallback != nullptr) defaults_.emplace_back(fallback, schema);
    return schema;
  }

  /// Some providers reject an `enum` with no `type`.
  static Json add_enum_type(const Json& schema) {
    const auto choices = schema["enum"].items();
    if (choices.empty() || schema.find("type") != nullptr || !std::ranges::all_of(choices, &Json::is_string))
      return schema;
    return extend_schema(Json::object({{"type", "string"}}), {schema.members().begin(), schema.members().end()});
  }

  Json write_file(const Element& reference) {
    if (is_type(reference.text)) {
      return report_error(reference.range, "'$ref' names a file, not a type",
                          std::format("write `{}` alone", reference.text));
    }
    const Json document = bundle_schema(reference, builder_.path_, context_);
    return document.is_null() ? Json::object() : embed_schema(document, reference.range);
  }

  std::optional<Json> write_keyword(const Entry& entry, bool is_string_type) {
    static const TypeNode texts{.kinds = Kind::string | Kind::list, .item = Type(Kind::string)};
    const Element& value = *entry.value;
    const KeywordValueKind value_kind = get_keyword_value_kind(entry.get_name());
    // These keywords apply to the value itself; the others apply to its items or members.
    const bool applies_in_place = entry.get_name().ends_with("Of") || entry.get_name() == "not";
    const auto subschema = [&](const Element& part) {
      return applies_in_place ? write_type(part) : write_contained_type(part);
    };
    if (value_kind == KeywordValueKind::unknown) {
      report_error(entry.key->range, "unknown keyword " + quote(entry.get_name()), suggest_keyword(entry.get_name()));
      return std::nullopt;
    }
    if ((value_kind == KeywordValueKind::schemas || entry.get_name() == "items") && value.is_list()) {
      Json::Items items;
      for (const Element* item : value.items) items.push_back(subschema(*item));
      return Json::array(std::move(items));
    }
    if (value_kind == KeywordValueKind::schema) return subschema(value);
    if (value_kind == KeywordValueKind::named_schemas && value.is_map()) {
      Json::Members members;
      for (const Entry& each : value.entries) members.push_back({each.get_name(), subschema(*each.value)});
      return Json::object(std::move(members));
    }
    const bool is_value = entry.get_name() == "enum" || entry.get_name() == "const" || entry.get_name() == "default";
    const bool as_text = value_kind == KeywordValueKind::text ||
                         (value_kind == KeywordValueKind::names && value.is_list()) || (is_value && is_string_type);
    Json data = to_json(value, as_text ? Type(texts) : Type(), context_.diagnostics);
    if (entry.get_name() == "type") data = convert_null_to_name(data);
    charge_bytes(value.range, data.dump().size());
    written_keywords_.emplace_back(entry, data);
    return data;
  }

  /// YAML reads the `null` of `type: [string, null]` as a value.
  static Json convert_null_to_name(const Json& type) {
    if (!type.is_array()) return type.is_null() ? "null" : type;
    Json::Items names;
    for (const Json& name : type.items()) names.push_back(convert_null_to_name(name));
    return Json::array(std::move(names));
  }

  /// Compiles each keyword alone, to report its error at its own range. Returns whether any is invalid.
  bool report_invalid_keywords() {
    const std::size_t error_count = context_.diagnostics.get_error_count();
    for (const auto& [entry, value] : written_keywords_) {
      if (entry.get_name().starts_with('$') || (entry.get_name().starts_with("exclusive") && value.is_bool())) continue;
      try {
        context_.types.compile(Json().with(entry.get_name(), value));
      } catch (const SchemaError& error) {
        const bool is_flag = entry.get_name() == "required" && value.is_bool();
        report_error(entry.value->range, error.what(),
                     is_flag ? "a field is required unless it has `?` or a `default`" : "");
      }
    }
    return context_.diagnostics.get_error_count() != error_count;
  }

  void check_defaults() {
    for (const auto& [element, schema] : defaults_) {
      for (const Fault& error : context_.types.compile(with_definitions(schema)).conform(schema["default"]).faults) {
        report_error(element->range, "the default does not fit its type: " + format_validation_error(error),
                     element->is_null() ? "write `?` after the type to allow null" : "");
      }
    }
  }

  SchemaBuilder& builder_;
  CompilationContext& context_;
  DocumentWriter* outer_;
  std::size_t start_bytes_;
  int depth_;
  int container_depth_ = 0;  ///< lists and objects around what is being written
  bool inside_schema_ = false;
  Json::Members definitions_;
  std::vector<OpenType> open_types_;
  std::map<std::string_view, std::size_t> definition_indexes_;
  std::vector<std::pair<Entry, Json>> written_keywords_;
  std::vector<std::pair<const Element*, Json>> defaults_;
};

void SchemaBuilder::declare_types(const std::vector<Entry>& types) {
  for (const Entry& entry : types) {
    if (is_built_in_type(entry.get_name()) || is_json_type(entry.get_name())) {
      context_.diagnostics.report_error(entry.key->range, quote(entry.get_name()) + " is a built-in type");
    } else if (check_name(*entry.key, context_.diagnostics)) {
      declared_types_[entry.get_name()] = entry.value;
    }
  }
  for (const Entry& entry : types) {
    if (declared_types_.contains(entry.get_name())) build_named_schema(*entry.key);
  }
}

Schema SchemaBuilder::build_named_schema(const Element& name) {
  if (const auto known = schemas_by_name_.find(name.text); known != schemas_by_name_.end()) return known->second;
  const std::size_t error_count = context_.diagnostics.get_error_count();
  Schema schema = DocumentWriter(*this).compile(name);
  // An unknown name is not cached, so that every use of it is reported.
  if (context_.diagnostics.get_error_count() == error_count || declared_types_.contains(name.text))
    schemas_by_name_[name.text] = schema;
  return schema;
}

Schema SchemaBuilder::build_schema(const Element& type) {
  return type.is_scalar() ? build_named_schema(type) : DocumentWriter(*this).compile(type);
}

Schema SchemaBuilder::read_schema(const MappingReader& keys, std::string_view key, const Json& fallback) {
  if (const Element* type = keys[key]) return build_schema(*type);
  return keys.has_only_known_keys() ? context_.types.compile(fallback) : Schema();
}

const Json& get_empty_object_schema() {
  static const Json schema = Json::parse(R"({"type": "object", "properties": {}, "additionalProperties": false})");
  return schema;
}

const Json& get_string_schema() {
  static const Json schema = Json::parse(R"({"type": "string"})");
  return schema;
}

}  // namespace stepwell::workflows
