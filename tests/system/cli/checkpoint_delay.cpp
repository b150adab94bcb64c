// Preloaded into stepwell, this pauses each checkpoint where the scheduler could also preempt it: before it takes the
// checkpoint lock, and after it has read the WAL header. It changes no data and no lock.
#include <chrono>
#include <mutex>
#include <random>
#include <thread>

#include <dlfcn.h>
#include <sqlite3.h>

namespace {

constexpr int checkpoint_lock_index = 1;
constexpr int max_delay_ms = 60;

sqlite3_io_methods original_methods;
sqlite3_io_methods delaying_methods;
thread_local bool holds_checkpoint_lock = false;

void sleep_randomly() {
  thread_local std::mt19937 generator(std::random_device{}());
  std::this_thread::sleep_for(std::chrono::milliseconds(generator() % max_delay_ms));
}

int lock_shared_memory(sqlite3_file* file, int index, int count, int flags) {
  const bool is_checkpoint_lock = index == checkpoint_lock_index && count == 1;
  const bool is_acquiring = (flags & SQLITE_SHM_LOCK) != 0;
  if (is_checkpoint_lock && is_acquiring) sleep_randomly();
  const int result = original_methods.xShmLock(file, index, count, flags);
  if (is_checkpoint_lock) holds_checkpoint_lock = is_acquiring && result == SQLITE_OK;
  return result;
}

/// A checkpoint calls this just after it has read a WAL header that another connection changed.
int release_mapping(sqlite3_file* file, sqlite3_int64 offset, void* page) {
  if (holds_checkpoint_lock) sleep_randomly();
  return original_methods.xUnfetch(file, offset, page);
}

}  // namespace

int sqlite3_open_v2(const char* filename, sqlite3** db, int flags, const char* vfs) {
  static const auto open_database = reinterpret_cast<decltype(&sqlite3_open_v2)>(dlsym(RTLD_NEXT, "sqlite3_open_v2"));
  const int result = open_database(filename, db, flags, vfs);
  if (result != SQLITE_OK) return result;
  sqlite3_file* file = nullptr;
  sqlite3_file_control(*db, "main", SQLITE_FCNTL_FILE_POINTER, static_cast<void*>(&file));
  static std::once_flag initialized;
  std::call_once(initialized, [file] {
    original_methods = delaying_methods = *file->pMethods;
    delaying_methods.xShmLock = lock_shared_memory;
    delaying_methods.xUnfetch = release_mapping;
  });
  file->pMethods = &delaying_methods;
  return result;
}
