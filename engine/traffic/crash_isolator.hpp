#pragma once

#include <memory>

#include <stepwell/base/async.hpp>

namespace stepwell::engine {

/// Keeps the runs that may have crashed a process apart, so that only the guilty one reaches `max_crash_count`. A crash
/// counts against every run that was executing.
class CrashIsolator {
 public:
  /// After this many crashes without progress, a run is a suspect, and executes beside no other suspect.
  static constexpr int suspect_crash_count = 2;
  static constexpr int max_crash_count = 5;
  /// A run's last try executes alone. It waits at most this long for the other runs, and excludes them at most as long.
  static constexpr Duration exclusion_timeout = std::chrono::seconds(60);

  /// Held while a run executes.
  class Admission {
   public:
    Admission(CrashIsolator& isolator, bool is_suspect);
    Admission(const Admission&) = delete;
    Admission& operator=(const Admission&) = delete;
    ~Admission();

    /// Lets the next suspect in, as this run has made progress or has opened a durable wait.
    void clear_suspicion();

   private:
    CrashIsolator& isolator_;
    bool is_suspect_;
  };

  explicit CrashIsolator(Clock& clock) : clock_(clock) {}

  /// Whether a run is executing alone, or waiting to.
  bool is_exclusive() const { return is_exclusive_; }
  /// Returns null if a run that has crashed `crash_count` times needs `admit_run`.
  std::unique_ptr<Admission> try_admit_run(int crash_count);
  /// Waits no longer once `stop` fires.
  Task<std::unique_ptr<Admission>> admit_run(int crash_count, std::stop_token stop);

 private:
  Task<> wait_until_idle(std::stop_token stop);
  void end_exclusion();

  Clock& clock_;
  std::size_t executing_count_ = 0;
  bool has_suspect_ = false;
  bool is_exclusive_ = false;
  Clock::Timer exclusion_timer_;
  AsyncConditionVariable changed_;
};

}  // namespace stepwell::engine
