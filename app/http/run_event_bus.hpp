#pragma once

#include <map>
#include <optional>
#include <string>
#include <utility>

#include <stepwell/engine/engine.hpp>

namespace stepwell::app::service {

class RunSubscription;

struct RunSuccess {
  Json result;
  Usage usage;
  Time finished_at;
};

/// The latest progress of a run's calls, by path.
using ProgressByPath = std::map<std::string, Progress>;

/// Delivers each event and progress report to the subscriptions of its run. Access it only on the engine's executor.
class RunEventBus {
 public:
  /// Returns a bus that receives the events of an engine constructed from `options`.
  static std::shared_ptr<RunEventBus> attach(EngineOptions& options);

 private:
  friend class RunSubscription;

  void handle_event(const RunInfo& run, const Event& event);
  void handle_progress(const RunInfo& run, const Progress& progress);

  std::multimap<std::string, RunSubscription*> subscriptions_;
  std::map<std::string, ProgressByPath> running_progress_;  // by run id, for subscribers that arrive later
};

/// Records the events that this process writes for one run. Events of other processes require polling.
class RunSubscription {
 public:
  RunSubscription(RunEventBus& event_bus, const std::string& run_id)
      : event_bus_(event_bus), iterator_(event_bus.subscriptions_.emplace(run_id, this)) {}
  RunSubscription(const RunSubscription&) = delete;
  RunSubscription& operator=(const RunSubscription&) = delete;
  ~RunSubscription() { event_bus_.subscriptions_.erase(iterator_); }

  std::size_t get_event_count() const { return event_count_; }
  bool has_seen(Event::Kind kind) const { return (kind_mask_ & get_kind_bit(kind)) != 0; }
  void reset_events() { event_count_ = kind_mask_ = 0; }
  /// Has a value if the latest event is the `run_stopped` of a successful run.
  const std::optional<RunSuccess>& get_success() const { return success_; }

  /// Starts to collect progress, with the latest report of each running call.
  void subscribe_to_progress();
  /// Each removes what it returns. A newer report replaces one that has not been taken.
  ProgressByPath take_progress() { return std::exchange(progress_, {}); }
  std::optional<Progress> take_progress(const std::string& path);

  /// Completes on the next event or collected progress, after `timeout`, on a stop request or on `wake`.
  Task<> wait(Clock& clock, Duration timeout, std::stop_token stop);
  void wake() { wake_signal_.notify_all(); }

 private:
  friend class RunEventBus;
  static unsigned get_kind_bit(Event::Kind kind) { return 1U << static_cast<unsigned>(kind); }

  RunEventBus& event_bus_;
  std::multimap<std::string, RunSubscription*>::iterator iterator_;
  std::size_t event_count_ = 0;
  unsigned kind_mask_ = 0;
  std::optional<RunSuccess> success_;
  bool collects_progress_ = false;
  ProgressByPath progress_;
  AsyncConditionVariable wake_signal_;
};

/// The interval for polling the store for changes by other processes.
inline constexpr Duration poll_interval{500};

}  // namespace stepwell::app::service
