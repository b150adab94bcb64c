#pragma once

#include <optional>
#include <string>

#include <stepwell/engine/options.hpp>

namespace stepwell::engine {

/// Enforces the limits on turns, tool calls, tokens and cost of one part of a run. Limiters nest (a batch, a run, a
/// file, an agent, a sub-agent), and each check covers all the outer ones too.
class UsageLimiter {
 public:
  /// Counts a turn or a call that is in flight, so that parallel steps cannot both take the last one.
  class Reservation {
   public:
    Reservation(UsageLimiter& limiter, std::int64_t Usage::* counter) : limiter_(limiter), counter_(counter) {
      add_count(1);
    }
    Reservation(const Reservation&) = delete;
    Reservation& operator=(const Reservation&) = delete;
    ~Reservation() { add_count(-1); }

   private:
    void add_count(std::int64_t count);

    UsageLimiter& limiter_;
    std::int64_t Usage::* counter_;
  };

  /// `used` is the live usage within `path`. Each of `limits` that is set is raised to its value in `floors`.
  UsageLimiter(UsageLimiter* outer, const std::string& path, const Usage& used, Limits limits, const Limits& floors);
  explicit UsageLimiter(Budget& budget) : limits_(budget.limits), used_(budget.used), reserved_(budget.reserved) {}
  UsageLimiter(const UsageLimiter&) = delete;
  UsageLimiter& operator=(const UsageLimiter&) = delete;

  /// Checks the turn limit, the token limit and the cost limit before a model request at `path`.
  std::optional<Failure> check_request_limits(const std::string& path) const;
  std::optional<Failure> check_call_limit(const std::string& path) const;
  std::int64_t get_remaining_turns() const;
  bool has_cost_limit() const;

  bool answers_on_limit = false;  ///< its agent has `on_limit: answer`

 private:
  Failure make_limit_failure(const std::string& path, std::string_view limit, const std::string& value) const;

  UsageLimiter* outer_ = nullptr;
  std::optional<std::string> path_;  // none for a batch
  Limits limits_;
  const Usage& used_;
  Usage own_reserved_;
  Usage& reserved_;
};

/// Whether the step or call at `path` may handle `failure`. It may not handle the limit of anything around it.
bool can_handle_failure(const Failure& failure, const std::string& path);

}  // namespace stepwell::engine
