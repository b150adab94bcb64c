#include "request_encoding.hpp"

#include <algorithm>
#include <functional>

#include <stepwell/base/digest.hpp>
#include <stepwell/base/text.hpp>

namespace stepwell::models {
namespace {

constexpr std::size_t max_name_bytes = 64;
/// An upper bound on the JSON that a dialect writes around a text. It bounds the search for the text.
constexpr std::size_t max_wrapper_bytes = 256;

/// The token budget of each reasoning effort.
constexpr std::pair<std::string_view, std::int64_t> effort_budgets[] = {
    {"none", 0}, {"low", 2048}, {"minimal", 1024}, {"medium", 8192}, {"high", 16'384}};
constexpr std::int64_t max_budget_tokens = 24'576;

bool is_name_character(char c) {
  return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') || c == '_' || c == '-';
}

std::optional<Json> parse_arguments(const ToolCall& call) {
  auto value = Json::try_parse(call.arguments);
  if (value && value->is_object() && value->depth() <= Json::max_depth / 2) return value;
  return std::nullopt;
}

Json wrap_invalid_arguments(const ToolCall& call) {
  return make_object({{"invalid_arguments", value_if(!trim(call.arguments).empty(), call.arguments)}});
}

/// Returns the instruction that makes up for the difference between `request.format` and `sent_format`.
std::string make_format_instruction(const Request& request, Format sent_format) {
  if (request.format == Format::text || sent_format == Format::schema) return "";
  if (request.format == Format::schema && request.declarations != nullptr &&
      request.declarations->answer_schema.is_object()) {
    return "Give your final answer as JSON, with no other text, that matches this JSON Schema:\n" +
           request.declarations->answer_schema.dump();
  }
  // OpenAI and DeepSeek reject JSON mode unless a message contains the word "JSON".
  return request.instructions.contains("JSON") ? "" : "Give your final answer as JSON.";
}

}  // namespace

Json make_object(Json::Members members) {
  std::erase_if(members, [](const Json::Member& member) { return member.value.is_null(); });
  return Json::object(std::move(members));
}

Json merge_json(const Json& base, const Json& patch) {
  if (!base.is_object() || !patch.is_object()) return patch;
  Json::Members members;
  for (const auto& [key, value] : base.members()) {
    const Json* replacement = patch.find(key);
    members.push_back({key, replacement != nullptr ? merge_json(value, *replacement) : value});
  }
  for (const auto& member : patch.members()) {
    if (base.find(member.key) == nullptr) members.push_back(member);
  }
  return Json::object(std::move(members));
}

void merge_serialized_json(std::string& out, std::size_t offset, const Json& patch) {
  const Json base = Json::parse(std::string_view(out).substr(offset), 8 * Json::max_depth);
  out.resize(offset);
  merge_json(base, patch).dump_to(out);
}

RequestBody::RequestBody(const Request& request) : extra_(request.extra) {
  std::size_t size = 512 + request.instructions.size();
  if (request.declarations != nullptr) size += request.declarations->tools_wire.bytes.size();
  for (const MessagePtr& message : request.messages) {
    size += 64 + std::max(message->wire.bytes.size(), message->text.size() * 9 / 8 + 96);
  }
  text_.reserve(size);
}

void RequestBody::add_member(std::string_view key, const Json& value) {
  if (!value.is_null()) value.dump_to(open_member(key));
}

std::string& RequestBody::open_member(std::string_view key) {
  close_member();
  text_.append(text_.empty() ? "{\"" : ",\"").append(key).append("\":");
  key_ = key;
  value_offset_ = text_.size();
  return text_;
}

void RequestBody::close_member() {
  const Json* patch = key_.empty() ? nullptr : extra_.find(key_);
  if (patch == nullptr) return;
  merge_serialized_json(text_, value_offset_, *patch);
  extra_ = extra_.without(key_);
}

std::string RequestBody::finish() {
  close_member();
  for (const auto& [key, value] : extra_.members()) value.dump_to(append_quoted(text_, ",", key) += ':');
  return std::move(text_.append("}"));
}

std::string& start_item(std::string& list) { return list.empty() || list.back() == '[' ? list : list += ','; }

void append_message(std::string& list, const Target& target, const Message& message, MessageWriter write_message) {
  WireCache& wire = message.wire;
  const std::string& text = message.text;
  const std::string_view bytes = get_cached_bytes(wire, target, [&] {
    std::string items;
    items.reserve(text.size() + 256);
    write_message(items, target, message);
    // The cache omits text that needed no escaping, so that it is not stored twice.
    const std::size_t wrapper_bytes = items.size() - std::min(items.size(), text.size());
    wire.text_offset =
        wrapper_bytes < max_wrapper_bytes && text.size() > wrapper_bytes ? items.find(text) : std::string::npos;
    if (wire.text_offset != std::string::npos) items.erase(wire.text_offset, text.size());
    items.shrink_to_fit();
    return items;
  });
  start_item(list) += bytes.substr(0, wire.text_offset);
  if (wire.text_offset != std::string::npos) list.append(text).append(bytes.substr(wire.text_offset));
}

void append_grouped_messages(std::string& out, const Target& target, const Request& request,
                             MessageWriter write_message, std::string_view assistant_role, std::string_view list_key,
                             bool separates_results) {
  out += '[';
  std::optional<Role> group;
  for (const MessagePtr& message : request.messages) {
    const Role role = message->role == Role::tool && !separates_results ? Role::user : message->role;
    if (role != group) {
      out.append(group ? R"(]},{"role":")" : R"({"role":")").append(role == Role::assistant ? assistant_role : "user");
      out.append("\",\"").append(list_key).append("\":[");
      group = role;
    }
    append_message(out, target, *message, write_message);
  }
  out += group ? "]}]" : "]";
}

const std::string& encode_tool_list(const Target& target, const ToolDeclarations& declarations,
                                    Json (*encode)(const Target&, const ToolDeclaration&)) {
  return get_cached_bytes(declarations.tools_wire, target, [&] {
    std::string list = "[";
    for (const ToolDeclaration& tool : declarations.tools) append_item(list, encode(target, tool).dump());
    return list + "]";
  });
}

std::string_view encode_answer_format(const Target& target, const Request& request,
                                      Json (*encode)(const Target&, const Json&)) {
  return get_cached_bytes(request.declarations->answer_wire, target, [&] {
    const Json format = encode(target, request.declarations->answer_schema);
    return format.is_null() ? "" : format.dump();
  });
}

EffectiveRequestOptions::EffectiveRequestOptions(const Target& target, const Request& request)
    : has_tools(request.declarations != nullptr && !request.declarations->tools.empty()),
      choice(request.tool_choice),
      format(request.format) {
  if (choice == ToolChoice::none && target.has_quirk(quirk::ignores_choice)) has_tools = false;
  if (!has_tools || (is_forced() && target.has_quirk(quirk::no_forced_choice))) choice = ToolChoice::automatic;
  const bool has_schema = request.declarations != nullptr && request.declarations->answer_schema.is_object();
  if (format == Format::schema && (!has_schema || target.has_quirk(quirk::no_schema_format))) format = Format::json;
  if (has_tools && target.has_quirk(quirk::no_format_with_tools)) format = Format::text;
}

std::string build_instructions(const Request& request, Format sent_format) {
  std::string text(trim(request.instructions).empty() ? "" : request.instructions);
  const std::string instruction = make_format_instruction(request, sent_format);
  if (!text.empty() && !instruction.empty()) text += "\n\n";
  return text += instruction;
}

std::string_view get_reasoning_effort(const Request& request) {
  const auto tokens = request.reasoning.to_int();
  if (!tokens) return request.reasoning.string_or("");
  for (const auto& [effort, budget] : effort_budgets) {
    if (*tokens <= budget) return effort;
  }
  return "high";
}

std::optional<std::int64_t> get_reasoning_budget(const Request& request) {
  if (!request.reasoning.is_string()) return request.reasoning.to_int();
  for (const auto& [effort, budget] : effort_budgets) {
    if (request.reasoning.as_string() == effort) return budget;
  }
  return max_budget_tokens;
}

std::string_view replace_blank_text(std::string_view text) { return trim(text).empty() ? "(empty)" : text; }

std::string sanitize_call_id(std::string_view id) {
  if (!id.empty() && id.size() <= max_name_bytes && std::ranges::all_of(id, is_name_character)) return std::string(id);
  return "call_" + compute_digest({id});
}

std::string sanitize_tool_name(std::string_view name) {
  std::string sanitized(name.substr(0, max_name_bytes));
  std::ranges::replace_if(sanitized, std::not_fn(is_name_character), '_');
  if (sanitized.empty() || sanitized.front() < 'A') sanitized.replace(0, 1, "_");  // a digit or a hyphen
  return sanitized;
}

Json make_arguments_object(const ToolCall& call) {
  const auto parsed = parse_arguments(call);
  return parsed ? *parsed : wrap_invalid_arguments(call);
}

std::string make_arguments_text(const ToolCall& call) {
  return parse_arguments(call) ? call.arguments : wrap_invalid_arguments(call).dump();
}

}  // namespace stepwell::models
