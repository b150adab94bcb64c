#include <utility>

#include <boost/asio/bind_cancellation_slot.hpp>
#include <boost/asio/co_spawn.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/use_awaitable.hpp>

#include <stepwell/base/async.hpp>

namespace stepwell {

namespace asio = boost::asio;

void post(const Executor& executor, std::function<void()> work) { asio::post(executor, std::move(work)); }

void spawn(const Executor& executor, Task<> task, std::function<void(std::exception_ptr)> on_complete) {
  asio::co_spawn(executor, std::move(task), [on_complete = std::move(on_complete)](std::exception_ptr error) {
    if (on_complete) return on_complete(error);
    if (error) std::rethrow_exception(error);
  });
}

Task<> run_on(Executor executor, Task<> task) {
  return asio::co_spawn(executor, std::move(task),
                        asio::bind_cancellation_slot(asio::cancellation_slot(), asio::use_awaitable));
}

struct AsyncConditionVariable::Waiter {
  asio::async_result<asio::use_awaitable_t<>, void()>::handler_type resume;
  Waiter* next = nullptr;
};

Task<> AsyncConditionVariable::wait() {
  const auto enqueue_waiter = [this](auto resume) {
    auto* waiter = new Waiter{std::move(resume)};
    (last_ != nullptr ? last_->next : first_) = waiter;
    last_ = waiter;
  };
  return asio::async_initiate<const asio::use_awaitable_t<>, void()>(enqueue_waiter, asio::use_awaitable);
}

Task<> AsyncConditionVariable::wait(std::stop_token stop) {
  if (stop.stop_requested()) co_return;
  const std::stop_callback wake(stop, [this] { notify_all(); });
  co_await wait();
}

void AsyncConditionVariable::notify_all() {
  last_ = nullptr;
  while (first_ != nullptr) {
    const std::unique_ptr<Waiter> waiter(std::exchange(first_, first_->next));
    asio::post(std::move(waiter->resume));
  }
}

struct Clock::Entry {
  Entry(Clock& owner, Time when, std::function<void()> action)
      : clock(&owner), position(owner.entries_.emplace(when, this)), callback(std::move(action)) {}
  Entry(const Entry&) = delete;
  Entry& operator=(const Entry&) = delete;
  ~Entry() {
    if (clock == nullptr) return;
    clock->entries_.erase(position);
    clock->reschedule();
  }

  Clock* clock;  // null once the timer has fired
  Entries::iterator position;
  std::function<void()> callback;
};

Clock::Timer Clock::schedule_timer(Duration delay, std::function<void()> callback) {
  auto entry = std::make_shared<Entry>(*this, get_monotonic_time() + delay, std::move(callback));
  reschedule();
  return entry;
}

Task<bool> Clock::sleep_for(Duration delay, std::stop_token stop) {
  if (delay > Duration::zero()) {
    AsyncConditionVariable expired;
    const Timer timer = schedule_timer(delay, [&expired] { expired.notify_all(); });
    co_await expired.wait(stop);
  }
  co_return !stop.stop_requested();
}

std::optional<Time> Clock::get_next_deadline() const {
  if (entries_.empty()) return std::nullopt;
  return entries_.begin()->first;
}

void Clock::fire_expired_timers() {
  const Time time = get_monotonic_time();
  while (!entries_.empty() && entries_.begin()->first <= time) {
    Entry* entry = entries_.extract(entries_.begin()).mapped();
    entry->clock = nullptr;
    // The callback may destroy the entry.
    std::exchange(entry->callback, nullptr)();
  }
  reschedule();
}

namespace {

/// One system timer serves all timers, and is rearmed only if it would fire too late: most timers are timeouts that are
/// cancelled early, and so cost no system call.
class RealClock final : public Clock, public std::enable_shared_from_this<RealClock> {
 public:
  explicit RealClock(const Executor& executor) : timer_(executor) {}

  Time now() const override { return std::chrono::floor<Duration>(std::chrono::system_clock::now()); }
  Time get_monotonic_time() const override {
    return Time(std::chrono::floor<Duration>(std::chrono::steady_clock::now().time_since_epoch()));
  }

 private:
  void reschedule() override {
    const auto next = get_next_deadline();
    if (armed_deadline_ && next && *armed_deadline_ <= *next) return;
    if (armed_deadline_) timer_.cancel();
    armed_deadline_ = next;
    if (!next) return;
    timer_.expires_at(std::chrono::steady_clock::time_point(next->time_since_epoch()));
    timer_.async_wait([weak = weak_from_this(), time = *next](boost::system::error_code cancelled) {
      const auto self = weak.lock();
      if (cancelled || !self || self->armed_deadline_ != time) return;
      self->armed_deadline_.reset();
      self->fire_expired_timers();
    });
  }

  asio::steady_timer timer_;
  std::optional<Time> armed_deadline_;
};

}  // namespace

std::shared_ptr<Clock> make_real_clock(const Executor& executor) { return std::make_shared<RealClock>(executor); }

}  // namespace stepwell
