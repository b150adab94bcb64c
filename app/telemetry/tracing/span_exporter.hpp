#pragma once

#include <functional>
#include <optional>
#include <stop_token>
#include <string>

#include "telemetry/tracing/otel_config.hpp"

namespace stepwell::telemetry {

struct ExportResult {
  std::string error_message;            ///< empty on success
  std::optional<Duration> retry_after;  ///< set if the error is retryable; 0 leaves the backoff to the caller
};

/// Exports encoded `spans`. Blocks, but returns soon after `stop` is requested.
using SpanExporter = std::function<ExportResult(const std::string& spans, const std::stop_token& stop)>;

SpanExporter make_otlp_exporter(CollectorConfig collector);
/// Writes to stderr, because stdout is for results.
SpanExporter make_console_exporter();

/// Writes `lines`, with control characters escaped. Ignores write errors.
void write_to_stderr(std::string_view lines);

}  // namespace stepwell::telemetry
