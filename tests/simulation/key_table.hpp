// The simulated store's keys, and their queues of waiters.
#pragma once

#include <map>
#include <vector>

#include <stepwell/storage/store.hpp>

namespace stepwell::simulation {

struct StoredWaiter {
  enum class State : std::uint8_t { idle, blocked, woken };

  storage::RunKey run = 0;
  std::string path;
  State state = State::idle;
};

class KeyTable {
 public:
  using Waiters = std::vector<storage::Waiter>;

  std::string read_key(const std::string& name, Time now) const;
  /// Wakes no waiter. Returns false if the key does not have the `expected` value.
  bool write_key(const storage::KeyWrite& write);
  /// Applies all of `write` but its row, and appends the waiters that it wakes to `woken`. Returns false if the row is
  /// to be skipped.
  bool apply_write(storage::RunKey run, const storage::AtomicWrite& write, Waiters& woken);

  /// Returns the waiter of `run` and `path` in the queue of `key`, which is added as idle if it is absent.
  StoredWaiter& join_queue(const std::string& key, storage::RunKey run, const std::string& path);
  void leave_all_queues(storage::RunKey run, Waiters& woken);
  void mark_waiters_idle(storage::RunKey run);
  Waiters list_woken_waiters() const;

  std::map<std::string, storage::KeyWrite> entries;
  std::map<std::string, std::vector<StoredWaiter>> queues;  ///< none is empty
  /// Every waiter that was added to each queue, in order, including those that have left.
  std::map<std::string, Waiters> join_history;

 private:
  bool has_expected_value(const storage::KeyWrite& write) const;
  void wake_first_waiter(const std::string& key, Waiters& woken);
  void remove_waiters(const std::function<bool(const StoredWaiter&)>& predicate, Waiters& woken);
};

}  // namespace stepwell::simulation
