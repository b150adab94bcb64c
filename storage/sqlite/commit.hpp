// The statements of a `Commit`.
#pragma once

#include <span>

#include <stepwell/storage/store.hpp>

#include "sqlite/connection.hpp"

namespace stepwell::storage::sqlite {

/// See `Store::commit`. Call it within a transaction.
CommitResult apply_commit(Connection& db, const Commit& commit);
/// Applies all of `keys`, or none and returns false if any does not have its `expected` value.
bool compare_and_set_keys(Connection& db, std::span<const KeyWrite> keys);
/// See `Store::read_inbox`.
std::vector<InboxMessage> read_messages(Connection& db, RunKey run, std::size_t offset);

}  // namespace stepwell::storage::sqlite
