#include "traffic/adaptive_limit.hpp"

#include <algorithm>
#include <cmath>
#include <ranges>

#include "traffic/backoff.hpp"

namespace stepwell::engine {
namespace {

using namespace std::chrono_literals;
using Seconds = std::chrono::duration<double>;

constexpr std::size_t max_start_count = 1024;
constexpr Duration initial_pause = 250ms;  // without Retry-After
constexpr double initial_rate = 4;         // while the target accepts nothing
constexpr double ceiling_margin = 0.04;
constexpr double lifting_factor = 64;
constexpr Duration min_growth_period = 250ms;
constexpr Duration max_growth_period = 48s;
/// The number of requests over which a paced rate is measured.
constexpr double sample_count = 64;
/// The pace catches up on this much delay, as timers fire late.
constexpr Duration pacing_tolerance = 10ms;

}  // namespace

double AdaptiveLimit::get_growth_factor(Time now) const {
  const double period_count = std::min(Seconds(now - resumed_at_) / growth_period_, 32.0);
  return 1 + ceiling_margin * (std::exp2(period_count) - 2);
}

std::optional<Duration> AdaptiveLimit::get_delay(std::int64_t in_flight_count, Time now) {
  if (now < pause_end_) return pause_end_ - now;
  if (std::exchange(needs_estimate_, false)) estimate_ceiling(in_flight_count);
  if (max_rate_ == 0) return Duration::zero();
  const double factor = get_growth_factor(now);
  if (factor >= lifting_factor) {
    max_rate_ = 0;
    max_concurrency_ = 0;
    return Duration::zero();
  }
  if (max_concurrency_ > 0 &&
      in_flight_count >= static_cast<std::int64_t>(static_cast<double>(max_concurrency_) * std::max(factor, 1.0)))
    return std::nullopt;
  return std::max(std::chrono::floor<Duration>(next_start_ - now), Duration::zero());
}

void AdaptiveLimit::record_grant(Time now) {
  if (max_rate_ == 0) return;
  if (next_start_ < now - pacing_tolerance) next_start_ = now;
  const double rate = max_rate_ * get_growth_factor(now);
  // While the target may still be refusing everything, a burst would only collect 429s.
  const bool is_probe = refused_interval_count_ > 0 && peak_in_flight_ == 0;
  next_start_ +=
      std::chrono::round<std::chrono::microseconds>(Seconds(1 / (is_probe ? std::min(rate, initial_rate) : rate)));
}

void AdaptiveLimit::record_start(Time now) {
  if (start_times_.size() == max_start_count) start_times_.pop_front();
  start_times_.push_back(now);
}

Duration AdaptiveLimit::record_rejection(Time started_at, std::optional<Duration> retry_after, Time now) {
  if (const auto found = std::ranges::find_last(start_times_, started_at); !found.empty())
    start_times_.erase(found.begin());
  if (retry_after > Duration::zero()) {
    pause(*retry_after, now);
  } else if (started_at >= pause_end_) {
    pause(compute_backoff(initial_pause, refused_interval_count_ + 1, ""), now);
  }
  return get_remaining_pause(now);
}

void AdaptiveLimit::pause(Duration duration, Time now) {
  if (!std::exchange(needs_estimate_, true)) pause_start_ = now;
  pause_end_ = std::max(pause_end_, now + duration);
}

/// Runs when a pause has ended, by when the requests before it have been rejected if they will be.
void AdaptiveLimit::estimate_ceiling(std::int64_t in_flight_count) {
  const bool was_limited = max_rate_ > 0;
  const Duration interval = pause_start_ - resumed_at_;
  const double factor = was_limited ? get_growth_factor(pause_start_) : lifting_factor;
  const bool has_accepted = !start_times_.empty() && start_times_.back() >= resumed_at_;
  refused_interval_count_ = has_accepted ? 0 : refused_interval_count_ + 1;

  Seconds horizon = std::max<Duration>(pause_end_ - pause_start_, 1s);
  if (factor < 2) horizon = std::max(horizon, std::min<Seconds>(interval, Seconds(sample_count / max_rate_)));
  const auto count = std::ranges::count_if(start_times_, [&](Time start) { return pause_start_ - start <= horizon; });
  if (std::cmp_greater_equal(count, max_start_count / 2))
    horizon = std::max<Duration>(pause_start_ - *(start_times_.end() - count), 1ms);
  const double rate = static_cast<double>(count) / horizon.count();

  if (!has_accepted || count == 0) {
    // With requests still in flight, it is their number that the target refuses.
    if (!was_limited) max_rate_ = initial_rate;
    growth_period_ = was_limited && in_flight_count > 0 ? 4 * growth_period_ : min_growth_period;
    if (in_flight_count > 0) max_concurrency_ = in_flight_count;
  } else {
    // A 429 below the ceiling may have nothing to do with the rate, so the next interval must be able to regain it.
    const bool is_confirmed = was_limited && factor >= 1 - ceiling_margin / 2 && std::abs(rate / max_rate_ - 1) < 0.3;
    growth_period_ = is_confirmed ? 4 * interval : was_limited && factor < 4 ? interval / 3 : min_growth_period;
    max_rate_ = rate;
    max_concurrency_ = std::max({peak_in_flight_, in_flight_count, std::int64_t{1}});
  }
  growth_period_ = std::clamp(growth_period_, min_growth_period, max_growth_period);
  resumed_at_ = pause_end_;
  peak_in_flight_ = 0;
}

}  // namespace stepwell::engine
