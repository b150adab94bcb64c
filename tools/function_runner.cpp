#include <algorithm>
#include <atomic>

#include <boost/asio/bind_cancellation_slot.hpp>
#include <boost/asio/cancellation_signal.hpp>
#include <boost/asio/co_spawn.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/thread_pool.hpp>
#include <boost/asio/use_awaitable.hpp>

#include <stepwell/base/async.hpp>
#include <stepwell/base/encoding.hpp>
#include <stepwell/tools/functions.hpp>

namespace stepwell::tools {

namespace asio = boost::asio;
using Kind = AttemptResult::Kind;

AttemptResult make_function_result(const std::exception_ptr& exception, Json value) {
  if (!exception) return {.value = std::move(value)};
  try {
    std::rethrow_exception(exception);
  } catch (const Refusal& refusal) {
    return {.kind = Kind::refusal, .reason = decode_diagnostic(refusal.what())};
  } catch (const Transient& transient) {
    return {.kind = Kind::transient, .reason = decode_diagnostic(transient.what())};
  } catch (const std::exception& other) {
    return {.kind = Kind::unknown, .reason = "it threw: " + decode_diagnostic(other.what())};
  } catch (...) {
    return {.kind = Kind::unknown, .reason = "it threw something that is not a std::exception"};
  }
}

/// One execution of a function, which may outlive the attempt that started it.
struct FunctionRunner::Execution {
  Execution(const ToolFunction& function, Json arguments, Call tool_call)
      : tool(function), args(std::move(arguments)), call(std::move(tool_call)) {}

  void finish(AttemptResult attempt) {
    outcome = std::move(attempt);
    finished.notify_all();
  }
  /// The result of an effect that succeeded after its timeout must be kept, so that the effect is not repeated.
  bool is_discardable() const {
    return outcome && (tool.signature.effect == Effect::none || outcome->kind != Kind::result);
  }

  const ToolFunction& tool;
  std::unique_ptr<const ToolFunction> owned_tool;  // `tool`, for `run_once`
  Json args;
  Call call;
  std::chrono::nanoseconds duration{};
  std::atomic_flag is_claimed;  // by a pool thread, or by the attempt if it is stopped first
  asio::cancellation_signal cancel_signal;
  std::optional<AttemptResult> outcome;
  AsyncConditionVariable finished;
};

/// Waking a thread costs more than a fast function does. So simultaneous calls of functions that last took less than
/// `batching_threshold` share one thread. Calls still queued after `redispatch_delay` are posted separately.
class FunctionRunner::Pool {
 public:
  Pool(const Executor& executor, std::size_t thread_count)
      : executor_(executor), clock_(make_real_clock(executor)), threads_(thread_count) {}

  Task<> run(std::shared_ptr<Execution> execution) {
    if (!is_batchable_[&execution->tool]) co_return post_batch(Batch(1, execution));
    next_batch_.push_back(std::move(execution));
    if (next_batch_.size() > 1) co_return;
    co_await asio::post(executor_, asio::use_awaitable);

    if (next_batch_.size() > 1 && !redispatch_timer_)
      redispatch_timer_ = clock_->schedule_timer(redispatch_delay, [this] { redispatch_blocked_calls(); });
    queued_calls_.insert(queued_calls_.end(), next_batch_.begin() + 1, next_batch_.end());
    post_batch(std::exchange(next_batch_, {}));
  }

  void run_unbatched(std::shared_ptr<Execution> execution) { post_batch({std::move(execution)}); }

  void record_duration(const Execution& finished) {
    is_batchable_[&finished.tool] = finished.duration < batching_threshold;
  }

 private:
  using Batch = std::vector<std::shared_ptr<Execution>>;
  static constexpr std::chrono::microseconds batching_threshold{50};
  static constexpr Duration redispatch_delay{2};

  void redispatch_blocked_calls() {
    redispatch_timer_.reset();
    for (const auto& item : std::exchange(queued_calls_, {})) {
      if (const auto execution = item.lock(); execution && !execution->is_claimed.test()) post_batch({execution});
    }
  }

  void post_batch(Batch batch) {
    asio::post(threads_, [this, batch = std::move(batch)]() mutable {
      for (auto& execution : batch) {
        if (!execution->is_claimed.test_and_set()) execute(std::move(execution));
      }
    });
  }

  /// Runs on a pool thread.
  void execute(std::shared_ptr<Execution> execution) const {
    const auto start = std::chrono::steady_clock::now();
    AttemptResult attempt;
    try {
      attempt.value = execution->tool.plain(execution->args, execution->call);
    } catch (...) {
      attempt = make_function_result(std::current_exception(), nullptr);
    }
    execution->duration = std::chrono::steady_clock::now() - start;
    asio::post(executor_, [execution = std::move(execution), attempt = std::move(attempt)]() mutable {
      execution->finish(std::move(attempt));
    });
  }

  Executor executor_;
  std::shared_ptr<Clock> clock_;
  std::map<const ToolFunction*, bool> is_batchable_;
  Batch next_batch_;
  std::vector<std::weak_ptr<Execution>> queued_calls_;
  Clock::Timer redispatch_timer_;
  asio::thread_pool threads_;
};

FunctionRunner::FunctionRunner(Executor executor, std::size_t thread_count)
    : executor_(std::move(executor)), threads_(thread_count) {}

FunctionRunner::~FunctionRunner() = default;

FunctionRunner::Pool& FunctionRunner::get_pool() {
  if (!pool_) pool_ = std::make_unique<Pool>(executor_, threads_);
  return *pool_;
}

void FunctionRunner::start_coroutine(const std::shared_ptr<Execution>& execution) {
  execution->is_claimed.test_and_set();
  // The copy of the function keeps its captures alive.
  auto on_complete = [execution, function = execution->tool.coroutine](const std::exception_ptr& exception,
                                                                       Json value) {
    execution->finish(make_function_result(exception, std::move(value)));
  };
  asio::co_spawn(executor_, execution->tool.coroutine(execution->args, execution->call),
                 asio::bind_cancellation_slot(execution->cancel_signal.slot(), std::move(on_complete)));
}

Task<AttemptResult> FunctionRunner::run_attempt(const ToolFunction& tool, Json args, Call call) {
  const std::stop_token stop = call.stop_token();
  const std::string name = tool.signature.name + '/' + call.idempotency_key();
  std::erase_if(timed_out_executions_, [](const auto& entry) { return entry.second->is_discardable(); });

  std::shared_ptr<Execution> execution;
  if (auto timed_out = timed_out_executions_.extract(name)) {
    execution = timed_out.mapped();
  } else {
    execution = std::make_shared<Execution>(tool, std::move(args), std::move(call));
    if (tool.coroutine) {
      start_coroutine(execution);
    } else {
      co_await get_pool().run(execution);
    }
  }

  if (!execution->outcome) co_await execution->finished.wait(stop);
  if (execution->outcome && !tool.coroutine) pool_->record_duration(*execution);
  co_return end_attempt(execution, name);
}

Task<AttemptResult> FunctionRunner::run_once(ToolFunction function, std::stop_token stop) {
  std::erase_if(timed_out_executions_, [](const auto& entry) { return entry.second->is_discardable(); });
  function.signature.effect = Effect::none;
  auto tool = std::make_unique<const ToolFunction>(std::move(function));
  const auto execution = std::make_shared<Execution>(*tool, Json(), Call({.stop = stop}));
  execution->owned_tool = std::move(tool);
  if (execution->tool.coroutine) {
    start_coroutine(execution);
  } else {
    get_pool().run_unbatched(execution);
  }
  if (!execution->outcome) co_await execution->finished.wait(stop);
  co_return end_attempt(execution, std::to_string(++single_use_count_));
}

/// Returns the outcome of `execution`. If it is still running, cancels it and keeps it under `name`.
AttemptResult FunctionRunner::end_attempt(const std::shared_ptr<Execution>& execution, const std::string& name) {
  if (execution->outcome) return std::move(*execution->outcome);
  if (!execution->is_claimed.test_and_set()) return {.kind = Kind::transient, .reason = "no thread was free"};
  timed_out_executions_[name] = execution;
  execution->cancel_signal.emit(asio::cancellation_type::terminal);
  return {.kind = Kind::unknown, .reason = "it was stopped"};
}

bool FunctionRunner::has_timed_out_executions() const {
  return std::ranges::any_of(timed_out_executions_, [](const auto& entry) { return !entry.second->outcome; });
}

}  // namespace stepwell::tools
