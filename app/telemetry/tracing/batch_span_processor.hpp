#pragma once

#include <chrono>
#include <condition_variable>
#include <deque>
#include <memory>
#include <mutex>
#include <thread>

#include "telemetry/tracing/span_exporter.hpp"

namespace stepwell::telemetry {

/// A bounded queue of encoded spans, and the thread that exports them in batches. A span that does not fit is dropped,
/// so `enqueue` never waits for the exporter. Thread-safe.
class BatchSpanProcessor {
 public:
  /// The caller must call `shut_down` on the result.
  static std::shared_ptr<BatchSpanProcessor> start(SpanExporter exporter, const OtlpEncoding& encoding,
                                                   BatchConfig config, Tracing::WarningHandler on_warning);

  void enqueue(const Span& span);
  /// Flushes the queue, subject to a timeout. No export or warning starts after it returns.
  void shut_down();

 private:
  using Lock = std::unique_lock<std::mutex>;
  using SteadyClock = std::chrono::steady_clock;

  struct Batch {
    std::string bytes;
    std::size_t span_count = 0;
  };

  BatchSpanProcessor(const OtlpEncoding& encoding, BatchConfig config, Tracing::WarningHandler on_warning);

  bool is_full(const Batch& batch) const;
  void run_export_loop(const SpanExporter& exporter);
  std::string export_with_retry(const SpanExporter& exporter, const Batch& batch, Lock& lock);
  void report_dropped_spans(Lock& lock);

  const OtlpEncoding& encoding_;
  const BatchConfig config_;

  std::mutex mutex_;
  std::condition_variable state_changed_;
  Tracing::WarningHandler on_warning_;
  std::deque<Batch> queue_;
  std::string spare_buffer_;    ///< the last batch's allocation, for reuse
  std::size_t span_count_ = 0;  ///< queued or being exported, like `byte_count_`
  std::size_t byte_count_ = 0;
  std::size_t dropped_span_count_ = 0;  ///< since the last warning
  std::string last_error_;
  SteadyClock::time_point next_warning_time_;
  bool is_reporting_ = false;
  bool is_shutting_down_ = false;
  bool has_thread_exited_ = false;

  std::stop_source export_stop_;
  std::thread thread_;
};

}  // namespace stepwell::telemetry
