#include "telemetry/tracing/batch_span_processor.hpp"

#include <algorithm>
#include <format>
#include <utility>

namespace stepwell::telemetry {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t max_batch_bytes = std::size_t{1} << 20;
constexpr std::size_t max_queue_bytes = std::size_t{64} << 20;
constexpr int max_export_attempts = 5;
constexpr Duration initial_backoff = 500ms;
constexpr Duration max_backoff = 30s;
constexpr Duration shutdown_batch_timeout = 1s;
constexpr Duration shutdown_timeout = 5s;

}  // namespace

BatchSpanProcessor::BatchSpanProcessor(const OtlpEncoding& encoding, BatchConfig config,
                                       Tracing::WarningHandler on_warning)
    : encoding_(encoding), config_(config), on_warning_(std::move(on_warning)) {}

std::shared_ptr<BatchSpanProcessor> BatchSpanProcessor::start(SpanExporter exporter, const OtlpEncoding& encoding,
                                                              BatchConfig config, Tracing::WarningHandler on_warning) {
  std::shared_ptr<BatchSpanProcessor> processor(new BatchSpanProcessor(encoding, config, std::move(on_warning)));
  processor->thread_ = std::thread([processor, exporter = std::move(exporter)]() mutable {
    processor->run_export_loop(exporter);
    exporter = nullptr;  // blocks during a DNS lookup
    const Lock lock(processor->mutex_);
    processor->has_thread_exited_ = true;
    processor->state_changed_.notify_all();
  });
  return processor;
}

bool BatchSpanProcessor::is_full(const Batch& batch) const {
  return batch.span_count >= config_.max_batch_span_count || batch.bytes.size() >= max_batch_bytes;
}

void BatchSpanProcessor::enqueue(const Span& span) {
  const Lock lock(mutex_);
  if (is_shutting_down_ || span_count_ >= config_.max_queue_span_count || byte_count_ >= max_queue_bytes) {
    ++dropped_span_count_;
    return;
  }
  if (queue_.empty() || is_full(queue_.back())) queue_.emplace_back().bytes = std::exchange(spare_buffer_, {});
  Batch& batch = queue_.back();
  const std::size_t previous_size = batch.bytes.size();
  encoding_.append_span(batch.bytes, span);
  byte_count_ += batch.bytes.size() - previous_size;
  ++span_count_;
  ++batch.span_count;
  if (is_full(batch)) state_changed_.notify_all();
}

void BatchSpanProcessor::run_export_loop(const SpanExporter& exporter) {
  Lock lock(mutex_);
  while (!export_stop_.stop_requested() && !(is_shutting_down_ && queue_.empty())) {
    state_changed_.wait_for(lock, config_.schedule_delay,
                            [this] { return is_shutting_down_ || (!queue_.empty() && is_full(queue_.front())); });
    if (queue_.empty()) continue;
    Batch batch = std::move(queue_.front());
    queue_.pop_front();
    last_error_ = export_with_retry(exporter, batch, lock);
    if (!last_error_.empty() && is_shutting_down_) return;

    if (!last_error_.empty()) dropped_span_count_ += batch.span_count;
    span_count_ -= batch.span_count;
    byte_count_ -= batch.bytes.size();
    batch.bytes.clear();
    spare_buffer_ = std::move(batch.bytes);
    state_changed_.notify_all();
    if (!is_shutting_down_ && SteadyClock::now() >= next_warning_time_) report_dropped_spans(lock);
  }
}

/// Returns the last attempt's error message, which is empty on success.
std::string BatchSpanProcessor::export_with_retry(const SpanExporter& exporter, const Batch& batch, Lock& lock) {
  for (int attempt = 1;; ++attempt) {
    lock.unlock();
    const ExportResult result = exporter(batch.bytes, export_stop_.get_token());
    lock.lock();
    if (!result.retry_after || attempt == max_export_attempts || is_shutting_down_) return result.error_message;
    const Duration backoff = std::clamp(*result.retry_after, initial_backoff * (1 << (attempt - 1)), max_backoff);
    state_changed_.wait_for(lock, backoff, [this] { return is_shutting_down_; });
  }
}

void BatchSpanProcessor::report_dropped_spans(Lock& lock) {
  if (dropped_span_count_ == 0) return;
  const std::size_t count = std::exchange(dropped_span_count_, 0);
  const std::string message = std::format("dropped {} span{}: {}", count, count == 1 ? "" : "s",
                                          last_error_.empty() ? "the export queue was full" : last_error_);
  next_warning_time_ = SteadyClock::now() + 1min;
  is_reporting_ = true;
  lock.unlock();
  on_warning_(message);
  lock.lock();
  is_reporting_ = false;
  state_changed_.notify_all();
}

void BatchSpanProcessor::shut_down() {
  Lock lock(mutex_);
  is_shutting_down_ = true;
  state_changed_.notify_all();
  const auto deadline = SteadyClock::now() + shutdown_timeout;
  for (bool has_progressed = true; has_progressed && !has_thread_exited_;) {
    has_progressed = state_changed_.wait_until(
        lock, std::min(SteadyClock::now() + shutdown_batch_timeout, deadline),
        [this, previous_count = span_count_] { return has_thread_exited_ || span_count_ != previous_count; });
  }
  export_stop_.request_stop();
  const bool has_exited = state_changed_.wait_for(lock, 200ms, [this] { return has_thread_exited_; });
  state_changed_.wait(lock, [this] { return !is_reporting_; });
  dropped_span_count_ += span_count_;
  report_dropped_spans(lock);
  lock.unlock();
  // A thread that is still running is blocked in a call that cannot be cancelled.
  has_exited ? thread_.join() : thread_.detach();
}

}  // namespace stepwell::telemetry
