#pragma once

#include <cstdint>
#include <exception>
#include <map>
#include <memory>
#include <string>

#include <stepwell/base/async.hpp>

namespace stepwell::engine {

/// Grants permits while `can_grant` allows. Tenants take turns, and each tenant's waiters are served in ticket order.
class PermitQueue {
  struct PermitReleaser {
    void operator()(PermitQueue* queue) const { queue->release_permit(); }
  };

 public:
  /// Null if it was not granted. It must not outlive its queue.
  using Permit = std::unique_ptr<PermitQueue, PermitReleaser>;

  PermitQueue() = default;
  PermitQueue(const PermitQueue&) = delete;
  PermitQueue& operator=(const PermitQueue&) = delete;
  virtual ~PermitQueue() = default;

  /// Returns null if the caller would have to wait.
  Permit try_acquire_permit() { return waiters_.empty() && can_grant() ? force_permit() : nullptr; }
  /// Grants a permit whatever the limit is.
  Permit force_permit();
  /// A caller that retries keeps its position by using the same `ticket`. Returns null if `stop` fires first, or after
  /// `reject_waiters`.
  Task<Permit> acquire_permit(std::string tenant, std::uint64_t ticket, std::stop_token stop);

  std::int64_t get_permit_count() const { return permit_count_; }
  std::int64_t get_waiter_count() const { return std::ssize(waiters_); }

 protected:
  /// If it returns false, a permit's release or a call of `grant_permits` must follow.
  virtual bool can_grant() = 0;
  virtual void record_grant() {}
  void grant_permits();
  /// Each waiter throws `error`, unless that is null.
  void reject_waiters(const std::exception_ptr& error);

 private:
  struct Waiter {
    AsyncConditionVariable condition;
    Permit permit;
    std::exception_ptr error;
    bool is_queued = true;
  };
  using Position = std::pair<std::string, std::uint64_t>;  // the tenant and the ticket
  using Waiters = std::multimap<Position, Waiter*>;

  void release_permit();
  void dequeue_waiter(Waiters::iterator iterator);

  Waiters waiters_;
  std::string last_tenant_;
  std::int64_t permit_count_ = 0;
};

}  // namespace stepwell::engine
