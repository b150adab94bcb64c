#include "traffic/backpressure.hpp"

#include <stepwell/base/offload.hpp>

#include "common/struct_codec.hpp"

namespace stepwell::engine {
namespace {

using namespace std::chrono_literals;

constexpr Duration pause_poll_interval = 100ms;
/// No call starts on the strength of an older read.
constexpr Duration max_pause_staleness = 500ms;
/// A pause that began further in the future predates a step of the wall clock.
constexpr Duration max_clock_skew = 5s;

struct SharedPause {
  Time start, end;
};

}  // namespace

template <>
struct Fields<SharedPause> {
  static void map(auto& fields, auto& pause) {
    fields.required("start", pause.start);
    fields.required("end", pause.end);
  }
};

bool Backpressure::is_stale() const { return !read_at_ || get_time() >= *read_at_ + max_pause_staleness; }

Task<> Backpressure::refresh() {
  start_read();
  co_await read_ended_.wait(environment_.shutdown);
}

void Backpressure::start_read() {
  if (!std::exchange(is_reading_, true)) environment_.tasks.spawn_task(read_shared_pause(), shared_from_this());
}

bool Backpressure::can_grant() {
  const Time now = get_time();
  if (!read_at_ || now >= *read_at_ + pause_poll_interval) {
    start_read();
    if (is_stale()) return false;
  }
  const std::optional<Duration> delay = limit_.get_delay(get_permit_count(), now);
  if (delay == Duration::zero()) return true;
  if (get_waiter_count() > 0) {
    timer_ = environment_.clock.schedule_timer(std::min(delay.value_or(pause_poll_interval), pause_poll_interval),
                                               [this] { grant_permits(); });
  }
  return false;
}

Time Backpressure::record_start() {
  const Time now = get_time();
  limit_.record_start(now);
  return now;
}

void Backpressure::record_rejection(Time started_at, std::optional<Duration> retry_after) {
  const Time end = get_time() + limit_.record_rejection(started_at, retry_after, get_time());
  // The rejections of one burst share a write.
  if (end > std::max(shared_until_, get_time()) + pause_poll_interval) {
    shared_until_ = end;
    environment_.tasks.spawn_task(write_shared_pause(), shared_from_this());
  }
  reject_waiters_if_long();
}

/// The waiters then open durable timers.
void Backpressure::reject_waiters_if_long() {
  if (get_remaining_pause() > max_in_process_delay) reject_waiters(nullptr);
}

Task<> Backpressure::read_shared_pause() {
  // `can_grant` must have returned before this grants a permit.
  co_await yield_to_executor();
  try {
    apply_shared_pause(co_await environment_.store->read_key(key_, environment_.clock.now()));
  } catch (const Error&) {
    // Ignored: at worst this process gets its own 429, and a run's next commit reports the store's error.
  }
  read_at_ = get_time();
  is_reading_ = false;
  read_ended_.notify_all();
  grant_permits();
}

void Backpressure::apply_shared_pause(std::string stored) {
  if (stored.empty() || stored == known_pause_) return;
  const auto [start, end] = decode_stored<SharedPause>(parse_stored_json(stored));
  known_pause_ = std::move(stored);
  const Time now = environment_.clock.now();
  if (start > now + max_clock_skew || end <= now) return;
  const Duration remaining = end - std::max(now, start);
  shared_until_ = std::max(shared_until_, get_time() + remaining);
  limit_.pause(remaining, get_time());
  reject_waiters_if_long();
}

/// It reads first, so as not to shorten the pause of another process.
Task<> Backpressure::write_shared_pause() {
  apply_shared_pause(co_await environment_.store->read_key(key_, environment_.clock.now()));
  const Time now = environment_.clock.now();
  const Time end = now + get_remaining_pause();
  known_pause_ = encode_value(SharedPause{now, end}).dump();
  const storage::KeyWrite write{.name = key_, .value = known_pause_, .expires = end};
  co_await environment_.store->write_key(write);
}

}  // namespace stepwell::engine
