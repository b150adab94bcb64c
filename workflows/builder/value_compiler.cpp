#include "builder/value_compiler.hpp"

#include <algorithm>
#include <climits>
#include <format>
#include <ranges>

#include <stepwell/base/text.hpp>

#include "expression/lexer.hpp"
#include "types/element_conversion.hpp"

namespace stepwell::workflows {
namespace {

bool has_expression(const Element& scalar) { return scalar.text.contains("${{"); }

/// Omits the secrets that `??` has a fallback for, and those that a condition may leave unread.
void collect_required_secrets(const Node& node, std::set<std::string>& names) {
  if (node.op == Op::secret) names.insert(node.name);
  if (node.op == Op::fallback) return;
  const bool is_conditional = node.op == Op::choose || node.op == Op::logical_and || node.op == Op::logical_or;
  for (const Node& operand : node.operands | std::views::take(is_conditional ? 1 : node.operands.size()))
    collect_required_secrets(operand, names);
}

Node make_invalid_node(SourceRange range) { return {.range = range, .focus = range}; }

/// Returns the only expression in `text`, or else `text`. `allows_padding` ignores surrounding white space.
Node unwrap_expression(Node text, bool allows_padding) {
  const auto is_padding = [allows_padding](const Node& part) {
    return allows_padding && part.value.is_string() && trim(part.value.as_string()).empty();
  };
  auto& parts = text.operands;
  const auto first = std::ranges::find_if_not(parts, is_padding);
  if (parts.size() == 1) return std::move(parts.front());
  if (first == parts.end() || !std::all_of(first + 1, parts.end(), is_padding)) return text;
  return std::move(*first);
}

/// Whether the prompt `text`, in the workflow file `from`, is only a file path.
bool is_file_path(const std::string& text, const std::string& from, const Sources& sources) {
  if (text.size() >= PATH_MAX || text.contains('\n') || text.contains('\0')) return false;
  const auto exists = [&](const std::string& name) {
    return sources.is_file && sources.is_file(resolve_path(from, name));
  };
  if (text.find_first_of(" \t\r") == std::string::npos) {
    if (text.starts_with("./") || text.starts_with("../") || text.starts_with("file://")) return true;
    if (text.starts_with('@') && exists(text.substr(1))) return true;
  }
  // A word without a directory or an extension is not a path, even if a file has that name.
  const std::size_t dot = text.rfind('.');
  return (text.contains('/') || (dot != std::string::npos && dot + 1 < text.size())) && exists(text);
}

bool is_header_name(std::string_view name) {
  return !name.empty() && std::ranges::all_of(name, [](char c) {
    return is_identifier_character(c) || std::string_view("!#$%&'*+-.^`|~").contains(c);
  });
}

}  // namespace

Expression ValueCompiler::make_expression(Node node) {
  any_of_nodes(node, [this](const Node& each) {
    if (each.op == Op::secret) context_.secrets.insert(each.name);
    return false;
  });
  collect_required_secrets(node, context_.required_secrets);
  return make_expression_root(std::move(node));
}

Node ValueCompiler::parse_value(const Element& element, Type expected) {
  if (element.is_scalar()) {
    if (!has_expression(element)) return make_constant(to_json(element, expected, diagnostics_), element.range);
    return unwrap_expression(context_.parser.parse_template(element, steps_), element.form == Element::Form::block);
  }
  std::vector<Node> operands;
  operands.reserve(element.items.size() + 2 * element.entries.size());
  for (const Element* item : element.items) operands.push_back(parse_value(*item, expected.get_item_type()));
  for (const Entry& entry : element.entries) {
    if (has_expression(*entry.key)) {
      diagnostics_.report_error(entry.key->range, "YAML reads this expression as a key, because of the `: ` after it",
                                quoting_hint);
      return make_invalid_node(element.range);
    }
    operands.push_back(make_constant(entry.get_name(), entry.key->range));
    operands.push_back(parse_value(*entry.value, expected.get_member_type(entry.get_name())));
  }
  return make_node(element.is_list() ? Op::list : Op::object, element.range, std::move(operands));
}

Node ValueCompiler::parse_text(const Element& element) {
  if (!read_scalar_text(element, diagnostics_)) return make_invalid_node(element.range);
  return has_expression(element) ? context_.parser.parse_template(element, steps_)
                                 : make_constant(element.text, element.range);
}

Expression ValueCompiler::compile_value(const Element* element, Type expected) {
  return element != nullptr ? make_expression(parse_value(*element, expected)) : Expression();
}

Expression ValueCompiler::compile_text(const Element* element) {
  return element != nullptr ? make_expression(parse_text(*element)) : Expression();
}

Expression ValueCompiler::compile_prompt(const MappingReader& keys, std::string_view key) {
  const Element* element = keys[key];
  const Sources& sources = context_.sources;
  if (element != nullptr && !sources.is_stored && !has_expression(*element)) {
    const std::string path(trim(element->text));
    if (is_file_path(path, symbols_.path, sources)) {
      diagnostics_.report_error(
          element->range,
          std::format("'{}' is the path of a file, which would be sent in place of the file's text", key),
          std::format("put the text itself in the workflow; if the path is meant literally, write it inside a "
                      "sentence, or as `${{{{ {} }}}}`",
                      quote(path)));
    }
  }
  return compile_text(element);
}

Expression ValueCompiler::compile_expression(const Element* element) {
  if (element == nullptr || !element->is_scalar() || !element->parse_scalar().value_or(Json()).is_string()) {
    return compile_value(element);
  }
  if (trim(element->text).starts_with("${{"))
    return make_expression(unwrap_expression(context_.parser.parse_template(*element, steps_), true));
  return make_expression(context_.parser.parse_bare(*element, steps_));
}

std::map<std::string, Expression> ValueCompiler::compile_headers(const MappingReader& keys) {
  std::map<std::string, Expression> headers;
  for (const Entry& entry : keys.read_entries("headers")) {
    if (!is_header_name(entry.get_name()))
      diagnostics_.report_error(entry.key->range, quote(entry.get_name()) + " cannot be the name of a header");
    headers[entry.get_name()] = compile_text(entry.value);
  }
  return headers;
}

Expression ValueCompiler::compile_arguments(const MappingReader& keys, std::string_view key, const Schema& expected) {
  const Element* with = keys["with"];
  const SourceRange range = keys.get_key_range(with != nullptr ? "with" : key);
  if (with == nullptr && !keys.has_only_known_keys()) return make_expression({.range = range, .focus = range});
  if (with == nullptr || with->is_null()) return make_expression(make_node(Op::object, range, {}));
  Node node = parse_value(*with, context_.types.from_schema(expected));
  if (with->is_map()) node.focus = range;
  return make_expression(std::move(node));
}

}  // namespace stepwell::workflows
