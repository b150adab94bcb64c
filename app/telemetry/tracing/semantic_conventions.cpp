#include "telemetry/tracing/semantic_conventions.hpp"

#include <stepwell/base/text.hpp>

namespace stepwell::telemetry {

std::string_view to_otel_provider_name(std::string_view provider) {
  static constexpr std::pair<std::string_view, std::string_view> aliases[] = {
      {"openai-chat", "openai"}, {"gemini", "gcp.gemini"}, {"mistral", "mistral_ai"}, {"azure", "azure.ai.openai"}};
  for (const auto& [name, otel_name] : aliases) {
    if (provider == name) return otel_name;
  }
  return provider;
}

std::string_view to_otel_finish_reason(const engine::ModelReplied& reply) {
  switch (reply.finish_reason) {
    case models::FinishReason::complete:
      return reply.calls.empty() ? "stop" : "tool_call";
    case models::FinishReason::truncated:
      return "length";
    case models::FinishReason::refused:
      return "content_filter";
    case models::FinishReason::malformed:
      return "error";
    default:
      return enum_to_string(reply.finish_reason);
  }
}

Json make_message_parts(std::string_view text, std::span<const engine::RequestedCall> calls, std::size_t max_bytes) {
  Json::Items parts;
  if (!text.empty())
    parts.push_back(Json().with("type", "text").with("content", truncate_with_ellipsis(text, max_bytes)));
  for (const engine::RequestedCall& call : calls) {
    const std::string arguments = truncate_with_ellipsis(call.arguments, max_bytes);
    parts.push_back(Json::object({{"type", "tool_call"},
                                  {"id", call.id},
                                  {"name", call.name},
                                  {"arguments", Json::try_parse(arguments).value_or(arguments)}}));
  }
  return Json::array(std::move(parts));
}

Json make_input_message(const Event& event, std::string_view call_id, std::size_t max_bytes) {
  const Json message = Json().with("role", event.role);
  if (event.role != "tool") return message.with("parts", make_message_parts(event.text, {}, max_bytes));
  Json part = Json().with("type", "tool_call_response").with("response", truncate_with_ellipsis(event.text, max_bytes));
  if (!call_id.empty()) part = part.with("id", call_id);
  return message.with("parts", Json::array(Json::Items{part}));
}

std::string format_output_messages(std::string_view text, const engine::ModelReplied& reply, std::size_t max_bytes) {
  const Json message = Json::object({{"role", "assistant"},
                                     {"parts", make_message_parts(text, reply.calls, max_bytes)},
                                     {"finish_reason", to_otel_finish_reason(reply)}});
  return '[' + message.dump() + ']';
}

}  // namespace stepwell::telemetry
