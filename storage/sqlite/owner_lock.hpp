#pragma once

#include <cstdint>
#include <memory>
#include <string>

namespace stepwell::storage::sqlite {

/// Detects whether a store's owners are alive. Each has a random id, and locks the byte at that offset of an empty file
/// beside the store. The kernel releases the lock when the process dies, and no child inherits it.
class OwnerLock {
 public:
  explicit OwnerLock(const std::string& store_path);
  OwnerLock(const OwnerLock&) = delete;
  OwnerLock& operator=(const OwnerLock&) = delete;
  ~OwnerLock();

  std::int64_t get_id() const { return id_; }
  /// May be called from any thread.
  bool is_alive(std::int64_t owner_id) const;

 private:
  struct File;
  std::shared_ptr<File> file_;
  std::int64_t id_;
};

}  // namespace stepwell::storage::sqlite
