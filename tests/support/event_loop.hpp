#pragma once

#include <exception>
#include <optional>
#include <stop_token>
#include <utility>

#include <boost/asio/co_spawn.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/steady_timer.hpp>

#include <stepwell/base/task.hpp>
#include <stepwell/base/time.hpp>

#include "support/scoped_env_var.hpp"

namespace stepwell::test {

/// Runs coroutines on the calling thread.
struct EventLoop {
  boost::asio::io_context context;
  std::stop_source stop;

  /// Spawns `task`, which stores its value in `result` when `context` runs.
  template <class T>
  void start(Task<T> task, std::optional<T>& result) {
    boost::asio::co_spawn(context, std::move(task), [&result](const std::exception_ptr& error, T value) {
      if (error) std::rethrow_exception(error);
      result = std::move(value);
    });
  }

  /// Runs `task`, and signals `stop` after `stop_after`. Returns only when no operation is pending, so a leaked
  /// operation hangs the test.
  template <class T>
  T run(Task<T> task, std::optional<Duration> stop_after = std::nullopt) {
    boost::asio::steady_timer timer(context, stop_after.value_or(Duration::zero()));
    if (stop_after) timer.async_wait([this](boost::system::error_code) { stop.request_stop(); });
    std::optional<T> result;
    start(std::move(task), result);
    context.restart();
    context.run();
    return std::move(result.value());
  }
};

}  // namespace stepwell::test
