#pragma once

#include <map>
#include <string>
#include <unordered_map>
#include <vector>

#include "builder/compilation_context.hpp"
#include "builder/mapping_reader.hpp"

namespace stepwell::workflows {

/// Builds self-contained JSON Schemas from the types of one file. An invalid part is reported and accepts any value.
class SchemaBuilder {
 public:
  SchemaBuilder(CompilationContext& context, std::string path) : context_(context), path_(std::move(path)) {}

  /// Declares and checks the entries of `types`.
  void declare_types(const std::vector<Entry>& types);
  Schema build_schema(const Element& type);
  /// Builds the type at `key`, or returns `fallback` if `keys` omits it.
  Schema read_schema(const MappingReader& keys, std::string_view key, const Json& fallback);

 private:
  class DocumentWriter;

  Schema build_named_schema(const Element& name);

  CompilationContext& context_;
  std::string path_;
  std::map<std::string, const Element*, std::less<>> declared_types_;
  std::unordered_map<std::string, Schema> schemas_by_name_;
};

const Json& get_empty_object_schema();
/// The default output schema of an agent or a tool.
const Json& get_string_schema();

}  // namespace stepwell::workflows
