#include "batch_worker.hpp"

#include <stepwell/storage/store.hpp>

namespace stepwell::storage {

BatchWorker::BatchWorker(Executor executor, BatchHandler handler, RecoveryTask recover)
    : executor_(std::move(executor)),
      handler_(std::move(handler)),
      recover_(std::move(recover)),
      thread_([this](const std::stop_token& stop) { run_worker_loop(stop); }) {}

Task<> BatchWorker::run_job(Job& job) {
  if (pending_jobs_.empty()) post(executor_, [this] { submit_pending_jobs(); });
  pending_jobs_.push_back(&job);
  co_await job.done.wait();
  if (job.error) std::rethrow_exception(job.error);
}

void BatchWorker::submit_pending_jobs() {
  {
    const std::lock_guard lock(mutex_);
    queue_.append_range(pending_jobs_);
  }
  pending_jobs_.clear();
  queue_changed_.notify_one();
}

void BatchWorker::run_worker_loop(const std::stop_token& stop) {
  for (bool is_recovered = true; !stop.stop_requested(); is_recovered = !recover_ || recover_(stop)) {
    std::vector<Job*> batch = wait_for_batch(is_recovered, stop);
    if (batch.empty()) continue;
    process_batch(batch, stop);
    post(executor_, [batch = std::move(batch)] {
      for (Job* job : batch) job->done.notify_all();
    });
  }
}

std::vector<BatchWorker::Job*> BatchWorker::wait_for_batch(bool is_recovered, const std::stop_token& stop) {
  constexpr std::size_t max_batch_bytes = std::size_t{8} << 20;
  constexpr Duration recovery_interval{200};
  const auto has_work = [this] { return !queue_.empty(); };
  std::unique_lock lock(mutex_);
  is_recovered ? queue_changed_.wait(lock, stop, has_work)
               : queue_changed_.wait_for(lock, stop, recovery_interval, has_work);

  std::vector<Job*> batch;
  for (std::size_t bytes = 0; has_work() && bytes < max_batch_bytes; queue_.pop_front()) {
    bytes += batch.emplace_back(queue_.front())->bytes;
  }
  return batch;
}

void BatchWorker::process_batch(Batch batch, const std::stop_token& stop) {
  try {
    handler_(batch, stop);
  } catch (const PermanentStoreError& error) {
    for (Job* job : batch) job->error = std::make_exception_ptr(error);
  } catch (const std::exception& error) {
    const bool retries_individually = batch.size() > 1 && dynamic_cast<const JobError*>(&error) != nullptr;
    for (Job* const& job : batch) {
      if (retries_individually) {
        process_batch({&job, 1}, stop);
      } else {
        job->error = std::make_exception_ptr(StoreError(error.what()));
      }
    }
  }
}

}  // namespace stepwell::storage
