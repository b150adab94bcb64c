// Copies a SQLite store into PostgreSQL. The file is sealed (made read-only) before the copy commits, so that a run can
// never be resumed in both. It is unsealed only if the copy certainly did not commit; otherwise repeating the copy
// completes it.

#include <format>

#include <stepwell/base/digest.hpp>
#include <stepwell/base/text.hpp>

#include "postgres/format.hpp"
#include "postgres/jobs.hpp"
#include "postgres/text.hpp"
#include "sqlite/format.hpp"
#include "sqlite/owner_lock.hpp"
#include "sqlite/rows.hpp"

namespace stepwell::storage {
namespace {

struct Table {
  std::string_view select;
  std::string_view insert;
};

/// No owner is alive, so a run that has one is an interrupted one. A tenant's limits in the target are kept.
constexpr Table copied_tables[] = {
    {"SELECT * FROM definitions",
     "INSERT INTO definitions SELECT * FROM jsonb_populate_recordset(NULL::definitions, $1)"},
    {"SELECT key, id, workflow, tenant, definition, fingerprint, iif(owner, 'interrupted', status) AS status, "
     "created_at, updated_at, wake_at, epoch, letters, queue, priority, "
     "iif(owner, updated_at, ready_at) AS ready_at FROM runs",
     "INSERT INTO runs SELECT * FROM jsonb_populate_recordset(NULL::runs, $1)"},
    {"SELECT * FROM events", "INSERT INTO events SELECT * FROM jsonb_populate_recordset(NULL::events, $1)"},
    {"SELECT * FROM inbox", "INSERT INTO inbox SELECT * FROM jsonb_populate_recordset(NULL::inbox, $1)"},
    {"SELECT * FROM keys", "INSERT INTO keys SELECT * FROM jsonb_populate_recordset(NULL::keys, $1)"},
    {"SELECT * FROM waiters", "INSERT INTO waiters SELECT * FROM jsonb_populate_recordset(NULL::waiters, $1)"},
    {"SELECT * FROM tenants",
     "INSERT INTO tenants SELECT * FROM jsonb_populate_recordset(NULL::tenants, $1) ON CONFLICT DO NOTHING"},
    {"SELECT * FROM spending",
     "INSERT INTO spending SELECT * FROM jsonb_populate_recordset(NULL::spending, $1) "
     "ON CONFLICT (tenant) DO UPDATE SET day = excluded.day, cost = excluded.cost"}};

Json row_to_json(const sqlite::Query& row) {
  Json::Members members;
  for (int i = 0; i < row.get_column_count(); ++i) {
    if (row.is_null(i)) continue;
    members.push_back(
        {row.get_column_name(i), row.is_integer(i) ? Json(row.integer(i)) : Json(postgres::escape(row.text(i)))});
  }
  return Json::object(std::move(members));
}

void copy_table(sqlite::Connection& file, postgres::Connection& server, const Table& table) {
  constexpr std::size_t bytes_per_insert = std::size_t{2} << 20;
  sqlite::Query row = file.query(table.select);
  for (bool has_row = row.next(); has_row;) {
    Json::Items records;
    for (std::size_t bytes = 0; has_row && bytes < bytes_per_insert; has_row = row.next()) {
      bytes += postgres::estimate_bytes(records.emplace_back(row_to_json(row)));
    }
    server.run({table.insert, {Json::array(std::move(records)).dump()}});
  }
}

void require_no_live_owner(sqlite::Connection& file) {
  const sqlite::OwnerLock owner_lock(file.path());
  for (auto run = file.query("SELECT owner, id FROM runs WHERE status = 'running'"); run.next();) {
    if (!owner_lock.is_alive(run.integer(0))) continue;
    throw Error("owned", std::format("run {} is being run by a live process; stop it first", quote(run.text(1))));
  }
}

/// Seals `file` for `server`. Returns false if `server` already holds the copy.
bool seal_source(sqlite::Connection& file, postgres::Connection& server, const std::string& redacted_url) {
  const postgres::Result target =
      server.run({"SELECT uid, origin, EXISTS (SELECT FROM runs) OR EXISTS (SELECT FROM keys) FROM stepwell"});
  file.execute_script("BEGIN IMMEDIATE");
  if (file.query_integer("SELECT 1 FROM moved WHERE token = ?", target.get_raw_text(0, 1)) != 0) return false;
  const bool is_sealed = file.query_integer("SELECT 1 FROM moved WHERE uid = ?", target.get_raw_text(0, 0)) != 0;
  if (!is_sealed) sqlite::require_not_moved(file);
  if (target.get_raw_text(0, 2) == "t")
    throw Error("bad_store", redacted_url + " already holds runs; copy into an empty database");
  require_no_live_owner(file);
  if (!is_sealed)
    file.run("INSERT INTO moved VALUES (?, ?, ?)", redacted_url, target.get_raw_text(0, 0), generate_random_hex(16));
  file.execute_script("COMMIT");
  return true;
}

/// Keeps `file` locked, so that a second copy can neither start nor finish while this one is failing.
void copy_sealed_source(sqlite::Connection& file, postgres::Connection& server) {
  file.execute_script("BEGIN IMMEDIATE");
  std::string token;
  if (auto moved = file.query("SELECT token FROM moved"); moved.next()) token = moved.text(0);
  if (token.empty()) throw StoreError("a concurrent copy interfered; try again");
  try {
    sqlite::verify_all_checksums(file);
    server.run({"DELETE FROM definitions"});
    for (const Table& table : copied_tables) copy_table(file, server, table);
    server.run({"SELECT setval(pg_get_serial_sequence('runs', 'key'), max(key)) FROM runs"});
    server.run({"UPDATE stepwell SET origin = $1", {token}});
  } catch (const std::exception&) {
    file.execute_script("DELETE FROM moved; COMMIT");
    throw;
  }
  try {
    server.run({"COMMIT"});
  } catch (const Error& error) {
    throw StoreError(std::format("{}; the file takes no writes until the same copy is run again", error.what()));
  }
}

}  // namespace

std::int64_t copy_store(const std::string& from, const std::string& to) {
  if (from.contains("://") || !postgres::is_url(to)) {
    throw Error("bad_store", "a copy goes from a SQLite file to a postgresql:// URL");
  }
  const postgres::ConnectionConfig config(to);
  sqlite::Connection file = sqlite::open_file(from, IfMissing::fail);
  postgres::Connection server =
      postgres::open_database(config, IfMissing::create, "stepwell copy", 3 * config.get_response_timeout());
  try {
    server.run({"BEGIN"});
    server.run({"LOCK stepwell, definitions, runs, keys IN EXCLUSIVE MODE"});
    if (seal_source(file, server, config.redacted_url)) copy_sealed_source(file, server);
    return file.query_integer("SELECT count(*) FROM runs WHERE status <> 'pruned'");
  } catch (const StoreError& error) {
    throw StoreError(std::format("cannot copy {} to {}: {}", from, config.redacted_url, error.what()));
  }
}

}  // namespace stepwell::storage
