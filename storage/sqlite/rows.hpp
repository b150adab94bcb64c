// Rows of the journal. SQLite notices damage to its own structures but not to values, so each row has a checksum.
#pragma once

#include <stepwell/storage/store.hpp>

#include "sqlite/connection.hpp"

namespace stepwell::storage::sqlite {

void insert_row(Connection& db, RunKey run, std::int64_t seq, const EventRow& row);

/// Each of these throws if a row that it reads is damaged.
std::vector<EventRow> read_rows(Connection& db, RunKey run, std::int64_t first_seq, std::size_t limit);
std::optional<EventRow> read_last_row(Connection& db, RunKey run);
void verify_all_checksums(Connection& db);

}  // namespace stepwell::storage::sqlite
