// The configuration in the OTEL_* environment variables.
#pragma once

#include <map>
#include <optional>
#include <string>

#include <stepwell/base/http.hpp>
#include <stepwell/tracing.hpp>

#include "telemetry/tracing/otlp.hpp"

namespace stepwell::telemetry {

struct CollectorConfig {
  http::Url url;
  http::Headers headers;
  const OtlpEncoding* encoding = &protobuf_encoding;
  Duration timeout{10'000};
  std::map<std::string, std::string> resource;
};

struct BatchConfig {
  Duration schedule_delay{1'000};
  std::size_t max_batch_span_count = 512;
  std::size_t max_queue_span_count = 65'536;
};

struct Sampler {
  /// Decides by trace id, so every process that executes `run` makes the same decision.
  bool operator()(const RunInfo& run) const;

  bool follows_parent = true;
  double ratio = 1;
};

struct OtelConfig {
  std::optional<CollectorConfig> collector;
  bool has_console_exporter = false;
  BatchConfig batch_config;
  Sampler sampler;
  std::size_t max_content_bytes = 0;  ///< per text; 0 if content capture is off
};

/// The variables may be intended for other programs too, so an invalid value is a warning and never an error.
OtelConfig read_otel_config(const Tracing::WarningHandler& on_warning);

}  // namespace stepwell::telemetry
