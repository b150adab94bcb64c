#pragma once

#include <cstddef>
#include <list>
#include <map>
#include <optional>
#include <utility>

namespace stepwell::engine {

/// Evicts the least recently used entries once their weights exceed a capacity.
template <class Key, class Value>
class LruCache {
 public:
  explicit LruCache(std::size_t capacity) : capacity_(capacity) {}

  /// Returns a null pointer on a miss. The pointer is valid until the next change.
  Value* find(const Key& key) {
    const auto found = index_.find(key);
    if (found == index_.end()) return nullptr;
    entries_.splice(entries_.end(), entries_, found->second);
    return &found->second->value;
  }

  /// Removes the entry, and returns its value.
  std::optional<Value> extract(const Key& key) {
    const auto node = index_.extract(key);
    if (!node) return std::nullopt;
    Value value = std::move(node.mapped()->value);
    total_weight_ -= node.mapped()->weight;
    entries_.erase(node.mapped());
    return value;
  }

  /// Replaces any entry for `key`. A `value` whose `weight` exceeds the capacity is not kept.
  void insert(const Key& key, Value value, std::size_t weight = 1) {
    extract(key);
    if (weight > capacity_) return;
    index_[key] = entries_.insert(entries_.end(), {key, std::move(value), weight});
    for (total_weight_ += weight; total_weight_ > capacity_;) extract(entries_.front().key);
  }

 private:
  struct Entry {
    Key key;
    Value value;
    std::size_t weight;
  };

  std::size_t capacity_;
  std::size_t total_weight_ = 0;
  std::list<Entry> entries_;  // least recently used first
  std::map<Key, typename std::list<Entry>::iterator> index_;
};

}  // namespace stepwell::engine
