#include "telemetry/tracing/span_attributes.hpp"

#include <stepwell/base/text.hpp>
#include <stepwell/engine/path.hpp>

#include "telemetry/tracing/otlp.hpp"
#include "telemetry/tracing/semantic_conventions.hpp"

namespace stepwell::telemetry {

void reset_span(Span& span, const RunInfo& run, std::string_view operation, std::string_view path) {
  span.attributes.clear();
  span = {.trace_id = run.trace_id, .operation = operation, .attributes = std::move(span.attributes)};
  if (operation != "step") add_string_attribute(span, "gen_ai.operation.name", operation);
  add_string_attribute(span, "stepwell.run.id", run.id);
  add_string_attribute(span, path_key, path);
}

void add_string_attribute(Span& span, std::string_view key, std::string_view value) {
  if (!value.empty()) span.attributes.push_back({key, value});
}

std::string_view add_model_attributes(Span& span, std::string_view qualified_name) {
  const std::size_t colon = qualified_name.find(':');
  if (colon == std::string_view::npos) return qualified_name;
  const std::string_view model = qualified_name.substr(colon + 1);
  add_string_attribute(span, "gen_ai.provider.name", to_otel_provider_name(qualified_name.substr(0, colon)));
  add_string_attribute(span, "gen_ai.request.model", model);
  return model;
}

void add_reply_attributes(Span& span, const engine::ModelReplied& reply) {
  auto& attributes = span.attributes;
  const Usage& usage = reply.usage;
  attributes.push_back({"gen_ai.response.finish_reasons", Attribute::SingletonArray{to_otel_finish_reason(reply)}});
  attributes.push_back({"gen_ai.usage.input_tokens", usage.input_tokens});
  attributes.push_back({"gen_ai.usage.output_tokens", usage.output_tokens});
  if (usage.cached_tokens != 0) attributes.push_back({"gen_ai.usage.cache_read.input_tokens", usage.cached_tokens});
  if (usage.reasoning_tokens != 0)
    attributes.push_back({"gen_ai.usage.reasoning.output_tokens", usage.reasoning_tokens});
  if (usage.cost != 0) attributes.push_back({"stepwell.cost", usage.cost});
}

void add_workflow_attributes(Span& span, const RunInfo& run, std::string_view version) {
  add_string_attribute(span, "gen_ai.workflow.name", run.workflow);
  add_string_attribute(span, "stepwell.workflow.version", version);
  add_string_attribute(span, "stepwell.tenant", run.tenant);
}

void add_tool_attributes(Span& span, std::string_view tool, std::string_view call_id, std::string_view arguments) {
  add_string_attribute(span, "gen_ai.tool.name", tool);
  add_string_attribute(span, "gen_ai.tool.type", "function");
  add_string_attribute(span, "gen_ai.tool.call.id", call_id);
  add_string_attribute(span, "gen_ai.tool.call.arguments", arguments);
}

void set_error_status(Span& span, std::string_view type, std::string_view message, std::size_t max_content_bytes) {
  span.is_error = true;
  span.error_message = max_content_bytes > 0 && !message.empty() ? truncate_utf8(message, max_content_bytes) : type;
  add_string_attribute(span, "error.type", type);
}

std::string_view get_step_name(std::string_view path) {
  for (;; path = engine::get_parent_path(path)) {
    const std::string_view name = engine::get_basename(path);
    const std::string_view stem = name.substr(0, name.find_last_not_of("0123456789") + 1);
    if (name.size() == path.size() || !(stem.empty() || (stem == "round" && stem != name))) return name;
  }
}

}  // namespace stepwell::telemetry
