#include "runtime/key_waiter.hpp"

#include <algorithm>

#include "runtime/durable_wait.hpp"

namespace stepwell::engine {
namespace {

using namespace std::chrono_literals;

constexpr Duration status_poll_interval = 200ms;
/// How long a worker may take to claim a waiter that has been woken.
constexpr Duration handover_timeout = 1s;

}  // namespace

KeyWaiter::~KeyWaiter() {
  if (is_listening_) run_.get_wakeups().remove_listener(make_key_wait_path(path_));
}

Task<Outcome> KeyWaiter::wait_for_turn(const std::optional<KeyHolder>& holder) {
  if (context_.is_stopping()) co_return Outcome::stopped();
  WakeupScheduler& wakeups = run_.get_wakeups();
  if (join_.path.empty()) wakeups.add_session_waiter(make_key_wait_path(path_));
  // Within a run, the agents pass the session on without the store's queue.
  const bool is_held_by_sibling = join_.path.empty() && holder && holder->run_id == run_.get_id();
  if (!is_registered_ && !is_held_by_sibling) {
    co_await register_waiter();
    co_return Outcome();
  }

  KeyHolder ahead = holder.value_or(KeyHolder());
  if (!holder) ahead.run_id = co_await run_.get_services().get_store().find_first_waiter(join_.key);
  // This run may have become the first, and its wake-up be on its way.
  if (!holder && ahead.run_id == run_.get_id() && std::exchange(rechecked_run_id_, ahead.run_id) != ahead.run_id) {
    co_await register_waiter();
    co_return Outcome();
  }
  const Json holder_json = encode_value(KeyHolder{ahead.run_id, ahead.path});
  open_wait(run_, get_wait_name(), {Wait::Kind::key, path_, details_.with("holder", holder_json)});

  if (!run_.slot && ahead.run_id != run_.get_id() && !ahead.is_suspended) {
    // The run ahead may be a suspect too, and be waiting for this one to make progress.
    if (run_.admission) run_.admission->clear_suspicion();
    if (co_await wait_while_running(ahead.run_id, holder.has_value())) co_return Outcome();
  }
  if (!is_registered_ && !is_held_by_sibling) co_return Outcome();
  wakeups.wake_at_next_claim(path_);
  co_return Outcome::suspended();
}

Task<> KeyWaiter::register_waiter() {
  if (!std::exchange(is_listening_, true)) {
    run_.get_wakeups().add_listener(make_key_wait_path(path_), [this] {
      is_registered_ = false;
      woken_.notify_all();
    });
  }
  is_registered_ = true;
  may_be_first_ = co_await run_.get_journal().join_queue_and_check(join_);
}

/// Returns false if the run `run_id` has stopped without giving way.
Task<bool> KeyWaiter::wait_while_running(const std::string& run_id, bool is_holder) {
  Clock& clock = *run_.get_services().clock;
  for (Time running_at = clock.get_monotonic_time(); is_registered_ && !context_.is_stopping();) {
    const auto other = co_await run_.get_services().get_store().find_run(run_id);
    if (!is_registered_) break;
    if (other && other->status == Status::running) {
      running_at = clock.get_monotonic_time();
    } else {
      // It may have given way just before it stopped.
      if (std::exchange(rechecked_run_id_, run_id) != run_id) break;
      if (is_holder || clock.get_monotonic_time() >= running_at + handover_timeout) co_return false;
      if (co_await run_.get_services().get_store().find_first_waiter(join_.key) != run_id) break;
    }
    const Clock::Timer timer = clock.schedule_timer(status_poll_interval, [this] { woken_.notify_all(); });
    if (is_registered_) co_await woken_.wait(context_.cancellation->get_drain_token());
  }
  co_return true;
}

void KeyWaiter::end_wait() const {
  if (is_wait_open(run_.get_projection(), path_, get_wait_name())) close_wait(run_, path_, get_wait_name());
}

}  // namespace stepwell::engine
