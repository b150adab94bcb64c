#include "runtime/usage_limiter.hpp"

#include <algorithm>
#include <format>
#include <limits>

#include <stepwell/engine/path.hpp>

#include "common/json_object_builder.hpp"

namespace stepwell::engine {
namespace {

template <class T>
void raise_limit(std::optional<T>& limit, const std::optional<T>& floor) {
  if (limit && floor) limit = std::max(*limit, *floor);
}

}  // namespace

void UsageLimiter::Reservation::add_count(std::int64_t count) {
  for (UsageLimiter* each = &limiter_; each != nullptr; each = each->outer_) each->reserved_.*counter_ += count;
}

UsageLimiter::UsageLimiter(UsageLimiter* outer, const std::string& path, const Usage& used, Limits limits,
                           const Limits& floors)
    : outer_(outer), path_(path), limits_(limits), used_(used), reserved_(own_reserved_) {
  raise_limit(limits_.turns, floors.turns);
  raise_limit(limits_.tool_calls, floors.tool_calls);
  raise_limit(limits_.tokens, floors.tokens);
  raise_limit(limits_.cost, floors.cost);
}

std::optional<Failure> UsageLimiter::check_request_limits(const std::string& path) const {
  if (limits_.turns && used_.turns + reserved_.turns >= *limits_.turns) {
    return make_limit_failure(path, "turns", std::to_string(*limits_.turns));
  }
  if (limits_.tokens && used_.input_tokens + used_.output_tokens >= *limits_.tokens) {
    return make_limit_failure(path, "tokens", std::to_string(*limits_.tokens));
  }
  if (limits_.cost && used_.cost >= *limits_.cost)
    return make_limit_failure(path, "cost", std::format("{:.15g}", *limits_.cost));
  return outer_ != nullptr ? outer_->check_request_limits(path) : std::nullopt;
}

std::optional<Failure> UsageLimiter::check_call_limit(const std::string& path) const {
  if (limits_.tool_calls && used_.tool_calls + reserved_.tool_calls >= *limits_.tool_calls) {
    return make_limit_failure(path, "tool_calls", std::to_string(*limits_.tool_calls));
  }
  return outer_ != nullptr ? outer_->check_call_limit(path) : std::nullopt;
}

std::int64_t UsageLimiter::get_remaining_turns() const {
  const std::int64_t remaining =
      outer_ != nullptr ? outer_->get_remaining_turns() : std::numeric_limits<std::int64_t>::max();
  return limits_.turns ? std::min(remaining, *limits_.turns - used_.turns - reserved_.turns) : remaining;
}

bool UsageLimiter::has_cost_limit() const { return limits_.cost || (outer_ != nullptr && outer_->has_cost_limit()); }

Failure UsageLimiter::make_limit_failure(const std::string& path, std::string_view limit,
                                         const std::string& value) const {
  std::string scope = "the batch";
  if (path_) scope = path_->empty() ? "the run" : *path_;
  return {"limit_exceeded", std::format("{} has reached its limit of {}={}", scope, limit, value), path,
          JsonObjectBuilder().set("limit", limit).set("limit_of", path_ ? Json(*path_) : Json()).build_object()};
}

bool can_handle_failure(const Failure& failure, const std::string& path) {
  const Json* owner = failure.details.find("limit_of");
  return owner == nullptr || (owner->is_string() && is_within(owner->as_string(), path));
}

}  // namespace stepwell::engine
