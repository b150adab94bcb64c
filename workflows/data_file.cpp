// Reads data files: inputs, contexts and model scripts.
#include <algorithm>
#include <charconv>
#include <format>

#include <stepwell/base/text.hpp>

#include "source/document.hpp"
#include "types/element_conversion.hpp"
#include "types/type_arena.hpp"

namespace stepwell::workflows {
namespace {

constexpr std::size_t max_data_bytes = std::size_t{64} << 20;

/// The source range of the longest prefix of `path`, such as `items[2].sku`, that exists in `element`.
SourceRange find_path_range(const Element& element, SourceRange range, std::string_view path) {
  if (path.starts_with('.')) path.remove_prefix(1);
  if (element.is_scalar()) return element.range;
  if (std::size_t index = 0; element.is_list() && path.starts_with('[')) {
    const char* end = std::from_chars(path.data() + 1, path.data() + path.size(), index).ptr;
    if (index >= element.items.size()) return range;
    const Element& item = *element.items[index];
    return find_path_range(item, item.range, path.substr(std::min<std::size_t>(end - path.data() + 1, path.size())));
  }
  for (const Entry& entry : element.entries) {
    for (const std::string& segment : {entry.get_name(), "[" + Json(entry.get_name()).dump() + "]"}) {
      if (segment.empty() || !path.starts_with(segment)) continue;
      const std::string_view rest = path.substr(segment.size());
      if (rest.empty() || rest[0] == '.' || rest[0] == '[')
        return find_path_range(*entry.value, entry.key->range, rest);
    }
  }
  return range;
}

}  // namespace

Json read_data(std::string_view bytes, const std::string& name, const Schema& schema) {
  if (bytes.size() > max_data_bytes) {
    throw LoadError("invalid_input",
                    {{.file = name, .message = std::format("the file is over {} MiB", max_data_bytes >> 20)}});
  }
  if (auto value = Json::try_parse(bytes)) return std::move(*value);
  const auto source = decode_source(bytes, name);
  if (source->text.size() != bytes.size()) {
    if (auto value = Json::try_parse(source->text)) return std::move(*value);
  }
  DiagnosticCollector diagnostics("invalid_input");
  const Document document(source, diagnostics);
  TypeArena types;
  Json value =
      document.get_root() != nullptr ? to_json(*document.get_root(), types.from_schema(schema), diagnostics) : Json();
  diagnostics.throw_if_any();
  return value;
}

LoadError locate_validation_errors(std::string_view bytes, const std::string& name, std::span<const Fault> faults) {
  const auto source = decode_source(bytes, name);
  DiagnosticCollector ignored_diagnostics("invalid_input");
  const Document document(source, ignored_diagnostics);
  std::vector<Diagnostic> diagnostics;
  for (const Fault& error : faults) {
    const Element* root = document.get_root();
    diagnostics.push_back(
        make_diagnostic(root != nullptr ? find_path_range(*root, root->range, error.path) : SourceRange{source.get()},
                        format_validation_error(error)));
  }
  return {"invalid_input", std::move(diagnostics)};
}

}  // namespace stepwell::workflows
