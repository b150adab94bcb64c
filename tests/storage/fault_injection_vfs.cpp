#include "fault_injection_vfs.hpp"

#include <algorithm>
#include <filesystem>
#include <utility>

#include <sqlite3.h>

namespace stepwell::test {

/// The system's VFS, with its files' methods replaced by these.
struct FaultInjectionVfs::Vfs {
  struct Opened {
    std::string name;
    bool syncs_directory = false;  ///< SQLite syncs the directory with the first sync of a journal or log
  };

  static inline FaultInjectionVfs* vfs = nullptr;
  static inline sqlite3_vfs* system = nullptr;
  static inline sqlite3_vfs wrapper;
  static inline std::map<sqlite3_file*, Opened> opened;
  // A database and its log have different methods for locking, and the same for the rest.
  static inline std::map<const sqlite3_io_methods*, sqlite3_io_methods> replacements;
  static inline const sqlite3_io_methods* real = nullptr;

  static std::string base_name(const char* path) { return std::filesystem::path(path).filename(); }

  static int perform(Op op, const std::function<int()>& action) {
    const std::lock_guard lock(vfs->mutex_);
    const int error = vfs->hook_ ? vfs->hook_(op) : SQLITE_OK;
    return error != SQLITE_OK ? error : action();
  }

  static int read(sqlite3_file* file, void* bytes, int size, sqlite3_int64 offset) {
    return perform(Op::read, [&] { return real->xRead(file, bytes, size, offset); });
  }

  static int write(sqlite3_file* file, const void* bytes, int size, sqlite3_int64 offset) {
    if (offset + size > vfs->max_file_size_) return SQLITE_FULL;
    return perform(Op::write, [&] {
      vfs->files_[opened.at(file).name].unsynced.push_back(
          {static_cast<std::size_t>(offset), std::string(static_cast<const char*>(bytes), size)});
      return real->xWrite(file, bytes, size, offset);
    });
  }

  static int truncate(sqlite3_file* file, sqlite3_int64 size) {
    return perform(Op::truncate, [&] {
      vfs->files_[opened.at(file).name].unsynced.push_back({static_cast<std::size_t>(size)});
      return real->xTruncate(file, size);
    });
  }

  static int sync(sqlite3_file* file, int /*flags*/) {
    return perform(Op::sync, [&] {
      File& model = vfs->files_[opened.at(file).name];
      for (const Change& change : std::exchange(model.unsynced, {})) apply(change, model.synced);
      if (std::exchange(opened.at(file).syncs_directory, false)) vfs->deleted_.clear();
      return SQLITE_OK;
    });
  }

  static int open(sqlite3_vfs* /*vfs*/, const char* path, sqlite3_file* file, int flags, int* granted) {
    const int result = system->xOpen(system, path, file, flags, granted);
    if (result != SQLITE_OK || path == nullptr) return result;
    const std::lock_guard lock(vfs->mutex_);
    opened[file] = {base_name(path), (flags & (SQLITE_OPEN_WAL | SQLITE_OPEN_MAIN_JOURNAL)) != 0};
    real = file->pMethods;
    const auto [entry, is_new] = replacements.try_emplace(real, *real);
    if (is_new) {
      entry->second.xRead = read;
      entry->second.xWrite = write;
      entry->second.xTruncate = truncate;
      entry->second.xSync = sync;
    }
    file->pMethods = &entry->second;
    return SQLITE_OK;
  }

  static int remove(sqlite3_vfs* /*vfs*/, const char* path, int sync_directory) {
    const std::lock_guard lock(vfs->mutex_);
    if (auto removed = vfs->files_.extract(base_name(path)))
      vfs->deleted_.emplace(removed.key(), removed.mapped().synced);
    if (sync_directory != 0) vfs->deleted_.clear();
    return system->xDelete(system, path, 0);
  }
};

FaultInjectionVfs::FaultInjectionVfs() {
  Vfs::vfs = this;
  Vfs::system = sqlite3_vfs_find(nullptr);
  Vfs::wrapper = *Vfs::system;
  Vfs::wrapper.zName = "test";
  Vfs::wrapper.xOpen = Vfs::open;
  Vfs::wrapper.xDelete = Vfs::remove;
  sqlite3_vfs_register(&Vfs::wrapper, 1);
}

FaultInjectionVfs::~FaultInjectionVfs() {
  sqlite3_vfs_unregister(&Vfs::wrapper);
  sqlite3_vfs_register(Vfs::system, 1);
  Vfs::opened.clear();
}

void FaultInjectionVfs::set_hook(Hook hook) {
  run_while_idle([&] { hook_ = std::move(hook); });
}

void FaultInjectionVfs::run_while_idle(const std::function<void()>& action) {
  const std::lock_guard lock(mutex_);
  action();
}

FaultInjectionVfs::Image FaultInjectionVfs::capture_crash_image(UnsyncedWritePolicy policy) {
  const std::lock_guard lock(mutex_);
  Image image;
  for (const auto& [name, file] : files_) {
    std::string& bytes = image[name] = file.synced;
    for (const Change& change : file.unsynced) {
      if (policy == UnsyncedWritePolicy::kept) apply(change, bytes);
      if (policy == UnsyncedWritePolicy::torn) apply_torn_write(change, bytes);
    }
  }
  for (const auto& [name, bytes] : deleted_) {
    if (policy == UnsyncedWritePolicy::dropped || (policy == UnsyncedWritePolicy::torn && random_() % 2 == 0))
      image[name] = bytes;
  }
  return image;
}

void FaultInjectionVfs::apply(const Change& change, std::string& bytes) {
  const std::size_t end = change.offset + change.bytes.size();
  if (change.bytes.empty() || bytes.size() < end) bytes.resize(end);
  bytes.replace(change.offset, change.bytes.size(), change.bytes);
}

void FaultInjectionVfs::apply_torn_write(const Change& change, std::string& bytes) {
  constexpr std::size_t sector = 512;
  // Half of the writes survive whole, or hardly any transaction would get past its first page.
  if (random_() % 2 == 0) return apply(change, bytes);
  for (std::size_t done = 0; done < change.bytes.size();) {
    const std::size_t offset = change.offset + done;
    Change part{offset, change.bytes.substr(done, sector - offset % sector)};
    done += part.bytes.size();
    const auto outcome = random_() % 4;
    if (outcome == 0) std::ranges::generate(part.bytes, [this] { return static_cast<char>(random_()); });
    if (outcome != 1) apply(part, bytes);
  }
}

}  // namespace stepwell::test
