#include "postgres/store.hpp"

#include <filesystem>

#include <stepwell/base/error.hpp>
#include <stepwell/storage/store.hpp>

#include "sqlite/store.hpp"

namespace stepwell::storage {

std::unique_ptr<Store> open_store(const Executor& executor, const std::string& location, IfMissing if_missing) {
  if (postgres::is_url(location)) return postgres::open(executor, postgres::ConnectionConfig(location), if_missing);
  // It is not quoted, as it may hold a password.
  if (location.contains("://") || location.contains("password=")) {
    throw Error("bad_store", "a store is a file, or a URL that starts with postgresql://");
  }
  if (location == temporary_store) {
    if (if_missing == IfMissing::fail) throw Error("no_store", "the temporary store :memory: holds no runs");
    return sqlite::open_temporary(executor);
  }
  // SQLite would read these as URIs. Taken for a file name, `file::memory:` would be the opposite of what was meant.
  if ((location.starts_with("file:") || location.starts_with("sqlite:")) && !std::filesystem::exists(location)) {
    throw Error("bad_store", "a SQLite store is a path or :memory:, and not a URI; write ./" + location +
                                 " for a file of that name");
  }
  return sqlite::open(executor, location, if_missing);
}

}  // namespace stepwell::storage
