#pragma once

#include <optional>
#include <stop_token>

namespace stepwell::engine {

/// Cancels part of a run at two levels, and follows its parent. Neither level reaches an effect in flight.
class CancellationScope {
 public:
  CancellationScope() = default;
  explicit CancellationScope(const CancellationScope& parent)
      : on_drain_(std::in_place, parent.get_drain_token(), StopForwarder{&drain_}),
        on_abort_(std::in_place, parent.get_abort_token(), StopForwarder{&abort_}) {}
  CancellationScope& operator=(const CancellationScope&) = delete;

  /// Nothing more may start.
  void drain() { drain_.request_stop(); }
  /// Also cancels the model requests and `none` calls in flight.
  void abort() {
    drain();
    abort_.request_stop();
  }

  bool is_draining() const { return drain_.stop_requested(); }
  bool is_aborted() const { return abort_.stop_requested(); }
  std::stop_token get_drain_token() const { return drain_.get_token(); }
  std::stop_token get_abort_token() const { return abort_.get_token(); }

 private:
  struct StopForwarder {
    void operator()() const { to->request_stop(); }
    std::stop_source* to;
  };

  std::stop_source drain_;
  std::stop_source abort_;
  std::optional<std::stop_callback<StopForwarder>> on_drain_;
  std::optional<std::stop_callback<StopForwarder>> on_abort_;
};

}  // namespace stepwell::engine
