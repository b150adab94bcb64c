#include "scheduler/worker.hpp"

namespace stepwell::engine {

constexpr Duration due_run_poll_interval{200};
constexpr Duration delay_after_error = std::chrono::seconds(1);

Worker::Worker(EngineServices& services, RunManager& manager)
    : services_(services),
      manager_(manager),
      queues_(services, [this](const Error& error) { report_error("", std::make_exception_ptr(error)); }),
      slots_(*services.clock, [this] {
        if (has_backlog_) wake_up();
      }) {}

Task<> Worker::run_until_shutdown(std::size_t concurrency) {
  if (is_started() || concurrency == 0)
    throw Error("invalid_usage", "an engine has one worker, of concurrency 1 or more");
  storage::Store& store = services_.open_store(storage::IfMissing::create);
  is_started_ = true;
  slots_.set_capacity(concurrency);
  store.subscribe([this] {
    wake_up();
    manager_.get_poller().start_poll();
  });

  Clock& clock = *services_.clock;
  const std::stop_token stop = services_.shutdown.get_drain_token();
  std::exception_ptr permanent_error;
  while (!stop.stop_requested()) {
    is_woken_ = false;
    bool has_failed = false;
    try {
      if (can_claim()) {
        co_await claim_due_runs();
      } else {
        has_backlog_ = true;
      }
    } catch (const storage::PermanentStoreError&) {
      permanent_error = std::current_exception();
      break;
    } catch (const std::exception&) {
      report_error("", std::current_exception());
      has_failed = true;
    }
    if (has_failed) co_await clock.sleep_for(delay_after_error, stop);
    if (is_woken_) continue;
    const Clock::Timer timer = clock.schedule_timer(due_run_poll_interval, [this] { woken_.notify_all(); });
    co_await woken_.wait(stop);
  }

  store.subscribe(nullptr);
  while (run_count_ > 0) co_await services_.work_ended.wait();
  is_started_ = false;
  services_.work_ended.notify_all();
  if (permanent_error) std::rethrow_exception(permanent_error);
}

/// While loaded runs queue for slots, the runs of other lanes must be able to join that queue.
bool Worker::can_claim() const {
  return is_started_ && (slots_.get_free_count() > 0 || slots_.get_waiter_count() > 0) &&
         !services_.shutdown.is_draining() && !manager_.get_isolator().is_exclusive();
}

Task<> Worker::claim_due_runs() {
  storage::Store& store = services_.get_store();
  storage::ClaimRequest request;
  for (std::string& queue : co_await store.list_due_queues(services_.clock->now())) {
    if (co_await queues_.can_execute(queue)) request.queues.push_back(std::move(queue));
  }
  has_backlog_ = has_due_queue_ = !request.queues.empty();
  if (!has_due_queue_ || !can_claim()) co_return;

  request.excluded_lanes = slots_.list_full_lanes();
  request.last_tenant = last_tenant_;
  request.limit = std::max<std::size_t>(slots_.get_free_count(), 1);
  request.now = services_.clock->now();
  std::vector<storage::ClaimedRun> runs = co_await store.claim_due_runs(request);
  has_backlog_ = runs.size() == request.limit || !request.excluded_lanes.empty();
  for (storage::ClaimedRun& run : runs) {
    const std::string id = run.row.identity.id;
    last_tenant_ = run.row.identity.tenant;
    auto slot = std::make_unique<RunSlot>(slots_, storage::Lane{*last_tenant_, run.queue});
    spawn_run(id, manager_.execute_claimed(std::move(run), std::move(slot), queues_));
  }
}

bool Worker::can_accept_run(const storage::Lane& lane) const {
  return can_claim() && slots_.get_free_count() > 0 && !has_backlog_ && !slots_.is_lane_full(lane);
}

void Worker::accept_run(std::shared_ptr<RunContext> run, storage::Lane lane) {
  run->slot = std::make_unique<RunSlot>(slots_, std::move(lane));
  run->waits_out_outages = true;
  const std::string id = run->get_id();
  spawn_run(id, execute_new_run(std::move(run)));
}

Task<> Worker::execute_new_run(std::shared_ptr<RunContext> run) {
  const auto lock = co_await manager_.get_locks().acquire_lock(run->get_id());
  co_await manager_.execute_run(*run, nullptr);
}

void Worker::spawn_run(const std::string& id, Task<> task) {
  ++run_count_;
  spawn(services_.executor, std::move(task),
        [this, id, owner = services_.owner.lock()](const std::exception_ptr& error) {
          if (error) report_error(id, error);
          if (--run_count_ == 0) services_.work_ended.notify_all();
          // After an error the run is due again at once, and must not be retried in a tight loop.
          if ((has_backlog_ || has_due_queue_) && !error) wake_up();
        });
}

void Worker::report_error(const std::string& id, const std::exception_ptr& error) const {
  if (!services_.options.on_error) return;
  try {
    std::rethrow_exception(error);
  } catch (const Error& known) {
    services_.options.on_error(id, known);
  } catch (const std::bad_alloc&) {
    services_.options.on_error(id, Error("internal_error", "the process ran out of memory, which counts as a crash"));
  } catch (const std::exception& other) {
    services_.options.on_error(id, Error("internal_error", other.what()));
  }
}

void Worker::wake_up() {
  is_woken_ = true;
  woken_.notify_all();
}

}  // namespace stepwell::engine
