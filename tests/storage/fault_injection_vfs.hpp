// A SQLite VFS that tracks which writes are synced, and injects I/O errors.
#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <map>
#include <mutex>
#include <random>
#include <string>
#include <vector>

namespace stepwell::test {

/// SQLite's default VFS for its lifetime. Reads and writes go to real files, which model the page cache.
class FaultInjectionVfs {
 public:
  enum class Op : std::uint8_t { read, write, truncate, sync };
  /// What a power loss does to unsynced writes.
  enum class UnsyncedWritePolicy : std::uint8_t { dropped, kept, torn };
  /// The bytes of each file, by its name without the directory.
  using Image = std::map<std::string, std::string>;
  /// Called before each operation, under the lock. A result other than 0 is returned as its SQLite error.
  using Hook = std::function<int(Op)>;

  FaultInjectionVfs();
  FaultInjectionVfs(const FaultInjectionVfs&) = delete;
  FaultInjectionVfs& operator=(const FaultInjectionVfs&) = delete;
  ~FaultInjectionVfs();

  void set_hook(Hook hook);
  /// A write that would end past `max_bytes` of its file fails with `SQLITE_FULL`.
  void set_max_file_size(std::int64_t max_bytes) { max_file_size_ = max_bytes; }
  /// Calls `action` while no operation is in progress.
  void run_while_idle(const std::function<void()>& action);
  /// Returns the files as a power loss now would leave them. Each sector of a torn write is kept, dropped or corrupted.
  Image capture_crash_image(UnsyncedWritePolicy policy);

 private:
  struct Change {
    std::size_t offset = 0;
    std::string bytes;  ///< none for a truncation
  };
  struct File {
    std::string synced;
    std::vector<Change> unsynced;
  };
  struct Vfs;

  static void apply(const Change& change, std::string& bytes);
  void apply_torn_write(const Change& change, std::string& bytes);

  std::recursive_mutex mutex_;
  Hook hook_;
  std::atomic<std::int64_t> max_file_size_ = INT64_MAX;
  std::map<std::string, File> files_;
  Image deleted_;  // deleted since the last directory sync, so they may reappear
  std::mt19937 random_;
};

}  // namespace stepwell::test
