#include <unordered_map>

#include <stepwell/tracing.hpp>

#include "telemetry/tracing/batch_span_processor.hpp"
#include "telemetry/tracing/span_tracker.hpp"

namespace stepwell {
namespace telemetry {
namespace {

/// Dispatches an engine's events to one `SpanTracker` per active run. Used only on the engine's executor.
class Tracer {
 public:
  explicit Tracer(SpanEmitter emitter) : emitter_(std::move(emitter)) {}
  /// Copies of the options may be given to several engines, so each copy tracks only its own runs.
  Tracer(const Tracer& other) : emitter_(other.emitter_) {}
  Tracer& operator=(const Tracer&) = delete;

  void handle_event(const RunInfo& run, const Event& event) {
    if (!run.sampled) return;
    const bool is_start = event.kind == Event::Kind::run_created || event.kind == Event::Kind::run_resumed;
    if (const auto found = trackers_.find(run.id); found != trackers_.end()) {
      if (!is_start && event.kind != Event::Kind::run_stopped)
        return found->second.handle_event(event, *run.projection);
      // A run whose store failed has no `run_stopped`, so its spans end as interrupted when it resumes.
      const auto stopped = is_start ? engine::RunStopped() : engine::decode_payload<engine::RunStopped>(event.data);
      found->second.close_all_spans(event.at, stopped, *run.projection);
      trackers_.erase(found);
    }
    if (is_start) trackers_.try_emplace(run.id, run, event.at, emitter_);
  }

 private:
  SpanEmitter emitter_;
  std::unordered_map<std::string, SpanTracker> trackers_;
};

}  // namespace
}  // namespace telemetry

Tracing::Tracing(EngineOptions& options, WarningHandler on_warning) {
  using telemetry::BatchSpanProcessor;
  if (!on_warning)
    on_warning = [](const std::string& message) { telemetry::write_to_stderr("warning: " + message + '\n'); };
  const telemetry::OtelConfig config = telemetry::read_otel_config(on_warning);
  if (const auto& collector = config.collector)
    processors_.push_back(BatchSpanProcessor::start(make_otlp_exporter(*collector), *collector->encoding,
                                                    config.batch_config, on_warning));
  if (config.has_console_exporter)
    processors_.push_back(BatchSpanProcessor::start(telemetry::make_console_exporter(), telemetry::json_encoding,
                                                    config.batch_config, on_warning));
  if (processors_.empty()) return;

  const auto emit = [processors = processors_](const telemetry::Span& span) {
    for (const auto& processor : processors) processor->enqueue(span);
  };
  options.sample = config.sampler;
  options.on_event = [tracer = telemetry::Tracer({emit, config.max_content_bytes}),
                      next_handler = std::move(options.on_event)](const RunInfo& run, const Event& event) mutable {
    if (next_handler) next_handler(run, event);
    tracer.handle_event(run, event);
  };
}

Tracing::~Tracing() {
  for (const auto& processor : processors_) processor->shut_down();
}

}  // namespace stepwell
