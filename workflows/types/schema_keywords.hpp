// Distinguishes a JSON Schema from a map of fields.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

#include "source/document.hpp"

namespace stepwell::workflows {

/// The kind of a JSON Schema keyword's value.
enum class KeywordValueKind : std::uint8_t { unknown, data, text, names, schema, schemas, named_schemas };

KeywordValueKind get_keyword_value_kind(std::string_view keyword);
/// A hint for the unknown `keyword`; empty if no known keyword is similar.
std::string suggest_keyword(std::string_view keyword);

/// Returns `Ticket` for `Ticket[]?`.
std::string_view strip_type_suffixes(std::string_view type);
bool is_built_in_type(std::string_view name);

enum class MapForm : std::uint8_t { schema, fields, wrapped_fields, invalid };

/// Classifies the type definition `map`, and reports it if it is ambiguous. If `inside_schema`, it needs no `type` to
/// be a schema.
MapForm classify_map(const Element& map, bool inside_schema, const std::function<bool(std::string_view)>& is_type,
                     DiagnosticCollector& diagnostics);

/// Whether `schema` has local references, or `$` keywords that they can target.
bool is_schema_document(const Element& schema);

}  // namespace stepwell::workflows
