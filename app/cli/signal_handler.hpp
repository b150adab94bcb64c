#pragma once

#include <functional>
#include <thread>

namespace stepwell::app {

/// During its lifetime, the first SIGINT, SIGTERM or SIGHUP calls `on_first_signal` on a dedicated thread, and the
/// second exits the process immediately. At most one instance may exist at a time.
class SignalHandler {
 public:
  explicit SignalHandler(std::function<void()> on_first_signal);
  SignalHandler(const SignalHandler&) = delete;
  SignalHandler& operator=(const SignalHandler&) = delete;
  ~SignalHandler();

  static bool was_signal_received();

 private:
  std::thread thread_;
};

}  // namespace stepwell::app
