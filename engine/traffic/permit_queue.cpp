#include "traffic/permit_queue.hpp"

#include <limits>

namespace stepwell::engine {

PermitQueue::Permit PermitQueue::force_permit() {
  ++permit_count_;
  record_grant();
  return Permit(this);
}

Task<PermitQueue::Permit> PermitQueue::acquire_permit(std::string tenant, std::uint64_t ticket, std::stop_token stop) {
  if (stop.stop_requested()) co_return nullptr;
  Waiter waiter;
  const auto iterator = waiters_.emplace(Position(std::move(tenant), ticket), &waiter);
  grant_permits();
  if (waiter.is_queued) co_await waiter.condition.wait(stop);
  if (waiter.is_queued) waiters_.erase(iterator);
  if (waiter.error) std::rethrow_exception(waiter.error);
  co_return std::move(waiter.permit);
}

void PermitQueue::grant_permits() {
  while (!waiters_.empty() && can_grant()) {
    auto next = waiters_.upper_bound({last_tenant_, std::numeric_limits<std::uint64_t>::max()});
    if (next == waiters_.end()) next = waiters_.begin();
    last_tenant_ = next->first.first;
    next->second->permit = force_permit();
    dequeue_waiter(next);
  }
}

void PermitQueue::reject_waiters(const std::exception_ptr& error) {
  while (!waiters_.empty()) {
    waiters_.begin()->second->error = error;
    dequeue_waiter(waiters_.begin());
  }
}

void PermitQueue::dequeue_waiter(Waiters::iterator iterator) {
  iterator->second->is_queued = false;
  iterator->second->condition.notify_all();
  waiters_.erase(iterator);
}

void PermitQueue::release_permit() {
  --permit_count_;
  grant_permits();
}

}  // namespace stepwell::engine
