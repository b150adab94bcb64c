#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include <stepwell/engine/engine.hpp>

namespace stepwell {

namespace telemetry {
class BatchSpanProcessor;
}

/// Exports an engine's runs as OpenTelemetry traces, as configured by the `OTEL_*` environment variables. It does
/// nothing if they select no exporter. It must outlive the engine. docs/observability.md lists the variables and spans.
class Tracing {
 public:
  using WarningHandler = std::function<void(const std::string& message)>;

  /// Sets `options.sample`, and chains a handler onto `options.on_event`. An invalid variable or a dropped span is not
  /// an error: it is reported to `on_warning`, which may be called from any thread and by default writes to stderr.
  explicit Tracing(EngineOptions& options, WarningHandler on_warning = {});
  Tracing(const Tracing&) = delete;
  Tracing& operator=(const Tracing&) = delete;
  /// Flushes the queued spans. Blocks until they are exported, or the collector has not responded for a second.
  ~Tracing();

 private:
  std::vector<std::shared_ptr<telemetry::BatchSpanProcessor>> processors_;
};

}  // namespace stepwell
