#include "sqlite/owner_lock.hpp"

#include <cerrno>
#include <cstring>
#include <format>
#include <map>
#include <mutex>

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "indexed_store.hpp"

namespace stepwell::storage::sqlite {
namespace {

/// Guards every open and close of an owners' file.
std::mutex files_mutex;

flock make_byte_lock(std::int64_t offset, short type) {
  return {.l_type = type, .l_whence = SEEK_SET, .l_start = offset, .l_len = 1};
}

Error make_lock_error(const std::string& path) {
  return {"bad_store", std::format("cannot lock {}: {}", path, std::strerror(errno))};
}

}  // namespace

/// Closing any descriptor of a file drops all of the process's locks on it, so the process's owners share one.
struct OwnerLock::File {
  explicit File(const std::string& path)
      : descriptor(::open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, S_IRUSR | S_IWUSR)) {
    if (descriptor < 0) throw make_lock_error(path);
  }
  File(const File&) = delete;
  File& operator=(const File&) = delete;
  ~File() { close(descriptor); }

  int descriptor;
};

OwnerLock::OwnerLock(const std::string& store_path) : id_(generate_owner_id()) {
  static std::map<std::string, std::weak_ptr<File>> files;
  const std::string path = store_path + "-owners";
  const std::lock_guard lock(files_mutex);
  std::erase_if(files, [](const auto& entry) { return entry.second.expired(); });
  auto file = files[path].lock();
  if (!file) files[path] = file = std::make_shared<File>(path);
  if (auto byte = make_byte_lock(id_, F_WRLCK); fcntl(file->descriptor, F_SETLK, &byte) != 0)
    throw make_lock_error(path);
  file_ = file;
}

OwnerLock::~OwnerLock() {
  const std::lock_guard lock(files_mutex);
  auto byte = make_byte_lock(id_, F_UNLCK);
  fcntl(file_->descriptor, F_SETLK, &byte);
  file_.reset();
}

bool OwnerLock::is_alive(std::int64_t owner_id) const {
  // Unlike F_GETLK, this sees the locks of this process too.
  auto byte = make_byte_lock(owner_id, F_WRLCK);
  return fcntl(file_->descriptor, F_OFD_GETLK, &byte) != 0 || byte.l_type != F_UNLCK;
}

}  // namespace stepwell::storage::sqlite
