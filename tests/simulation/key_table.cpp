#include "key_table.hpp"

#include <algorithm>

namespace stepwell::simulation {

using storage::RunKey;

std::string KeyTable::read_key(const std::string& name, Time now) const {
  const auto found = entries.find(name);
  if (found == entries.end() || (found->second.expires && *found->second.expires <= now)) return {};
  return found->second.value;
}

bool KeyTable::has_expected_value(const storage::KeyWrite& write) const {
  return !write.expected || *write.expected == read_key(write.name, Time::min());
}

bool KeyTable::write_key(const storage::KeyWrite& write) {
  if (!has_expected_value(write)) return false;
  entries[write.name] = write;
  return true;
}

bool KeyTable::apply_write(RunKey run, const storage::AtomicWrite& write, Waiters& woken) {
  bool is_applied = std::ranges::all_of(write.keys, [this](const auto& key) { return has_expected_value(key); });
  if (write.join) {
    StoredWaiter& waiter = join_queue(write.join->key, run, write.join->path);
    is_applied = is_applied && &waiter == &queues.at(write.join->key).front();
    const bool takes_key = is_applied && std::ranges::contains(write.keys, write.join->key, &storage::KeyWrite::name);
    waiter.state = takes_key ? StoredWaiter::State::idle : StoredWaiter::State::blocked;
  }
  if (is_applied) {
    for (const storage::KeyWrite& key : write.keys) {
      entries[key.name] = key;
      wake_first_waiter(key.name, woken);
    }
  }
  if (const auto& path = write.leave_path) {
    const auto is_leaving = [&](const StoredWaiter& waiter) {
      return waiter.run == run && (path->empty() ? !waiter.path.empty() : (waiter.path + '/').starts_with(*path + '/'));
    };
    remove_waiters(is_leaving, woken);
  }
  return is_applied;
}

StoredWaiter& KeyTable::join_queue(const std::string& key, RunKey run, const std::string& path) {
  std::vector<StoredWaiter>& queue = queues[key];
  for (StoredWaiter& waiter : queue) {
    if (waiter.run == run && waiter.path == path) return waiter;
  }
  join_history[key].push_back({run, path});
  return queue.emplace_back(run, path);
}

void KeyTable::leave_all_queues(RunKey run, Waiters& woken) {
  remove_waiters([run](const StoredWaiter& waiter) { return waiter.run == run; }, woken);
}

void KeyTable::mark_waiters_idle(RunKey run) {
  for (auto& [key, queue] : queues) {
    for (StoredWaiter& waiter : queue) {
      if (waiter.run == run) waiter.state = StoredWaiter::State::idle;
    }
  }
}

KeyTable::Waiters KeyTable::list_woken_waiters() const {
  Waiters woken;
  for (const auto& [key, queue] : queues) {
    const StoredWaiter& first = queue.front();
    if (first.state == StoredWaiter::State::woken) woken.push_back({first.run, first.path});
  }
  return woken;
}

void KeyTable::wake_first_waiter(const std::string& key, Waiters& woken) {
  const auto queue = queues.find(key);
  if (queue == queues.end()) return;
  StoredWaiter& first = queue->second.front();
  if (first.state != StoredWaiter::State::blocked) return;
  first.state = StoredWaiter::State::woken;
  woken.push_back({first.run, first.path});
}

void KeyTable::remove_waiters(const std::function<bool(const StoredWaiter&)>& predicate, Waiters& woken) {
  for (auto& [key, queue] : queues) {
    if (std::erase_if(queue, predicate) > 0 && !queue.empty()) wake_first_waiter(key, woken);
  }
  std::erase_if(queues, [](const auto& entry) { return entry.second.empty(); });
}

}  // namespace stepwell::simulation
