#include "runtime/wakeup_scheduler.hpp"

#include <algorithm>
#include <charconv>

#include <stepwell/engine/path.hpp>

namespace stepwell::engine {

/// A smaller difference between the two clocks is rounding, and not a step.
constexpr Duration min_clock_step{100};

void WakeupScheduler::wake_path(std::string_view path) {
  for (;; path = get_parent_path(path)) {
    if (const auto found = listeners_.find(std::string(path)); found != listeners_.end()) found->second();
    if (path.empty()) return;
    wake_item(path);
  }
}

void WakeupScheduler::wake_item(std::string_view path) {
  const auto found = suspended_items.find(get_parent_path(path));
  if (found == suspended_items.end()) return;
  const std::string_view name = get_basename(path);
  std::size_t index = 0;
  if (std::from_chars(name.begin(), name.end(), index).ec != std::errc()) return;
  SuspendedItems& items = found->second;
  if (items.dormant.erase(index) == 0) return;
  items.woken.insert(index);
  if (items.on_wake) items.on_wake();
}

void WakeupScheduler::schedule_wakeup(const std::string& path, Time time, bool keeps_run_loaded) {
  const auto [entry, is_new] = wakeups_.try_emplace({time, path}, clock_.get_monotonic_time() + (time - clock_.now()));
  entry->second.keeps_run_loaded |= keeps_run_loaded;
  if (is_new && entry == wakeups_.begin()) start_timer();
}

void WakeupScheduler::start_timer() {
  timer_.reset();
  if (wakeups_.empty()) return;
  timer_ = clock_.schedule_timer(wakeups_.begin()->second.monotonic_time - clock_.get_monotonic_time(),
                                 [this] { fire_due_wakeups(); });
}

void WakeupScheduler::fire_due_wakeups() {
  const Time now = clock_.now();
  const Time monotonic_now = clock_.get_monotonic_time();
  while (!wakeups_.empty() &&
         (wakeups_.begin()->first.first <= now || wakeups_.begin()->second.monotonic_time <= monotonic_now)) {
    const Key key = std::move(wakeups_.extract(wakeups_.begin()).key());
    if (key.first > now + min_clock_step) elapsed_.insert(key);
    wake_path(key.second);
  }
  start_timer();
}

std::optional<Time> WakeupScheduler::find_next_wakeup(const RunProjection& projection) {
  // Work that waits again schedules its wake-up again.
  while (!wakeups_.empty() && !contains_path_under(projection.open_wait_names, wakeups_.begin()->first.second))
    wakeups_.erase(wakeups_.begin());
  if (wakeups_.empty()) return std::nullopt;
  return wakeups_.begin()->first.first;
}

bool WakeupScheduler::should_linger(const RunProjection& projection, Duration linger) const {
  const Time deadline = clock_.get_monotonic_time() + linger;
  for (const auto& [key, wakeup] : wakeups_) {
    if (wakeup.monotonic_time > deadline) return false;
    if (wakeup.keeps_run_loaded && contains_path_under(projection.open_wait_names, key.second)) return true;
  }
  return false;
}

void WakeupScheduler::wake_session_waiters() {
  for (const std::string& path : std::exchange(session_waiter_paths_, {})) wake_path(path);
}

void WakeupScheduler::take_over(WakeupScheduler& previous) {
  suspended_items = std::move(previous.suspended_items);
  suspended_rounds = std::move(previous.suspended_rounds);
  wakeups_ = std::move(previous.wakeups_);
  elapsed_ = std::move(previous.elapsed_);
  for (const std::string& path : previous.external_waiter_paths_) wake_path(path);
  fire_due_wakeups();
}

}  // namespace stepwell::engine
