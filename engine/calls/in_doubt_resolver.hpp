#pragma once

#include <optional>
#include <string>

#include "calls/business_key_lock.hpp"

namespace stepwell::engine {

/// Finds out whether an effect happened: from the tool's `reconcile`, or else from a decision.
class InDoubtResolver {
 public:
  /// `target` is the call's `PreparedCall::target`.
  InDoubtResolver(ToolCall& call, BusinessKeyLock& key_lock, const std::string& target)
      : call_(call), key_lock_(key_lock), target_(target) {}

  /// Returns a value once the call has ended, or is known not to have happened. Until then it is suspended.
  Task<Outcome> resolve_unknown_outcome();

 private:
  Task<Outcome> run_reconcile();

  ToolCall& call_;
  BusinessKeyLock& key_lock_;
  const std::string& target_;
  std::optional<Time> next_reconcile_at_;
};

}  // namespace stepwell::engine
