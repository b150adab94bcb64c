#include "cli/batch_runner.hpp"

#include <algorithm>
#include <format>

#include <unistd.h>

#include <stepwell/base/names.hpp>
#include <stepwell/base/text.hpp>

#include "cli/terminal.hpp"

namespace stepwell::app {
namespace {

/// The output buffer holds at most `concurrency` times this many results while an earlier run blocks delivery.
constexpr std::size_t buffered_results_per_slot = 64;

/// Whether `error` affects only one run, unlike an error of configuration, API keys or the store.
bool is_run_specific(const Error& error) {
  static constexpr std::string_view codes[] = {"invalid_input", "id_taken",    "pruned",
                                               "owned",         "unknown_run", "tool_mismatch"};
  return std::ranges::contains(codes, error.code());
}

Status get_unstarted_status(const Error& error) { return error.code() == "owned" ? Status::running : Status::failed; }

Task<> store_run_state(std::optional<RunState>& state, Task<RunState> run) { state = co_await std::move(run); }

}  // namespace

BatchRunner::BatchRunner(CommandContext& context, std::size_t concurrency, std::function<int(const Result&)> on_result)
    : engine_(context.get_engine()),
      concurrency_(concurrency),
      on_result_(std::move(on_result)),
      shows_progress_(is_terminal(STDERR_FILENO) && !context.logs_to_stderr()),
      signal_handler_([this] {
        print_stderr(
            "\nStopping once the effects in flight have finished. Ctrl-C again exits now, and leaves them in doubt.");
        stop_batch(nullptr);
      }),
      delivery_thread_([this] { deliver_in_order(); }) {}

BatchRunner::~BatchRunner() { close_queue(); }

void BatchRunner::stop_batch(std::exception_ptr exception) {
  const std::lock_guard lock(mutex_);
  if (!exception_) exception_ = std::move(exception);
  if (!std::exchange(is_stopping_, true)) engine_.interrupt();
  capacity_available_.notify_all();
}

BatchRunner::Slot* BatchRunner::reserve_slot(Result result, bool has_run) {
  std::unique_lock lock(mutex_);
  capacity_available_.wait(lock, [this] {
    return is_stopping_ || (running_count_ < concurrency_ && slots_.size() / buffered_results_per_slot < concurrency_);
  });
  if (is_stopping_) return nullptr;
  running_count_ += static_cast<std::size_t>(has_run);
  slots_.push_back({std::move(result), !has_run});
  if (!has_run) result_ready_.notify_one();
  return &slots_.back();
}

bool BatchRunner::add(Result result) { return reserve_slot(std::move(result), false) != nullptr; }

bool BatchRunner::add(Result result, Task<RunState> run) {
  Slot* slot = reserve_slot(std::move(result), true);
  if (slot == nullptr) return false;
  spawn(engine_.executor(), store_run_state(slot->result.state, std::move(run)),
        [this, slot](const std::exception_ptr& exception) { complete_slot(*slot, exception); });
  return true;
}

void BatchRunner::complete_slot(Slot& slot, const std::exception_ptr& exception) {
  try {
    if (exception) std::rethrow_exception(exception);
  } catch (const Error& error) {
    is_run_specific(error) ? void(slot.result.error = error) : stop_batch(exception);
  } catch (...) {
    stop_batch(exception);
  }
  const std::lock_guard lock(mutex_);
  slot.is_complete = true;
  --running_count_;
  capacity_available_.notify_one();
  if (&slot == &slots_.front()) result_ready_.notify_one();
}

void BatchRunner::deliver_in_order() {
  while (true) {
    std::unique_lock lock(mutex_);
    result_ready_.wait(lock, [this] { return slots_.empty() ? is_closed_ : slots_.front().is_complete; });
    if (slots_.empty()) return;
    const Result result = std::move(slots_.front().result);
    slots_.pop_front();
    if (running_count_ < concurrency_) capacity_available_.notify_one();
    lock.unlock();

    if (!result.state && !result.error) continue;
    static const bool shares_terminal = isatty(STDOUT_FILENO) != 0;
    if (shows_progress_ && (shares_terminal || !result.state || result.state->status != Status::succeeded)) {
      write_terminal(clear_line);
      last_draw_time_ = {};
    }
    try {
      exit_code_ = combine_exit_codes(exit_code_, on_result_(result));
    } catch (...) {
      stop_batch(std::current_exception());
    }
    if (result.is_pruned()) {
      ++pruned_count_;
    } else {
      ++status_counts_[result.state ? result.state->status : get_unstarted_status(*result.error)];
    }
    ++delivered_count_;
    if (shows_progress_) show_progress(result);
  }
}

void BatchRunner::show_progress(const Result& latest) {
  constexpr std::size_t bar_width = 20;
  const auto now = std::chrono::steady_clock::now();
  if (now - last_draw_time_ < std::chrono::milliseconds(100)) return;
  last_draw_time_ = now;
  const double seconds = std::chrono::duration<double>(now - start_time_).count();
  std::string line =
      std::format("{} done, {:.1f}/s", delivered_count_, static_cast<double>(delivered_count_) / seconds);
  if (const double fraction = std::min(latest.completed_fraction.value_or(0), 1.0); fraction > 0) {
    const auto remaining = std::chrono::seconds(static_cast<std::int64_t>(seconds * (1 - fraction) / fraction));
    line =
        std::format("[{:<{}}] {:3.0f}%  {}, {} left", std::string(static_cast<std::size_t>(fraction * bar_width), '#'),
                    bar_width, fraction * 100, line, format_duration(remaining));
  }
  write_terminal(std::string(clear_line) +
                 truncate_to_line(line + "  (" + format_status_counts() + ")", get_terminal_width() - 1));
}

void BatchRunner::close_queue() {
  {
    const std::lock_guard lock(mutex_);
    is_closed_ = true;
  }
  result_ready_.notify_one();
  if (delivery_thread_.joinable()) delivery_thread_.join();
}

int BatchRunner::finish() {
  close_queue();
  if (shows_progress_) write_terminal(clear_line);
  if (exception_) std::rethrow_exception(exception_);
  return SignalHandler::was_signal_received() ? exit_code::interrupted : exit_code_;
}

std::string BatchRunner::format_status_counts() const {
  std::vector<std::string> parts;
  parts.reserve(status_counts_.size());
  for (const auto& [status, count] : status_counts_)
    parts.push_back(std::format("{} {}", count, enum_to_string(status)));
  if (pruned_count_ > 0) parts.push_back(std::format("{} pruned", pruned_count_));
  return parts.empty() ? "nothing to run" : join_strings(parts, ", ");
}

Json make_unstarted_run_json(const BatchRunner::Result& result, const std::string& message) {
  const RunState state{.status = get_unstarted_status(*result.error), .error = Failure{result.error->code(), message}};
  return state.to_json()
      .with("id", result.id.empty() ? Json() : Json(result.id))
      .without("workflow")
      .without("created")
      .without("updated");
}

}  // namespace stepwell::app
