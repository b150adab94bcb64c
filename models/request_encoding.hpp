// Functions that the dialects share to encode a request.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include <stepwell/models/model.hpp>

#include "target.hpp"

namespace stepwell::models {

/// Returns an object of the `members` that are not null.
Json make_object(Json::Members members);
/// Returns `base` overridden by `patch`: objects are merged recursively, and any other value is replaced.
Json merge_json(const Json& base, const Json& patch);
/// Merges `patch` into the JSON text that runs from `offset` to the end of `out`.
void merge_serialized_json(std::string& out, std::size_t offset, const Json& patch);
/// Returns `value` if `condition` is true, and otherwise null.
inline Json value_if(bool condition, Json value) { return condition ? std::move(value) : Json(); }
template <class T>
Json to_nullable(const std::optional<T>& value) {
  return value ? Json(*value) : Json();
}

/// Serializes a request body member by member, and merges `Request::extra` into it.
class RequestBody {
 public:
  explicit RequestBody(const Request& request);

  /// Omits the member if `value` is null.
  void add_member(std::string_view key, const Json& value);
  /// Starts a member. The caller appends its JSON.
  std::string& open_member(std::string_view key);
  std::string finish();

 private:
  void close_member();

  Json extra_;  // the members that are not merged yet
  std::string text_;
  std::string_view key_;
  std::size_t value_offset_ = 0;
};

/// Appends a comma to `list`, a partly serialized array, unless it has no item yet.
std::string& start_item(std::string& list);
inline void append_item(std::string& list, std::string_view item) { start_item(list) += item; }

/// Returns the bytes in `cache`, first calling `encode` if they are for another target.
template <class Encode>
const std::string& get_cached_bytes(WireCache& cache, const Target& target, const Encode& encode) {
  if (cache.format != target.format) {
    cache.bytes = encode();
    cache.format = target.format;
  }
  return cache.bytes;
}

/// Appends `message` to `out` in one dialect, as one or more comma-separated array items.
using MessageWriter = void (*)(std::string& out, const Target& target, const Message& message);

/// Appends `message` to `list`, a partly serialized array, through `message.wire`.
void append_message(std::string& list, const Target& target, const Message& message, MessageWriter write_message);

/// Appends `prefix` verbatim, and then `text` as a JSON string.
inline std::string& append_quoted(std::string& out, std::string_view prefix, std::string_view text) {
  Json::quote_to(out.append(prefix), text);
  return out;
}

/// Appends an array of `{role, LIST_KEY: […]}`, in which consecutive messages of one role share an entry. Tool results
/// count as user messages unless `separates_results`.
void append_grouped_messages(std::string& out, const Target& target, const Request& request,
                             MessageWriter write_message, std::string_view assistant_role, std::string_view list_key,
                             bool separates_results);

/// Returns the cached JSON array of `declarations.tools`.
const std::string& encode_tool_list(const Target& target, const ToolDeclarations& declarations,
                                    Json (*encode)(const Target&, const ToolDeclaration&));
/// Returns the cached output format for the answer schema, or an empty string if `encode` returns null.
std::string_view encode_answer_format(const Target& target, const Request& request,
                                      Json (*encode)(const Target&, const Json&));

/// The tool choice and format of a request, downgraded to what the target supports.
struct EffectiveRequestOptions {
  bool has_tools = false;
  ToolChoice choice = ToolChoice::automatic;
  Format format = Format::text;

  EffectiveRequestOptions(const Target& target, const Request& request);
  bool is_forced() const { return choice == ToolChoice::required || choice == ToolChoice::named; }
};

/// Returns `request.instructions`, plus a description of the answer format if `sent_format` does not enforce it.
std::string build_instructions(const Request& request, Format sent_format);

/// Convert `request.reasoning` to an effort or to a token budget. Disabled reasoning is `none`, or 0.
std::string_view get_reasoning_effort(const Request& request);
std::optional<std::int64_t> get_reasoning_budget(const Request& request);

// History may come from a less strict provider, or hold invalid model output. These make it valid for every provider.

/// Returns a placeholder if `text` is blank, which several providers reject.
std::string_view replace_blank_text(std::string_view text);
/// Returns `id` if it has at most 64 letters, digits, `_` and `-`, and otherwise a digest of it.
std::string sanitize_call_id(std::string_view id);
std::string sanitize_tool_name(std::string_view name);
/// Arguments that are not a JSON object are wrapped in one.
Json make_arguments_object(const ToolCall& call);
/// As `make_arguments_object`, but as text. Valid arguments are returned verbatim.
std::string make_arguments_text(const ToolCall& call);

}  // namespace stepwell::models
