#pragma once

#include <atomic>
#include <functional>
#include <mutex>
#include <thread>

#include "postgres/connection.hpp"

namespace stepwell::storage::postgres {

/// A thread with its own connection that renews an owner's lease and receives NOTIFY. It retries indefinitely. The
/// owner's first claim also starts its lease, so construct this before sending a claim.
class Lease {
 public:
  /// `on_change` is called on the lease's thread.
  Lease(ConnectionConfig config, std::int64_t owner, std::function<void()> on_change);

  /// See `Store::has_valid_lease`. Thread-safe.
  bool is_valid() const;
  /// The number of renewals that came after the lease may have expired.
  std::int64_t get_expiry_count() const { return expiry_count_; }
  /// Makes `is_valid` false for one renewal period, during which runs commit and so detect whether they are fenced.
  void suspend_validity();

 private:
  void run_renewal_loop(const std::stop_token& stop);
  void renew(Connection& connection);

  ConnectionConfig config_;
  std::int64_t owner_;
  std::function<void()> on_change_;
  std::atomic<std::int64_t> expiry_count_ = 0;
  mutable std::mutex mutex_;
  Duration valid_from_{};
  Duration valid_until_;
  std::jthread thread_;
};

}  // namespace stepwell::storage::postgres
