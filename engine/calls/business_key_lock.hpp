#pragma once

#include <functional>
#include <optional>
#include <string>

#include "calls/tool_call.hpp"
#include "calls/tool_identity.hpp"

namespace stepwell::engine {

/// A business key in the key table: free, held by a call that has committed its intent, or completed with a result.
struct BusinessKeyEntry {
  /// Part of the idempotency key. It rises after a refusal or an undo, so that a target which remembers keys does not
  /// answer a new request with the old outcome.
  std::int64_t generation = 0;
  std::optional<KeyHolder> holder;
  std::optional<Json> result;
  // With a result:
  std::string args_digest;
  ToolIdentity tool;
  bool is_undo = false;
};

/// Keeps a call's business key consistent with its events. For a tool without `key`, it only appends those events.
class BusinessKeyLock {
 public:
  explicit BusinessKeyLock(ToolCall& call) : call_(call) {}

  /// Throws `expression_error` if `args` yield no key.
  Json evaluate_key(const Json& args) const;
  /// Ends the call if its key has a result.
  Task<Outcome> check_business_key();
  /// Likewise. Otherwise it waits for its turn at the key, calls `admit`, and acquires the key atomically with the
  /// intent. If it must wait again after an admission, it calls `revoke`.
  Task<Outcome> acquire_business_key(std::function<Task<Outcome>()> admit, std::function<void()> revoke);

  /// Ends the call with `result`, and stores that under its key. `target` is its `PreparedCall::target`.
  void complete_call(const Json& result, CallEnded ended, const std::string& target, ToolCall::KeyWrites keys = {});
  /// Appends `failed`, and releases the key if the effect is known not to have happened.
  void record_failed_attempt(AttemptFailed failed, const std::string& reason);

  // Each returns no writes unless the call holds a key.
  ToolCall::KeyWrites release_business_key(bool starts_new_generation) const;
  ToolCall::KeyWrites mark_holder(bool is_suspended) const;

 private:
  const BusinessKey* find_held_key() const;
  BusinessKey make_key() const;
  BusinessKeyEntry parse_entry(const std::string& stored) const;
  Task<Outcome> end_as_repeat(const BusinessKey& key, const BusinessKeyEntry& entry);

  ToolCall& call_;
};

}  // namespace stepwell::engine
