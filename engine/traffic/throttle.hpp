#pragma once

#include <deque>
#include <memory>
#include <string>

#include "traffic/permit_ledger.hpp"
#include "traffic/permit_queue.hpp"
#include "traffic/traffic_environment.hpp"

namespace stepwell::engine {

/// Enforces the `concurrency` and the `rate` of one tool or provider, for all the processes on a store. It leases a
/// block of permits from the `PermitLedger` under `key`, for as long as it has calls.
class Throttle final : public PermitQueue, public std::enable_shared_from_this<Throttle> {
 public:
  Throttle(TrafficEnvironment environment, std::string key, const workflows::CallPolicy& policy)
      : environment_(std::move(environment)), key_(std::move(key)), policy_(policy) {}

  bool is_active() const { return is_active_; }

  // The holder of a permit calls exactly one of these.
  /// Counts an attempt that starts now against `rate`. Returns false if another process has used up the rate, and the
  /// caller needs a new permit. Throws `StoreError`.
  Task<bool> try_start();
  void cancel_start() { --unstarted_count_; }

 private:
  struct StartRequest {
    AsyncConditionVariable answered;
    bool is_granted = false;
    std::exception_ptr error;
  };

  bool can_grant() override;
  void record_grant() override;
  std::int64_t get_demand() const { return get_permit_count() + get_waiter_count(); }
  void start_synchronizing();
  Task<> synchronize();
  Task<PermitLedger::Grant> update_ledger(std::int64_t start_count);
  void schedule_synchronization();

  TrafficEnvironment environment_;
  std::string key_;
  workflows::CallPolicy policy_;
  PermitLedger::Grant grant_;
  std::int64_t peak_demand_ = 0;         // since the last synchronization
  std::int64_t unstarted_count_ = 0;     // of the permits
  std::int64_t recent_start_count_ = 0;  // since the timer last fired
  Time leased_since_;
  std::deque<StartRequest*> start_requests_;
  bool is_active_ = false;  // the ledger may list this process
  bool is_synchronizing_ = false;
  Clock::Timer timer_;
  Time timer_due_at_;
};

}  // namespace stepwell::engine
