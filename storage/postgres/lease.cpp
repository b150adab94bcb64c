#include "postgres/lease.hpp"

#include <ctime>

namespace stepwell::storage::postgres {
namespace {

/// The last renewal period of a lease is a margin for clock drift.
constexpr int renewals_per_lease = 5;

/// Unlike the steady clock, this advances while the machine is suspended.
Duration get_boot_time() {
  timespec time{};
  clock_gettime(CLOCK_BOOTTIME, &time);
  return std::chrono::seconds(time.tv_sec) + Duration(time.tv_nsec / 1'000'000);
}

Duration get_valid_duration(Duration lease) { return lease - lease / renewals_per_lease; }

}  // namespace

Lease::Lease(ConnectionConfig config, std::int64_t owner, std::function<void()> on_change)
    : config_(std::move(config)),
      owner_(owner),
      on_change_(std::move(on_change)),
      valid_until_(get_boot_time() + get_valid_duration(config_.lease)),
      thread_([this](const std::stop_token& stop) { run_renewal_loop(stop); }) {}

bool Lease::is_valid() const {
  const std::lock_guard lock(mutex_);
  const Duration now = get_boot_time();
  return valid_from_ <= now && now < valid_until_;
}

void Lease::suspend_validity() {
  const std::lock_guard lock(mutex_);
  valid_from_ = get_boot_time() + config_.lease / renewals_per_lease;
}

void Lease::run_renewal_loop(const std::stop_token& stop) {
  const Duration period = config_.lease / renewals_per_lease;
  do {
    try {
      Connection connection(config_, store_application_name, 2 * period, stop);
      renew(connection);
      connection.run({"LISTEN stepwell"});
      on_change_();  // notifications may have been missed while disconnected
      for (; !stop.stop_requested(); renew(connection)) {
        const auto next = SteadyClock::now() + period;
        while (SteadyClock::now() < next && connection.wait_for_notification(next)) on_change_();
      }
    } catch (const Error&) {
      // Ignored: the owner's reads and writes get the same error, and report it.
    }
  } while (sleep_unless_stopped(std::min(period / 4, Duration(250)), stop));
}

void Lease::renew(Connection& connection) {
  const Duration sent_at = get_boot_time();
  connection.run(
      {"SELECT end_stalled($2), renew($1, $2)", {std::to_string(owner_), std::to_string(config_.lease.count())}});
  const std::lock_guard lock(mutex_);
  if (const Duration now = get_boot_time(); now >= valid_until_) {
    ++expiry_count_;
    valid_from_ = now + config_.lease / renewals_per_lease;
  }
  valid_until_ = sent_at + get_valid_duration(config_.lease);
}

}  // namespace stepwell::storage::postgres
