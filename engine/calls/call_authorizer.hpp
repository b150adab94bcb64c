#pragma once

#include "calls/business_key_lock.hpp"
#include "calls/check_runner.hpp"

namespace stepwell::engine {

/// Decides whether a call may start: by the tool's roles, its checks and its approval.
class CallAuthorizer {
 public:
  CallAuthorizer(ToolCall& call, BusinessKeyLock& key_lock) : call_(call), key_lock_(key_lock) {}

  /// Returns a value once the call is authorized or has ended. It may replace `ToolCall::args`.
  Task<Outcome> authorize_call();

 private:
  Task<Outcome> apply_checks(const std::string& path, CheckResult& result) const;
  Task<Outcome> check_edit(std::int64_t attempt, CheckResult& result) const;
  Task<Outcome> await_approval();

  ToolCall& call_;
  BusinessKeyLock& key_lock_;
};

}  // namespace stepwell::engine
