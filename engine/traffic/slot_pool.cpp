#include "traffic/slot_pool.hpp"

#include <algorithm>

namespace stepwell::engine {

/// A shorter wait, such as one read of the store, keeps the slot.
constexpr Duration slot_release_delay{25};

bool SlotPool::is_lane_full(const storage::Lane& lane) const {
  const auto found = parked_counts_.find(lane);
  if (found == parked_counts_.end()) return false;
  // While loaded runs wait for slots, only a lane that has none of them needs a turn.
  return found->second >= max_parked_per_lane || parked_count_ >= max_parked_count || get_waiter_count() > 0;
}

std::vector<storage::Lane> SlotPool::list_full_lanes() const {
  std::vector<storage::Lane> lanes;
  for (const auto& [lane, count] : parked_counts_) {
    if (is_lane_full(lane)) lanes.push_back(lane);
  }
  return lanes;
}

RunSlot::RunSlot(SlotPool& pool, storage::Lane lane)
    : pool_(pool), lane_(std::move(lane)), ticket_(++pool.ticket_count_), permit_(pool.try_acquire_permit()) {
  if (!permit_) count_as_parked(true);
}

RunSlot::~RunSlot() {
  if (!permit_) count_as_parked(false);
}

void RunSlot::count_as_parked(bool is_parked) {
  if (is_parked) {
    ++pool_.parked_count_;
    ++pool_.parked_counts_[lane_];
  } else {
    --pool_.parked_count_;
    if (--pool_.parked_counts_[lane_] == 0) pool_.parked_counts_.erase(lane_);
  }
}

void RunSlot::set_permit(PermitQueue::Permit permit) {
  if ((permit == nullptr) != (permit_ == nullptr)) count_as_parked(permit == nullptr);
  permit_ = std::move(permit);
}

void RunSlot::begin_wait() {
  ++wait_count_;
  schedule_release();
}

void RunSlot::schedule_release() {
  if (!permit_ || wait_count_ == 0 || attempt_count_ > 0 || release_timer_) return;
  release_timer_ = pool_.clock_.schedule_timer(slot_release_delay, [this] {
    release_timer_.reset();
    if (wait_count_ > 0) release_if_idle();
  });
}

void RunSlot::release_if_idle() {
  if (!permit_ || attempt_count_ > 0) return;
  set_permit(nullptr);
  pool_.on_parked_();
}

bool RunSlot::try_begin_attempt() {
  if (!permit_ && !is_acquiring_) set_permit(pool_.try_acquire_permit());
  if (!permit_) return false;
  ++attempt_count_;
  release_timer_.reset();
  return true;
}

Task<bool> RunSlot::begin_attempt(std::stop_token stop) {
  while (!try_begin_attempt()) {
    if (stop.stop_requested()) co_return false;
    // One call queues for the whole run.
    if (std::exchange(is_acquiring_, true)) {
      co_await acquisition_ended_.wait(stop);
      continue;
    }
    set_permit(co_await pool_.acquire_permit(lane_.tenant, ticket_, stop));
    is_acquiring_ = false;
    acquisition_ended_.notify_all();
  }
  co_return true;
}

void RunSlot::end_attempt() {
  --attempt_count_;
  schedule_release();
}

}  // namespace stepwell::engine
