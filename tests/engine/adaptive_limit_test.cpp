// The adaptive limit against models of the rate limiters that providers use, in simulated time.
#include "traffic/adaptive_limit.hpp"

#include <functional>
#include <map>

#include <catch2/catch.hpp>

namespace stepwell::test {
namespace {

using namespace std::chrono_literals;

/// Whether the provider accepts a request at `now`, while it is serving `in_flight_count` others.
using Limiter = std::function<bool(Time now, int in_flight_count)>;

Limiter make_fixed_window(int count, Duration period) {
  return [=, window = std::int64_t{0}, used_count = 0](Time now, int) mutable {
    const std::int64_t current = now.time_since_epoch() / period;
    if (std::exchange(window, current) != current) used_count = 0;
    return ++used_count <= count;
  };
}

Limiter make_sliding_window(std::size_t count, Duration period) {
  return [=, starts = std::deque<Time>()](Time now, int) mutable {
    while (!starts.empty() && starts.front() + period <= now) starts.pop_front();
    if (starts.size() == count) return false;
    starts.push_back(now);
    return true;
  };
}

Limiter make_token_bucket(double per_second, double burst) {
  return [=, tokens = burst, filled_at = Time()](Time now, int) mutable {
    tokens = std::min(burst, tokens + per_second * std::chrono::duration<double>(now - filled_at).count());
    filled_at = now;
    if (tokens < 1) return false;
    tokens -= 1;
    return true;
  };
}

struct Totals {
  double accepted_per_second = 0;
  double rejected_fraction = 0;
};

/// 64 clients send requests until `request_count` have been accepted.
Totals simulate_clients(const Limiter& limiter, Duration latency, std::optional<Duration> retry_after,
                        int request_count) {
  struct Response {
    Time started_at;
    bool is_accepted;
  };
  engine::AdaptiveLimit limit;
  std::multimap<Time, Response> responses;
  int accepted_count = 0, rejected_count = 0, serving_count = 0;
  const Time start(1000h + 337ms);
  Time now = start;
  for (; accepted_count < request_count; now += 1ms) {
    for (; !responses.empty() && responses.begin()->first <= now; responses.erase(responses.begin())) {
      if (const Response& response = responses.begin()->second; response.is_accepted) {
        limit.record_acceptance(std::ssize(responses));
        ++accepted_count;
        --serving_count;
      } else {
        limit.record_rejection(response.started_at, retry_after, now);
        ++rejected_count;
      }
    }
    while (responses.size() < 64 && limit.get_delay(std::ssize(responses), now) == 0ms) {
      limit.record_grant(now);
      limit.record_start(now);
      const bool is_accepted = limiter(now, serving_count);
      serving_count += static_cast<int>(is_accepted);
      responses.emplace(now + (is_accepted ? latency : 2ms), Response{now, is_accepted});
    }
  }
  return {accepted_count / std::chrono::duration<double>(now - start).count(),
          static_cast<double>(rejected_count) / (accepted_count + rejected_count)};
}

TEST_CASE("an adaptive limit converges on a provider's rate limit") {
  const auto [name, limiter] =
      GENERATE(table<std::string, Limiter>({{"fixed window", make_fixed_window(20, 1s)},
                                            {"sliding window", make_sliding_window(20, 1s)},
                                            {"window of a minute", make_sliding_window(1200, 60s)},
                                            {"token bucket", make_token_bucket(20, 20)},
                                            {"small token bucket", make_token_bucket(20, 2)},
                                            {"large token bucket", make_token_bucket(20, 500)}}));
  const Duration latency = GENERATE(3ms, 700ms);
  const auto retry_after = GENERATE(as<std::optional<Duration>>(), std::nullopt, 1s);
  CAPTURE(name, latency.count(), retry_after.has_value());
  const Totals totals = simulate_clients(Limiter(limiter), latency, retry_after, 10'000);
  CHECK(totals.accepted_per_second >= 18);
  CHECK(totals.rejected_fraction < 0.1);
}

TEST_CASE("an adaptive limit converges on a provider's concurrency limit") {
  const Duration latency = GENERATE(50ms, 500ms, 5000ms);
  CAPTURE(latency.count());
  const Totals totals =
      simulate_clients([](Time, int in_flight_count) { return in_flight_count < 4; }, latency, 1s, 2000);
  CHECK(totals.accepted_per_second >= 0.6 * 4 / std::chrono::duration<double>(latency).count());
  CHECK(totals.rejected_fraction < 0.1);
}

TEST_CASE("an adaptive limit does not collapse under 429s that are independent of the rate") {
  const Limiter limiter = [count = 0](Time, int) mutable { return ++count % 20 != 0; };
  CHECK(simulate_clients(limiter, 3ms, 1s, 2000).accepted_per_second >= 8);
}

TEST_CASE("an adaptive limit is lifted once the provider has stopped refusing") {
  const Limiter limiter = [end = std::optional<Time>()](Time now, int) mutable {
    if (!end) end = now + 3500ms;
    return now >= *end;
  };
  CHECK(simulate_clients(limiter, 3ms, 1s, 20'000).accepted_per_second >= 2000);
}

}  // namespace
}  // namespace stepwell::test
