#pragma once

#include <cstddef>
#include <string>

namespace stepwell::models {

/// Flags for how a provider or a model deviates from its dialect. catalog.cpp assigns them.
namespace quirk {
enum : unsigned {
  max_completion_tokens = 1U << 0,    ///< the output limit is `max_completion_tokens`, not `max_tokens`
  strict = 1U << 1,                   ///< supports OpenAI's strict schemas
  no_schema_format = 1U << 2,         ///< cannot constrain output to a schema
  no_format_with_tools = 1U << 3,     ///< with a format, rejects tools or never calls them
  no_forced_choice = 1U << 4,         ///< rejects a `tool_choice` that forces a call
  ignores_choice = 1U << 5,           ///< ignores `tool_choice: none`, so tools must be omitted
  no_sampling = 1U << 6,              ///< rejects `temperature`
  reasoning_model = 1U << 7,          ///< rejects `temperature` while reasoning is enabled (OpenAI)
  reasons_by_default = 1U << 8,       ///< reasoning is enabled unless the effort is `none`
  tools_stop_reasoning = 1U << 9,     ///< with tools, the effort must be `none`
  thinking_budget = 1U << 10,         ///< takes a token budget for reasoning, not an effort
  bound_thinking = 1U << 11,          ///< a thinking signature also covers the preceding history
  reasoning_object = 1U << 12,        ///< takes `reasoning: {…}` instead of `reasoning_effort`
  reasoning_content = 1U << 13,       ///< every message with calls needs this field
  explicit_cache_control = 1U << 14,  ///< caches prompts only if sent `cache_control`
  short_ids = 1U << 15,               ///< a call's id has at most 40 characters
  nine_character_ids = 1U << 16,      ///< a call's id is nine letters or digits
  any_for_required = 1U << 17,        ///< `tool_choice: required` is spelt `any`
  no_stream_options = 1U << 18,       ///< rejects `stream_options`, and always sends usage
  no_user_after_tool = 1U << 19,      ///< only the assistant may follow a tool's message
  api_key_header = 1U << 20,          ///< some of its routes take the key only as `api-key`
  no_effort_with_tools = 1U << 21,    ///< with tools, the effort must be omitted
};
}  // namespace quirk

/// One model of one provider, as a dialect sees it.
struct Target {
  std::string model;
  std::string origin;      ///< `provider:model`, which tags opaque data
  std::size_t format = 0;  ///< the key of a `WireCache`: equal for targets that are sent the same bytes
  unsigned quirks = 0;

  bool has_quirk(unsigned quirk) const noexcept { return (quirks & quirk) != 0; }
  bool operator==(const Target&) const = default;
};

}  // namespace stepwell::models
