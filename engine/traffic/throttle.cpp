#include "traffic/throttle.hpp"

#include <algorithm>

#include <stepwell/base/offload.hpp>

namespace stepwell::engine {
namespace {

using namespace std::chrono_literals;

constexpr Duration ledger_poll_interval = 100ms;
/// While permits are changing hands.
constexpr Duration handover_poll_interval = 20ms;
/// With fewer permits than processes, each keeps one for this long.
constexpr Duration permit_time_slice = 500ms;

}  // namespace

bool Throttle::can_grant() {
  if (!is_active_) {
    if (get_waiter_count() > 0) start_synchronizing();
    return false;
  }
  if (policy_.concurrency && (get_permit_count() >= grant_.allowance || !environment_.store->has_valid_lease()))
    return false;
  return !policy_.rate ||
         unstarted_count_ < std::min(grant_.free_start_count, grant_.start_share - recent_start_count_);
}

void Throttle::record_grant() {
  ++unstarted_count_;
  peak_demand_ = std::max(peak_demand_, get_permit_count());
}

Task<bool> Throttle::try_start() {
  if (!policy_.rate) {
    --unstarted_count_;
    co_return true;
  }
  StartRequest request;
  start_requests_.push_back(&request);
  start_synchronizing();
  co_await request.answered.wait();
  if (request.error) std::rethrow_exception(request.error);
  co_return request.is_granted;
}

void Throttle::start_synchronizing() {
  is_active_ = true;
  if (!std::exchange(is_synchronizing_, true)) environment_.tasks.spawn_task(synchronize(), shared_from_this());
}

Task<> Throttle::synchronize() {
  // The calls that become ready together share a write.
  co_await yield_to_executor();
  const std::deque<StartRequest*> requests = std::exchange(start_requests_, {});
  std::exception_ptr error;
  try {
    const bool had_permits = grant_.allowance > 0;
    grant_ = co_await update_ledger(std::ssize(requests));
    if (!had_permits) leased_since_ = environment_.clock.get_monotonic_time();
  } catch (const std::exception&) {
    error = std::current_exception();
    grant_ = {};
    reject_waiters(error);
  }
  for (std::int64_t index = 0; StartRequest* request : requests) {
    request->is_granted = index++ < grant_.start_count;
    request->error = error;
    request->answered.notify_all();
  }
  unstarted_count_ -= std::ssize(requests);
  recent_start_count_ += grant_.start_count;
  is_synchronizing_ = false;
  if (error) is_active_ = !environment_.shutdown.stop_requested();
  grant_permits();
  if (!start_requests_.empty() || (!is_active_ && get_waiter_count() > 0)) start_synchronizing();
  if (is_active_) schedule_synchronization();
}

Task<PermitLedger::Grant> Throttle::update_ledger(std::int64_t start_count) {
  storage::Store& store = *environment_.store;
  Clock& clock = environment_.clock;
  const std::int64_t owner_id = store.get_owner_id();
  while (true) {
    const std::string stored = co_await store.read_key(key_, clock.now());
    PermitLedger ledger = PermitLedger::parse(stored);
    std::vector<std::int64_t> other_ids;
    for (const PermitLedger::Holder& holder : ledger.holders) {
      if (holder.owner_id != owner_id) other_ids.push_back(holder.owner_id);
    }
    // Another process has taken this one for dead, and may have leased its permits.
    if (other_ids.size() == ledger.holders.size()) grant_.allowance = 0;
    if (!other_ids.empty()) {
      const std::vector<std::int64_t> live_ids = co_await store.filter_live_owners(other_ids);
      std::erase_if(ledger.holders, [&](const PermitLedger::Holder& holder) {
        return holder.owner_id != owner_id && !std::ranges::contains(live_ids, holder.owner_id);
      });
    }

    const std::int64_t demand = std::max(peak_demand_, get_demand());
    if (demand == 0) grant_ = {};
    const PermitLedger::Grant grant =
        ledger.allocate_permits(policy_,
                                {.owner_id = owner_id,
                                 .retained_count = std::max(grant_.allowance, get_permit_count()),
                                 .demand = demand,
                                 .start_count = start_count,
                                 .yields_turn = clock.get_monotonic_time() >= leased_since_ + permit_time_slice},
                                clock.now());
    const storage::KeyWrite write{key_, ledger.serialize(), stored};
    if (write.value != stored) {
      if (!co_await store.write_key(write)) continue;
    }
    is_active_ = demand > 0;
    peak_demand_ = 0;
    co_return is_active_ ? grant : PermitLedger::Grant();
  }
}

void Throttle::schedule_synchronization() {
  const bool is_waiting = get_waiter_count() > 0;
  const bool expects_permits =
      is_waiting && policy_.concurrency && grant_.allowance < std::min(*policy_.concurrency, get_demand());
  Duration delay =
      expects_permits || grant_.leased_count > grant_.allowance ? handover_poll_interval : ledger_poll_interval;
  if (grant_.next_start_delay && grant_.free_start_count == 0) delay = std::min(delay, *grant_.next_start_delay);
  // A stream of starts must not postpone the timer, which renews this process's share of the rate.
  const Time due_at = environment_.clock.get_monotonic_time() + delay;
  if (timer_ && timer_due_at_ <= due_at) return;
  timer_due_at_ = due_at;
  timer_ = environment_.clock.schedule_timer(delay, [this] {
    timer_.reset();
    recent_start_count_ = 0;
    start_synchronizing();
  });
}

}  // namespace stepwell::engine
