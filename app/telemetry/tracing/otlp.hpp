// The two encodings of OTLP's `ExportTraceServiceRequest`.
#pragma once

#include <span>
#include <string>
#include <string_view>

#include "telemetry/tracing/span.hpp"

namespace stepwell::telemetry {

struct OtlpEncoding {
  std::string_view content_type;
  void (*append_span)(std::string& spans, const Span& span);
  /// Returns the request body for `spans`, which `append_span` has encoded.
  std::string (*make_request)(std::span<const Attribute> resource, std::string_view spans);
};

extern const OtlpEncoding protobuf_encoding;
/// Its `append_span` writes one line per span.
extern const OtlpEncoding json_encoding;

inline constexpr std::string_view scope_name = "stepwell";
inline constexpr std::string_view reason_key = "stepwell.reason";
inline constexpr std::string_view path_key = "stepwell.path";
inline constexpr int error_status_code = 2;

inline std::uint64_t to_unix_nanoseconds(Time time) {
  return static_cast<std::uint64_t>(std::chrono::nanoseconds(time.time_since_epoch()).count());
}

}  // namespace stepwell::telemetry
