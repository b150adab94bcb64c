#pragma once

#include <cstdint>
#include <exception>
#include <map>
#include <memory>
#include <stop_token>
#include <string>

#include <stepwell/tools/attempt.hpp>
#include <stepwell/tools/tools.hpp>

namespace stepwell::tools {

/// Returns the outcome of a function that threw `exception`, or that returned `value` if `exception` is null.
AttemptResult make_function_result(const std::exception_ptr& exception, Json value);

/// Runs C++ tools. Not thread-safe: use it, and request stops, only on `executor`.
class FunctionRunner {
 public:
  /// Plain functions run on a pool of `thread_count` threads.
  FunctionRunner(Executor executor, std::size_t thread_count);
  /// Waits for the plain functions that are still running.
  ~FunctionRunner();

  /// Calls `tool` with `args`, and returns an exception as an outcome. A stop of `call` returns `Kind::unknown` at
  /// once, but the function may keep running. The next attempt at that call waits for its outcome, so that two never
  /// overlap.
  Task<AttemptResult> run_attempt(const ToolFunction& tool, Json args, Call call);
  /// As `run_attempt`, for a `function` that has no effect and no arguments, and that is not called again.
  Task<AttemptResult> run_once(ToolFunction function, std::stop_token stop);

  /// Whether a function is still running after its attempt ended.
  bool has_timed_out_executions() const;

 private:
  struct Execution;
  class Pool;

  Pool& get_pool();
  void start_coroutine(const std::shared_ptr<Execution>& execution);
  AttemptResult end_attempt(const std::shared_ptr<Execution>& execution, const std::string& name);

  Executor executor_;
  std::size_t threads_;
  std::unique_ptr<Pool> pool_;
  std::uint64_t single_use_count_ = 0;
  /// By tool name and idempotency key. An entry stays until its outcome is consumed or is discardable.
  std::map<std::string, std::shared_ptr<Execution>> timed_out_executions_;
};

}  // namespace stepwell::tools
