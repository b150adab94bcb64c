#pragma once

#include <functional>
#include <memory>
#include <string>

#include "common/executor_mailbox.hpp"
#include "runtime/run_context.hpp"

namespace stepwell::engine {

/// Passes the progress of one attempt at a C++ tool to `EngineOptions::on_progress`: the first report at once, and then
/// the latest of each interval. Use it only on the engine's executor.
class ProgressReporter {
 public:
  /// The arguments must outlive the reporter.
  ProgressReporter(RunContext& run, const workflows::Tool& tool, const std::string& path);
  ProgressReporter(const ProgressReporter&) = delete;
  ProgressReporter& operator=(const ProgressReporter&) = delete;
  ~ProgressReporter();

  /// For `Call::Context::on_progress`. The result is thread-safe, and does nothing once the reporter has finished.
  std::function<void(double, std::string)> make_callback() const;
  /// Publishes the pending report, and ignores later ones.
  void finish();

 private:
  /// Returns whether a report was pending.
  bool publish_pending();
  void start_interval();

  RunContext& run_;
  const workflows::Tool& tool_;
  const std::string& path_;
  std::shared_ptr<ExecutorMailbox<Progress>> mailbox_;  // null if nothing listens
  Clock::Timer interval_timer_;
};

}  // namespace stepwell::engine
