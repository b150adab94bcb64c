// The names and attributes of spans, following OpenTelemetry's GenAI conventions. A span refers to the strings that
// these functions are given, so they must outlive its emission.
#pragma once

#include <stepwell/engine/event_payloads.hpp>

#include "telemetry/tracing/span.hpp"

namespace stepwell::telemetry {

/// Reinitializes `span` for an `operation` at `path`, and keeps the capacity of its attributes.
void reset_span(Span& span, const RunInfo& run, std::string_view operation, std::string_view path);

/// Does nothing if `value` is empty.
void add_string_attribute(Span& span, std::string_view key, std::string_view value);
/// Adds the two parts of `qualified_name`, which is `provider:model`, and returns the second.
std::string_view add_model_attributes(Span& span, std::string_view qualified_name);
/// Adds the finish reason and the usage.
void add_reply_attributes(Span& span, const engine::ModelReplied& reply);
void add_workflow_attributes(Span& span, const RunInfo& run, std::string_view version);
void add_tool_attributes(Span& span, std::string_view tool, std::string_view call_id, std::string_view arguments);

/// `message` may quote an argument or a reply, so it is content: `type` replaces it if `max_content_bytes` is 0.
void set_error_status(Span& span, std::string_view type, std::string_view message, std::size_t max_content_bytes);

/// Returns the name of the step at `path` without an item index or round number, so span names have low cardinality.
std::string_view get_step_name(std::string_view path);

}  // namespace stepwell::telemetry
