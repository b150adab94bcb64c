#pragma once

#include <list>
#include <map>
#include <string>
#include <utility>

#include <stepwell/base/async.hpp>

namespace stepwell::engine {

/// Within one engine, a lock for each run id, granted first in, first out. The store's claim excludes other engines.
class RunLockTable {
 public:
  class Lock {
   public:
    Lock(RunLockTable& table, std::string id) : table_(&table), id_(std::move(id)) {}
    Lock(Lock&& other) noexcept : table_(std::exchange(other.table_, nullptr)), id_(std::move(other.id_)) {}
    ~Lock() {
      if (table_ != nullptr) table_->release_lock(id_);
    }

   private:
    RunLockTable* table_;
    std::string id_;
  };

  /// `emptied` is notified when the last lock is released.
  explicit RunLockTable(AsyncConditionVariable& emptied) : emptied_(emptied) {}

  Task<Lock> acquire_lock(std::string id) {
    AsyncConditionVariable granted;
    auto& queue = queues_[id];
    queue.push_back(&granted);
    if (queue.size() > 1) co_await granted.wait();
    co_return Lock(*this, std::move(id));
  }
  bool is_locked(const std::string& id) const { return queues_.contains(id); }
  bool is_empty() const { return queues_.empty(); }

 private:
  void release_lock(const std::string& id) {
    const auto queue = queues_.find(id);
    queue->second.pop_front();
    if (!queue->second.empty()) return queue->second.front()->notify_all();
    queues_.erase(queue);
    if (queues_.empty()) emptied_.notify_all();
  }

  AsyncConditionVariable& emptied_;
  std::map<std::string, std::list<AsyncConditionVariable*>> queues_;  // the first of each holds the lock
};

}  // namespace stepwell::engine
