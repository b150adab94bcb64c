#pragma once

#include <optional>
#include <string>

#include "runtime/execution_context.hpp"

namespace stepwell::engine {

/// Waits for a business key or a session, in that key's first-in, first-out queue in the store.
///
/// The caller loops: it reads the key, and takes it by compare-and-set with `get_join()` if it is free and `may_try()`.
/// Otherwise it calls `wait_for_turn`. Nothing is lost between a read and a wait, as the waiter is registered first.
class KeyWaiter {
 public:
  /// The waiter is the call at `path` if `join` has a path, and otherwise the whole run. `details` describe the key.
  KeyWaiter(const ExecutionContext& context, const std::string& path, storage::QueueJoin join, Json details)
      : context_(context), run_(*context.run), path_(path), join_(std::move(join)), details_(std::move(details)) {}
  KeyWaiter(const KeyWaiter&) = delete;
  KeyWaiter& operator=(const KeyWaiter&) = delete;
  ~KeyWaiter();

  const storage::QueueJoin& get_join() const { return join_; }
  bool may_try() const { return may_be_first_; }
  /// Call it when the compare-and-set has failed.
  void record_conflict() { may_be_first_ = is_registered_ = false; }

  /// Returns a value when the key should be read again. In a worker it suspends. A run that a caller awaits suspends
  /// only if the run ahead of it is not running.
  Task<Outcome> wait_for_turn(const std::optional<KeyHolder>& holder);
  /// Call it once the key has been acquired, or is no longer needed.
  void end_wait() const;

 private:
  std::string get_wait_name() const { return path_ + "#key"; }
  Task<> register_waiter();
  Task<bool> wait_while_running(const std::string& run_id, bool is_holder);

  ExecutionContext context_;
  RunContext& run_;
  const std::string& path_;
  storage::QueueJoin join_;
  Json details_;
  bool may_be_first_ = true;
  bool is_registered_ = false;  // the store will wake this waiter, and has not yet
  bool is_listening_ = false;
  std::string rechecked_run_id_;  // the run ahead, once the queue has been checked again for it
  AsyncConditionVariable woken_;
};

}  // namespace stepwell::engine
