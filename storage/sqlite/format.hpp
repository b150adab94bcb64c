#pragma once

#include <string>

#include <stepwell/storage/store.hpp>

#include "sqlite/connection.hpp"

namespace stepwell::storage::sqlite {

/// A connection, with full syncs, to a file that is now a store of the current format. Throws as `open_store` does.
Connection open_file(const std::string& path, IfMissing if_missing);

/// Throws `PermanentStoreError` if the store was copied to PostgreSQL.
void require_not_moved(Connection& db);

}  // namespace stepwell::storage::sqlite
