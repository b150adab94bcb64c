#include "testing/virtual_clock.hpp"

#include <algorithm>

namespace stepwell::testing {
namespace {

/// Bounds the error if the engine was not idle after all: it cannot reach a timeout, however slow the machine is.
constexpr Duration max_clock_step{100};

}  // namespace

void VirtualClock::advance(Duration duration) {
  const Time target = time_.load() + duration;
  for (auto deadline = get_next_deadline(); deadline && *deadline <= target; deadline = get_next_deadline()) {
    time_ = std::max(time_.load(), *deadline);
    fire_expired_timers();
  }
  time_ = target;
}

Task<> VirtualClock::run_with_time_skipping(Task<> operation) {
  bool has_skipping_ended = false;
  AsyncConditionVariable skipping_ended;
  std::exception_ptr error;
  is_skipping_enabled_ = true;
  spawn(executor_, skip_idle_time(), [&](const std::exception_ptr&) {
    has_skipping_ended = true;
    skipping_ended.notify_all();
  });
  try {
    co_await std::move(operation);
  } catch (...) {
    error = std::current_exception();
  }
  is_skipping_enabled_ = false;
  changed_.notify_all();
  while (!has_skipping_ended) co_await skipping_ended.wait();
  if (error) std::rethrow_exception(error);
}

Task<> VirtualClock::skip_idle_time() {
  while (is_skipping_enabled_) {
    const std::optional<Time> deadline = get_next_deadline();
    if (!deadline) {
      co_await changed_.wait();
    } else if (probes_.is_user_code_running()) {
      co_await await_deadline_in_real_time(*deadline);
    } else {
      was_read_ = false;
      co_await probes_.await_store();
      if (is_skipping_enabled_ && !was_read_ && !probes_.is_user_code_running() && get_next_deadline() == deadline)
        advance(std::clamp(*deadline - time_.load(), Duration::zero(), max_clock_step));
    }
  }
}

Task<> VirtualClock::await_deadline_in_real_time(Time deadline) {
  bool has_elapsed = false;
  const Timer timer = real_clock_->schedule_timer(deadline - time_.load(), [&] {
    has_elapsed = true;
    changed_.notify_all();
  });
  while (is_skipping_enabled_ && probes_.is_user_code_running() && get_next_deadline() == deadline) {
    if (has_elapsed) co_return advance(std::max(deadline - time_.load(), Duration::zero()));
    co_await changed_.wait();
  }
}

}  // namespace stepwell::testing
