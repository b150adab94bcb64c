#include "sqlite/rows.hpp"

#include <bit>
#include <format>

#include <boost/endian/conversion.hpp>

#include <stepwell/base/text.hpp>

#include "indexed_store.hpp"

namespace stepwell::storage::sqlite {
namespace {

/// Part of the format. Each step is one-to-one, so damage within eight bytes always changes the 64-bit sum.
std::int64_t compute_checksum(const EventRow& row) {
  auto sum = static_cast<std::uint64_t>(row.at.time_since_epoch().count());
  const auto mix = [&sum](std::uint64_t word) { sum = std::rotl((sum ^ word) * 0x9E3779B97F4A7C15, 29); };
  for (const std::string* field : {&row.kind, &row.path, &row.role, &row.text, &row.data}) {
    const auto* bytes = reinterpret_cast<const unsigned char*>(field->data());
    std::size_t left = field->size();
    mix(left);
    for (; left >= 8; bytes += 8, left -= 8) mix(boost::endian::load_little_u64(bytes));
    for (; left > 0; --left) mix(*bytes++);
  }
  return static_cast<std::int64_t>(sum);
}

/// From all the columns of `events`.
EventRow read_verified_row(Connection& db, const Query& query) {
  EventRow row{query.time(3), query.text(4), query.text(5), query.text(6), query.text(8), query.text(7)};
  if (query.is_null(2) || query.integer(2) == compute_checksum(row)) return row;
  Query run = db.query("SELECT id FROM runs WHERE key = ?", query.integer(0));
  throw StoreError(std::format("{}: row {} of the journal of run {} is damaged", db.path(), query.integer(1),
                               quote(run.next() ? run.text(0) : "")));
}

}  // namespace

void insert_row(Connection& db, RunKey run, std::int64_t seq, const EventRow& row) {
  const auto or_null = [](std::string_view text) { return text.empty() ? std::nullopt : std::optional(text); };
  db.run("INSERT INTO events VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", run, seq, compute_checksum(row), row.at, row.kind,
         row.path, or_null(row.role), or_null(row.data), row.text);
}

std::vector<EventRow> read_rows(Connection& db, RunKey run, std::int64_t first_seq, std::size_t limit) {
  std::vector<EventRow> rows;
  for (Query query = db.query("SELECT * FROM events WHERE run = ? AND seq >= ? ORDER BY seq LIMIT ?", run, first_seq,
                              clamp_to_int64(limit));
       query.next();) {
    if (query.integer(1) != first_seq + std::ssize(rows)) throw make_journal_gap_error();
    rows.push_back(read_verified_row(db, query));
  }
  return rows;
}

std::optional<EventRow> read_last_row(Connection& db, RunKey run) {
  Query query = db.query("SELECT * FROM events WHERE run = ? ORDER BY seq DESC LIMIT 1", run);
  return query.next() ? std::optional(read_verified_row(db, query)) : std::nullopt;
}

void verify_all_checksums(Connection& db) {
  for (Query query = db.query("SELECT * FROM events"); query.next();) read_verified_row(db, query);
}

}  // namespace stepwell::storage::sqlite
