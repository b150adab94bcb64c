#pragma once

#include <memory>
#include <optional>

#include "runtime/execution_context.hpp"

namespace stepwell::engine {

/// Takes one claimed run as far as it can go, and releases its claim. Both functions throw the error that halted the
/// run, if any.
class RunExecutor {
 public:
  /// `budget` may be null.
  explicit RunExecutor(RunContext& run, std::shared_ptr<Budget> budget = nullptr)
      : run_(run), projection_(run.get_projection()), budget_(std::move(budget)) {}

  Task<> execute();
  /// Releases the run without executing it: as failed with `failure`, or else as queued.
  Task<> release_unstarted(std::optional<Failure> failure);

 private:
  Task<Outcome> execute_workflow();
  Task<bool> wait_for_wakeup();
  RunStopped make_stop(const Outcome& outcome) const;
  Task<bool> release_claim(RunStopped stopped);
  Task<> rethrow_error();

  RunContext& run_;
  const RunProjection& projection_;
  std::shared_ptr<Budget> budget_;
  bool is_crash_loop_ = false;
  bool has_left_queues_ = false;
  bool is_woken_ = false;
  AsyncConditionVariable woken_;
};

}  // namespace stepwell::engine
