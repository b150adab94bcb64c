#pragma once

#include <memory>
#include <string>

#include <sqlite3.h>

namespace stepwell::test {

/// Executes `statements` on a separate connection to `file`. Returns the first column of the last row, or the error
/// message.
inline std::string run_sqlite_query(const std::string& file, const std::string& statements) {
  sqlite3* handle = nullptr;
  sqlite3_open(file.c_str(), &handle);
  const std::unique_ptr<sqlite3, decltype(&sqlite3_close)> db(handle, sqlite3_close);
  std::string value;
  const auto store_value = [](void* output, int, char** values, char**) {
    *static_cast<std::string*>(output) = values[0] == nullptr ? "" : values[0];
    return 0;
  };
  return sqlite3_exec(db.get(), statements.c_str(), store_value, &value, nullptr) == SQLITE_OK ? value
                                                                                               : sqlite3_errmsg(handle);
}

}  // namespace stepwell::test
