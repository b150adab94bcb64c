#pragma once

#include <chrono>
#include <condition_variable>
#include <deque>
#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <thread>

#include "cli/command_context.hpp"
#include "cli/exit_code.hpp"
#include "cli/signal_handler.hpp"

namespace stepwell::app {

/// Executes runs with bounded concurrency and memory, and delivers their results in submission order. It shows progress
/// on a terminal and handles Ctrl-C. Call its methods from one thread.
class BatchRunner {
 public:
  static constexpr std::int64_t default_concurrency = 16;

  /// Has `state`, or `error` if the run could not be started.
  struct Result {
    std::size_t label = 0;
    std::string id;
    std::optional<RunState> state;
    std::optional<Error> error;
    std::optional<double> completed_fraction;

    bool is_pruned() const { return error && error->code() == "pruned"; }
  };

  /// `on_result` is called on a dedicated thread, and returns the exit code for that run.
  BatchRunner(CommandContext& context, std::size_t concurrency, std::function<int(const Result&)> on_result);
  ~BatchRunner();

  /// Blocks until there is capacity, then starts `run`, which supplies the outcome of `result`. Returns false if the
  /// batch is stopping.
  bool add(Result result, Task<RunState> run);
  /// The same, for a `result` that is already complete.
  bool add(Result result);

  /// Waits for all results and returns the exit code. Rethrows an error that stopped the whole batch.
  int finish();
  /// Returns text such as `8 succeeded, 2 waiting`.
  std::string format_status_counts() const;

 private:
  struct Slot {
    Result result;
    bool is_complete = false;
  };

  Slot* reserve_slot(Result result, bool has_run);
  void complete_slot(Slot& slot, const std::exception_ptr& exception);
  void deliver_in_order();
  void show_progress(const Result& latest);
  void stop_batch(std::exception_ptr exception);
  void close_queue();

  Engine& engine_;
  std::size_t concurrency_;
  std::function<int(const Result&)> on_result_;

  std::mutex mutex_;
  std::condition_variable capacity_available_;
  std::condition_variable result_ready_;
  std::deque<Slot> slots_;
  std::size_t running_count_ = 0;
  bool is_closed_ = false;
  bool is_stopping_ = false;
  std::exception_ptr exception_;

  // Accessed only by the delivery thread.
  int exit_code_ = exit_code::succeeded;
  std::map<Status, std::int64_t> status_counts_;
  std::int64_t pruned_count_ = 0;
  std::int64_t delivered_count_ = 0;
  bool shows_progress_;
  std::chrono::steady_clock::time_point start_time_ = std::chrono::steady_clock::now();
  std::chrono::steady_clock::time_point last_draw_time_;

  SignalHandler signal_handler_;
  std::thread delivery_thread_;
};

/// Returns the JSON line for a `result` whose run could not be started, in the shape of a run state.
Json make_unstarted_run_json(const BatchRunner::Result& result, const std::string& message);

}  // namespace stepwell::app
