// Converts names and messages to OpenTelemetry's GenAI semantic conventions. Each text is truncated to `max_bytes`.
#pragma once

#include <span>
#include <string>
#include <string_view>

#include <stepwell/engine/event_payloads.hpp>

namespace stepwell::telemetry {

std::string_view to_otel_provider_name(std::string_view provider);
std::string_view to_otel_finish_reason(const engine::ModelReplied& reply);

/// Returns the `parts` of a message.
Json make_message_parts(std::string_view text, std::span<const engine::RequestedCall> calls, std::size_t max_bytes);
/// Returns an item of `gen_ai.input.messages`: a prompt, feedback, or the result of the call with `call_id`.
Json make_input_message(const Event& event, std::string_view call_id, std::size_t max_bytes);
/// Returns the value of `gen_ai.output.messages`.
std::string format_output_messages(std::string_view text, const engine::ModelReplied& reply, std::size_t max_bytes);

}  // namespace stepwell::telemetry
