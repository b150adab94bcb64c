// The tables of a SQLite store, and how a file becomes one.
#include "sqlite/format.hpp"

#include <cerrno>
#include <cstring>
#include <filesystem>
#include <format>
#include <thread>

#include <fcntl.h>
#include <sqlite3.h>
#include <sys/stat.h>
#include <unistd.h>

#include "indexed_store.hpp"

namespace stepwell::storage::sqlite {
namespace {

/// Script N takes a store from format N to N + 1. A released script never changes. Times are Unix milliseconds.
constexpr const char* migrations[] = {R"sql(
CREATE TABLE definitions (
  hash TEXT PRIMARY KEY,
  body TEXT NOT NULL
);

CREATE TABLE runs (
  key         INTEGER PRIMARY KEY,
  id          TEXT NOT NULL UNIQUE,
  workflow    TEXT NOT NULL,
  tenant      TEXT NOT NULL,
  definition  TEXT NOT NULL,              -- a hash in definitions
  fingerprint TEXT NOT NULL,
  status      TEXT NOT NULL,              -- 'pruned' once its journal is gone
  created_at  INTEGER NOT NULL,
  updated_at  INTEGER NOT NULL,           -- when it was last claimed or released
  wake_at     INTEGER,                    -- when a worker should take it up, unless it is running
  owner       INTEGER,                    -- set while it is running
  epoch       INTEGER NOT NULL DEFAULT 1, -- counts claims
  letters     INTEGER NOT NULL DEFAULT 0  -- counts its rows in inbox
);
CREATE INDEX runs_by_status ON runs (status, workflow);
CREATE INDEX runs_by_tenant ON runs (tenant, status, workflow);
CREATE INDEX runs_by_block ON runs (key >> 12, id); -- finds the newest ids with a prefix
CREATE INDEX runs_by_wake ON runs (definition, wake_at) WHERE wake_at IS NOT NULL;

CREATE TABLE events (
  run      INTEGER NOT NULL,
  seq      INTEGER NOT NULL,
  checksum INTEGER, -- of the columns after it; whoever edits them by hand sets it to NULL
  at       INTEGER NOT NULL,
  kind     TEXT NOT NULL,
  path     TEXT NOT NULL,
  role     TEXT,
  data     TEXT,
  text     TEXT NOT NULL
);
CREATE UNIQUE INDEX events_by_run ON events (run, seq);

CREATE TABLE inbox (
  number INTEGER PRIMARY KEY AUTOINCREMENT,
  run    INTEGER NOT NULL,
  name   TEXT NOT NULL,
  body   TEXT NOT NULL,
  UNIQUE (run, name)
);

-- Business keys, sessions and caches.
CREATE TABLE keys (
  name       TEXT PRIMARY KEY,
  expires_at INTEGER,
  value      TEXT NOT NULL
);

-- While this has a row, the store takes no writes.
CREATE TABLE moved (
  place TEXT NOT NULL, -- the PostgreSQL store that it is copied to
  uid   TEXT NOT NULL, -- that store's uid
  token TEXT NOT NULL  -- that store's origin, once the copy is complete
);

CREATE VIEW messages AS
  SELECT runs.id AS run_id, seq, path, role, text, json_extract(data, '$.calls') AS calls,
         strftime('%Y-%m-%dT%H:%M:%fZ', at / 1000.0, 'unixepoch') AS at
  FROM runs JOIN events ON events.run = runs.key
  WHERE role IS NOT NULL;
)sql",
                                      R"sql(
ALTER TABLE runs ADD COLUMN queue TEXT NOT NULL DEFAULT '';
ALTER TABLE runs ADD COLUMN priority INTEGER NOT NULL DEFAULT 0; -- in milliseconds
-- Set while the run is due whatever the time is. It then has no wake_at.
ALTER TABLE runs ADD COLUMN ready_at INTEGER CHECK (ready_at IS NULL OR owner IS NULL);
DROP INDEX runs_by_wake;
UPDATE runs SET queue = definition;
-- A run with a model of its own needs that model's API key, so it has another queue.
UPDATE runs SET queue = queue || ifnull(' ' || (
  SELECT iif(json_valid(data), json_extract(data, '$.model'), NULL) AS model FROM events
  WHERE run = key AND kind IN ('run_created', 'run_resumed') AND length(CAST(model AS BLOB)) <= 1000
  ORDER BY seq DESC LIMIT 1), '')
WHERE status NOT IN ('succeeded', 'cancelled', 'pruned');
-- The last row of a released run counts the messages that it has read.
UPDATE runs SET ready_at = ifnull(wake_at, updated_at), wake_at = NULL
WHERE status IN ('queued', 'interrupted') OR wake_at NOT NULL AND letters > ifnull((
  SELECT iif(json_valid(data), json_extract(data, '$.letters'), 0) FROM events WHERE run = key ORDER BY seq DESC LIMIT 1), 0);
CREATE INDEX ready_runs ON runs (queue, tenant, ready_at - priority) WHERE ready_at IS NOT NULL;
CREATE INDEX timers_by_queue ON runs (queue, wake_at) WHERE wake_at IS NOT NULL;
CREATE INDEX timers_by_lane ON runs (queue, tenant, wake_at) WHERE wake_at IS NOT NULL;
CREATE INDEX inbox_by_run ON inbox (run);

-- The queue of each key, in the order of number.
CREATE TABLE waiters (
  number        INTEGER PRIMARY KEY,
  name          TEXT NOT NULL, -- of the key
  run           INTEGER NOT NULL,
  path          TEXT NOT NULL,
  blocked_epoch INTEGER,       -- the waiter is idle unless this is its run's epoch
  woken_at      INTEGER,
  UNIQUE (run, path, name)
);
CREATE INDEX waiters_by_name ON waiters (name);
CREATE INDEX woken_waiters ON waiters (run) WHERE woken_at IS NOT NULL;

CREATE TABLE tenants (
  name         TEXT PRIMARY KEY,
  concurrency  INTEGER,
  cost_per_day REAL
);

-- What each row of tenants has spent on its latest day.
CREATE TABLE spending (
  tenant TEXT PRIMARY KEY,
  day    INTEGER NOT NULL, -- since the Unix epoch
  cost   REAL NOT NULL
);
)sql"};

constexpr std::int64_t current_format = std::size(migrations);
constexpr std::int64_t application_id = 0x53745765;  // "StWe"

/// 0 for an empty file.
std::int64_t read_format(Connection& db, const std::string& path) {
  Query query = db.query(
      "SELECT application_id, user_version, (SELECT count(*) FROM sqlite_schema) "
      "FROM pragma_application_id, pragma_user_version");
  query.next();
  const std::int64_t format = query.integer(1);
  if (query.integer(0) == 0 && format == 0 && query.integer(2) == 0) return 0;
  if (query.integer(0) != application_id || format < 1) throw make_not_a_store_error(path);
  if (format > current_format) throw make_newer_store_error(path, format, current_format);
  return format;
}

/// This is the one statement for which SQLite reports a busy file without waiting for it.
void switch_to_wal(Connection& db) {
  for (int attempt_count = 1;; ++attempt_count) {
    try {
      return db.execute_script("PRAGMA journal_mode = WAL");
    } catch (const SqliteError& sqlite_error) {
      if (sqlite_error.result() != SQLITE_BUSY || attempt_count == 1000) throw;
      std::this_thread::sleep_for(std::chrono::milliseconds(5));
    }
  }
}

void migrate(Connection& db, const std::string& path) {
  db.execute_script("BEGIN IMMEDIATE");
  // Another process may have migrated the store already.
  for (auto format = read_format(db, path); format < current_format; ++format) db.execute_script(migrations[format]);
  db.execute_script(
      std::format("PRAGMA application_id = {}; PRAGMA user_version = {}; COMMIT", application_id, current_format));
}

/// SQLite would open such a store read-only, and leave a read-only WAL that later rejects every write.
void require_writable(const std::string& path) {
  std::error_code ignored;
  const std::filesystem::path file = std::filesystem::canonical(path, ignored);
  for (const std::filesystem::path& entry : {file, file.parent_path()}) {
    if (faccessat(AT_FDCWD, entry.c_str(), W_OK, AT_EACCESS) == 0) continue;
    throw Error("bad_store", std::format("cannot open the store {}: it and its directory must be writable, even to be "
                                         "read ({}: {})",
                                         path, entry.native(), std::strerror(errno)));
  }
}

/// SQLite does not detect truncation within the last page, and reads zeros. Only a checkpoint may leave a partial page.
void require_whole_pages(Connection& db, const std::string& path) {
  std::error_code error;
  const auto page_size = static_cast<std::uintmax_t>(db.query_integer("PRAGMA page_size"));
  if (std::filesystem::file_size(db.path(), error) % page_size == 0) return;
  if (std::filesystem::file_size(db.path() + "-wal", error) != 0 && !error) return;
  throw Error("bad_store", std::format("cannot open the store {}: the file is truncated", path));
}

void ensure_file_exists(const std::string& path, IfMissing if_missing) {
  struct stat found{};
  if (stat(path.c_str(), &found) == 0) {
    // SQLite takes a file of one byte for an empty database.
    if (!S_ISREG(found.st_mode) || found.st_size == 1) throw make_not_a_store_error(path);
    return require_writable(path);
  }
  if (errno == ENOENT && if_missing == IfMissing::fail) throw make_no_store_error(path);
  // Not open(): closing a descriptor would drop the locks that this process's other connections hold on the file.
  if (mknod(path.c_str(), S_IFREG | S_IRUSR | S_IWUSR, 0) != 0 && errno != EEXIST) {
    throw Error("bad_store", std::format("cannot create the store {}: {}", path, std::strerror(errno)));
  }
}

}  // namespace

Connection open_file(const std::string& path, IfMissing if_missing) {
  ensure_file_exists(path, if_missing);
  try {
    // An absolute path is never taken for `:memory:` or a URI.
    Connection db(std::filesystem::absolute(path));
    // Do not checkpoint the WAL of a file that may belong to another program.
    db.set_checkpoint_on_close(!std::filesystem::exists(db.path() + "-wal"));
    const std::int64_t format = read_format(db, path);
    if (format == 0 && if_missing == IfMissing::fail) throw make_no_store_error(path);
    if (format != 0) require_whole_pages(db, path);
    db.set_checkpoint_on_close(true);
    db.execute_script("PRAGMA synchronous = FULL; PRAGMA journal_size_limit = 16777216; PRAGMA secure_delete = FAST");
    // A larger page would waste less space, but a lost disk block might then miss the page header and go undetected.
    if (format == 0) db.execute_script("PRAGMA page_size = 4096; PRAGMA auto_vacuum = INCREMENTAL");
    switch_to_wal(db);
    if (format < current_format) migrate(db, path);
    return db;
  } catch (const SqliteError& sqlite_error) {
    if (sqlite_error.result() == SQLITE_NOTADB) throw make_not_a_store_error(path);
    throw Error("bad_store", std::format("cannot open the store {}", sqlite_error.what()));
  }
}

void require_not_moved(Connection& db) {
  if (Query query = db.query("SELECT place FROM moved"); query.next()) {
    throw PermanentStoreError(std::format("it was copied to {}, and its runs go on there", query.text(0)));
  }
}

}  // namespace stepwell::storage::sqlite
