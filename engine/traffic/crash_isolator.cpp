#include "traffic/crash_isolator.hpp"

#include <utility>

namespace stepwell::engine {
namespace {

/// A run at `max_crash_count` only fails.
bool is_suspect_count(int crash_count) {
  return crash_count >= CrashIsolator::suspect_crash_count && crash_count < CrashIsolator::max_crash_count;
}

}  // namespace

CrashIsolator::Admission::Admission(CrashIsolator& isolator, bool is_suspect)
    : isolator_(isolator), is_suspect_(is_suspect) {
  ++isolator_.executing_count_;
}

CrashIsolator::Admission::~Admission() {
  clear_suspicion();
  if (--isolator_.executing_count_ == 0 && isolator_.is_exclusive_) isolator_.changed_.notify_all();
}

void CrashIsolator::Admission::clear_suspicion() {
  if (!std::exchange(is_suspect_, false)) return;
  isolator_.has_suspect_ = false;
  isolator_.end_exclusion();
}

void CrashIsolator::end_exclusion() {
  is_exclusive_ = false;
  exclusion_timer_.reset();
  changed_.notify_all();
}

std::unique_ptr<CrashIsolator::Admission> CrashIsolator::try_admit_run(int crash_count) {
  return is_exclusive_ || is_suspect_count(crash_count) ? nullptr : std::make_unique<Admission>(*this, false);
}

Task<std::unique_ptr<CrashIsolator::Admission>> CrashIsolator::admit_run(int crash_count, std::stop_token stop) {
  if (!is_suspect_count(crash_count)) {
    while (is_exclusive_ && !stop.stop_requested()) co_await changed_.wait(stop);
    co_return std::make_unique<Admission>(*this, false);
  }
  while (has_suspect_ && !stop.stop_requested()) co_await changed_.wait(stop);
  if (stop.stop_requested()) co_return std::make_unique<Admission>(*this, false);
  has_suspect_ = true;
  is_exclusive_ = crash_count == max_crash_count - 1;
  if (is_exclusive_) {
    co_await wait_until_idle(stop);
    exclusion_timer_ = clock_.schedule_timer(exclusion_timeout, [this] { end_exclusion(); });
  }
  co_return std::make_unique<Admission>(*this, true);
}

Task<> CrashIsolator::wait_until_idle(std::stop_token stop) {
  bool is_expired = false;
  const Clock::Timer timer = clock_.schedule_timer(exclusion_timeout, [&] {
    is_expired = true;
    changed_.notify_all();
  });
  while (executing_count_ > 0 && !is_expired && !stop.stop_requested()) co_await changed_.wait(stop);
}

}  // namespace stepwell::engine
