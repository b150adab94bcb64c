#pragma once

#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <unordered_map>

#include <stepwell/base/async.hpp>
#include <stepwell/engine/run_projection.hpp>

namespace stepwell::engine {

/// How far a suspended `for_each` has come, so that executing it again costs only the items that have been woken.
struct SuspendedItems {
  Json items;
  std::size_t next_index = 0;     ///< of the first item that has not been entered
  std::set<std::size_t> dormant;  ///< suspended, and in no task group
  std::set<std::size_t> woken;    ///< were dormant
  std::function<void()> on_wake;  ///< set while the `for_each` is executing
};

/// A wait holds no coroutine: it returns `Outcome::suspended`. This tells the work above it when to execute it again.
class WakeupScheduler {
 public:
  explicit WakeupScheduler(Clock& clock) : clock_(clock) {}

  /// `listener` is called for each wake-up within `path`. A path has one listener.
  void add_listener(const std::string& path, std::function<void()> listener) { listeners_[path] = std::move(listener); }
  void remove_listener(const std::string& path) { listeners_.erase(path); }

  void wake_path(std::string_view path);
  /// If `keeps_run_loaded`, a run that has nothing else to do may stay in memory until `time`.
  void schedule_wakeup(const std::string& path, Time time, bool keeps_run_loaded);
  /// Whether the wake-up of `path` for `time` has come, although the wall clock has since stepped back.
  bool has_elapsed(const std::string& path, Time time) const { return elapsed_.contains({time, path}); }
  /// The time of the earliest wake-up that an open wait depends on.
  std::optional<Time> find_next_wakeup(const RunProjection& projection);
  /// Whether such a wake-up keeps the run loaded, and comes within `linger`.
  bool should_linger(const RunProjection& projection, Duration linger) const;

  /// `path` is also woken when the run is next claimed, as what it waits for is outside the journal.
  void wake_at_next_claim(const std::string& path) { external_waiter_paths_.insert(path); }
  /// `path` waits for the session, until the next `wake_session_waiters`.
  void add_session_waiter(const std::string& path) { session_waiter_paths_.insert(path); }
  void wake_session_waiters();

  /// Stops the timer, as the run is being released.
  void stop_timer() { timer_.reset(); }
  /// Continues from the state of the same run's previous claim, and wakes what has become due since.
  void take_over(WakeupScheduler& previous);

  /// Each is keyed by the path of a step that is suspended or executing.
  std::map<std::string, SuspendedItems, std::less<>> suspended_items;
  std::map<std::string, std::int64_t> suspended_rounds;

 private:
  using Key = std::pair<Time, std::string>;
  struct Wakeup {
    Time monotonic_time;
    bool keeps_run_loaded = false;
  };

  void wake_item(std::string_view path);
  void fire_due_wakeups();
  void start_timer();

  Clock& clock_;
  std::unordered_map<std::string, std::function<void()>> listeners_;
  std::map<Key, Wakeup> wakeups_;
  std::set<Key> elapsed_;
  Clock::Timer timer_;  // for the first of `wakeups_`
  std::set<std::string> external_waiter_paths_;
  std::set<std::string> session_waiter_paths_;
};

}  // namespace stepwell::engine
