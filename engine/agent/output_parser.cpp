#include "agent/output_parser.hpp"

#include <format>

#include <stepwell/base/text.hpp>

#include "agent/template_residue.hpp"
#include "agent/text_calls.hpp"

namespace stepwell::engine {
namespace {

constexpr std::string_view fence = "```";
constexpr auto npos = std::string_view::npos;

/// The content of the text's fenced block, if it has exactly one. A JSON string has no raw line break, so a fence at
/// the start of a line is never inside one.
std::optional<std::string_view> find_only_fenced_block(std::string_view text) {
  std::vector<std::size_t> fences;
  for (std::size_t at = text.find(fence); at != npos && fences.size() <= 2; at = text.find(fence, at + fence.size())) {
    const std::size_t before = at == 0 ? npos : text.find_last_not_of(" \t", at - 1);
    if (before == npos || text[before] == '\n' || at + fence.size() == text.size()) fences.push_back(at);
  }
  if (fences.size() != 2) return std::nullopt;
  std::string_view block = text.substr(fences[0] + fence.size(), fences[1] - fences[0] - fence.size());
  if (block.starts_with("json") || block.starts_with("JSON")) block.remove_prefix(4);
  return block;
}

ParsedOutput parse_json(std::string_view text) try { return Json::parse(text); } catch (const JsonError& error) {
  return reject_output(ValidationLayer::parse,
                       std::format("This is not valid JSON: {}, at byte {}.", error.what(), error.offset()));
}

ParsedOutput apply_schema(const Json& value, const Schema& schema) {
  Conformed result = schema.conform_text(value);
  if (result.faults.empty()) return std::move(result.value);
  auto rejected = reject_output(ValidationLayer::schema, "This does not fit the schema:\n" + describe(result.faults));
  for (const Fault& fault : result.faults)
    rejected.error().rejection.field_paths.push_back(truncate_with_ellipsis(fault.path, 200));
  return rejected;
}

ParsedOutput apply_wrapped_schema(const Json& value, const WrappedSchema& schema) {
  if (!schema.wrapper) return apply_schema(value, schema.original);
  return apply_schema(value, *schema.wrapper).transform([](const Json& wrapped) { return wrapped["value"]; });
}

ParsedOutput parse_typed_answer(std::string_view text, const WrappedSchema& schema) {
  ParsedOutput answer = parse_json(text);
  if (const auto block = answer ? std::nullopt : find_only_fenced_block(text)) answer = parse_json(*block);
  const Json parsed = answer.value_or(Json());
  if (parsed.size() == 1 && parsed.find("value") != nullptr) return apply_wrapped_schema(parsed, schema);
  if (answer) answer = apply_schema(parsed, schema.original);
  // If the type is a string, the text needs no quotes.
  const bool is_prose = !parsed.is_string() && !parsed.is_object() && !parsed.is_array() && !text.starts_with('{') &&
                        !text.starts_with('[');
  return !answer && is_prose && schema.original.accepts(text) ? Json(text) : answer;
}

ParsedOutput reject_text_call() {
  return std::unexpected(
      OutputError{"Your reply contains a tool call written as text, which was not run.", {.is_text_call = true}});
}

bool contains_call_for(const AgentToolset& toolset, std::string_view text, bool is_answer_typed) {
  if (toolset.declarations.tools.empty()) return false;
  const auto is_tool = [&toolset](std::string_view name) {
    return (toolset.answers_by_tool && name == models::answer_tool) || toolset.find_entry(std::string(name)) != nullptr;
  };
  return contains_text_call(text, {is_tool, !toolset.entries.empty(), is_answer_typed});
}

/// The value is `text` without its chat-template residue.
ParsedOutput extract_answer_text(std::string_view text, const AgentToolset& toolset, bool is_answer_typed) {
  text = strip_reasoning(text);
  if (contains_call_for(toolset, text, is_answer_typed)) return reject_text_call();
  text = strip_turn_tokens(text);
  if (trim(text).empty()) return reject_output(ValidationLayer::parse, "The reply was empty.");
  return Json(text);
}

/// A model that is constrained to a string type can write a call only as that string.
ParsedOutput reject_call_in_string(ParsedOutput answer, const AgentToolset& toolset) {
  const std::string_view text = answer ? trim(answer->string_or("")) : "";
  const bool is_markup = text.starts_with('<') || text.starts_with('[') || text.starts_with('{');
  return is_markup && contains_call_for(toolset, text, true) ? reject_text_call() : answer;
}

}  // namespace

ParsedOutput parse_arguments(std::string_view text, const WrappedSchema& schema) {
  const ParsedOutput parsed = trim(text).empty() ? Json::object() : parse_json(text);
  return parsed ? apply_wrapped_schema(*parsed, schema) : parsed;
}

ParsedOutput parse_answer(std::string_view text, const AgentToolset& toolset) {
  ParsedOutput answer = extract_answer_text(text, toolset, toolset.answer.has_value());
  if (!answer || !toolset.answer) return answer;
  return reject_call_in_string(parse_typed_answer(trim(answer->as_string()), *toolset.answer), toolset);
}

ParsedOutput parse_answer_call(const models::Message& reply, const AgentToolset& toolset) {
  // The text may repeat the answer, but a call to any other tool would be lost.
  const TextCallOptions options{
      .is_tool = [&toolset](std::string_view name) { return toolset.find_entry(std::string(name)) != nullptr; },
      .is_answer_typed = true};
  if (!toolset.entries.empty() && contains_text_call(strip_reasoning(reply.text), options)) return reject_text_call();
  return reject_call_in_string(parse_arguments(reply.calls.front().arguments, *toolset.answer), toolset);
}

ParsedOutput parse_summary(std::string_view text, const AgentToolset& toolset) {
  return extract_answer_text(text, toolset, false);
}

}  // namespace stepwell::engine
