#include "postgres/health_checker.hpp"

#include <format>

namespace stepwell::storage::postgres {
namespace {

/// Also the least `connect_timeout` that libpq accepts.
constexpr std::chrono::seconds health_check_timeout{2};

}  // namespace

struct HealthChecker::Job : BatchWorker::Job {
  std::int64_t failure_count = 0;
};

HealthChecker::HealthChecker(Executor executor, ConnectionConfig config)
    : config_(std::move(config)),
      worker_(std::move(executor),
              [this](BatchWorker::Batch batch, const std::stop_token& stop) { process_batch(batch, stop); }) {
  config_.connect_timeout = health_check_timeout;
}

Task<> HealthChecker::check_writable(std::int64_t failure_count) {
  Job job;
  job.failure_count = failure_count;
  co_await worker_.run_job(job);
}

/// One check answers all the jobs of `batch`.
void HealthChecker::process_batch(BatchWorker::Batch batch, const std::stop_token& stop) try {
  const std::int64_t failure_count = static_cast<const Job*>(batch.back())->failure_count;
  run_check(failure_count > checked_failure_count_, stop);
  checked_failure_count_ = failure_count;
} catch (const Error& error) {
  connection_.reset();
  throw StoreError(std::format("cannot write to {}: {}", config_.redacted_url, error.what()));
}

void HealthChecker::run_check(bool writes_probe, const std::stop_token& stop) {
  const Statement statement{"SELECT check_writable($1)", {writes_probe ? "t" : "f"}};
  if (connection_) {
    try {
      connection_->run(statement);
      return;
    } catch (const ConnectionError&) {
      // Ignored: the connection may have broken while it was idle.
    }
  }
  connection_.emplace(config_, store_application_name, health_check_timeout, stop).run(statement);
}

}  // namespace stepwell::storage::postgres
