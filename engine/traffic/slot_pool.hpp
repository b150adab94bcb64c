#pragma once

#include <functional>
#include <map>
#include <vector>

#include <stepwell/storage/store.hpp>

#include "traffic/permit_queue.hpp"

namespace stepwell::engine {

/// A worker's slots. A run holds one while it has attempts in flight, and is parked while it is loaded without one.
class SlotPool final : public PermitQueue {
 public:
  /// A lane with this many parked runs is full, so that further runs wait in the store and not in memory.
  static constexpr std::size_t max_parked_per_lane = 256;
  /// Past this many parked runs in all, every lane that has one is full.
  static constexpr std::size_t max_parked_count = 4096;

  /// `on_parked` is called when a run has given up its slot.
  SlotPool(Clock& clock, std::function<void()> on_parked) : clock_(clock), on_parked_(std::move(on_parked)) {}

  void set_capacity(std::size_t capacity) { capacity_ = capacity; }
  std::size_t get_free_count() const { return capacity_ - std::min<std::size_t>(get_permit_count(), capacity_); }
  bool is_lane_full(const storage::Lane& lane) const;
  std::vector<storage::Lane> list_full_lanes() const;

 private:
  friend class RunSlot;

  bool can_grant() override { return get_free_count() > 0; }

  Clock& clock_;
  std::function<void()> on_parked_;
  std::size_t capacity_ = 0;
  std::map<storage::Lane, std::size_t> parked_counts_;
  std::size_t parked_count_ = 0;
  std::uint64_t ticket_count_ = 0;
};

/// One run's use of a slot. The run gives the slot up while some of its calls wait and none is in flight.
class RunSlot {
 public:
  /// Takes a slot if one is free.
  RunSlot(SlotPool& pool, storage::Lane lane);
  RunSlot(const RunSlot&) = delete;
  RunSlot& operator=(const RunSlot&) = delete;
  ~RunSlot();

  void begin_wait();
  void end_wait() { --wait_count_; }
  /// Gives up the slot now, unless an attempt is in flight.
  void release_if_idle();

  /// Each returns true if the run has a slot, which it then keeps until `end_attempt`.
  bool try_begin_attempt();
  /// Waits for a slot, until `stop` fires.
  Task<bool> begin_attempt(std::stop_token stop);
  void end_attempt();

 private:
  void set_permit(PermitQueue::Permit permit);
  void count_as_parked(bool is_parked);
  void schedule_release();

  SlotPool& pool_;
  storage::Lane lane_;
  std::uint64_t ticket_;
  PermitQueue::Permit permit_;
  int wait_count_ = 0;
  int attempt_count_ = 0;
  bool is_acquiring_ = false;
  AsyncConditionVariable acquisition_ended_;
  Clock::Timer release_timer_;
};

}  // namespace stepwell::engine
