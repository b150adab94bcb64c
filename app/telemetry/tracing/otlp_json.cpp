// Protobuf's JSON form, in which 64-bit integers are strings, but with OTLP's hex ids and numbered enums.
#include <algorithm>
#include <format>

#include <stepwell/base/json.hpp>

#include "telemetry/tracing/otlp.hpp"

namespace stepwell::telemetry {
namespace {

void write_value(std::string& out, std::string_view value) { Json::quote_to(out += R"("stringValue":)", value); }
void write_value(std::string& out, std::int64_t value) { out += std::format(R"("intValue":"{}")", value); }
void write_value(std::string& out, double value) { out += std::format(R"("doubleValue":{})", value); }
void write_value(std::string& out, Attribute::SingletonArray array) {
  write_value(out += R"("arrayValue":{"values":[{)", array.item);
  out += "}]}";
}

void write_attributes(std::string& out, std::span<const Attribute> attributes) {
  out += R"("attributes":[)";
  for (const Attribute& attribute : attributes) {
    Json::quote_to(out += &attribute == attributes.data() ? R"({"key":)" : R"(,{"key":)", attribute.key);
    out += R"(,"value":{)";
    std::visit([&out](auto value) { write_value(out, value); }, attribute.value);
    out += "}}";
  }
  out += ']';
}

void append_json_span(std::string& out, const Span& span) {
  Json::quote_to(out += R"({"name":)", std::format("{} {}", span.operation, span.subject));
  out += std::format(R"(,"traceId":"{}","spanId":"{:016x}",)", span.trace_id, span.id);
  if (span.parent_id != 0) out += std::format(R"("parentSpanId":"{:016x}",)", span.parent_id);
  out += std::format(R"("kind":{},"startTimeUnixNano":"{}","endTimeUnixNano":"{}",)", static_cast<int>(span.kind),
                     to_unix_nanoseconds(span.start), to_unix_nanoseconds(span.end));
  write_attributes(out, span.attributes);
  for (const SpanEvent& event : span.events) {
    out += &event == span.events.data() ? R"(,"events":[)" : ",";
    out += std::format(R"({{"timeUnixNano":"{}","name":"{}",)", to_unix_nanoseconds(event.time), event.name);
    const Attribute attributes[] = {{reason_key, event.reason}, {path_key, event.path}};
    write_attributes(out, attributes);
    out += &event == &span.events.back() ? "}]" : "}";
  }
  if (span.is_error) {
    Json::quote_to(out += std::format(R"(,"status":{{"code":{},"message":)", error_status_code), span.error_message);
    out += '}';
  }
  out += "}\n";
}

std::string make_json_request(std::span<const Attribute> resource, std::string_view spans) {
  std::string out = R"({"resourceSpans":[{"resource":{)";
  write_attributes(out, resource);
  out += std::format(R"(}},"scopeSpans":[{{"scope":{{"name":"{}","version":"{}"}},"spans":[)", scope_name,
                     STEPWELL_VERSION);
  out += spans.substr(0, spans.size() - 1);
  std::ranges::replace(out, '\n', ',');
  out += "]}]}]}";
  return out;
}

}  // namespace

const OtlpEncoding json_encoding{"application/json", append_json_span, make_json_request};

}  // namespace stepwell::telemetry
