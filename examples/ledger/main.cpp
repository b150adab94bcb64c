// A tool that writes to the application's own SQLite database exactly once, wherever the process is killed.
//
// Stepwell's store and this database cannot commit together. So the tool is `idempotent`: after a crash Stepwell calls
// it again with the same idempotency key. The key commits in the same transaction as the effect, which lets the second
// call find the first one's result.
#include <csignal>
#include <cstdint>
#include <cstdlib>
#include <memory>
#include <stdexcept>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include <sqlite3.h>

#include <stepwell/stepwell.hpp>

namespace ledger {

struct Transfer {
  std::string from;
  std::string to;
  std::int64_t cents = 0;
};
BOOST_DESCRIBE_STRUCT(Transfer, (), (from, to, cents))

inline void describe_fields(stepwell::Fields<Transfer>& fields) { fields(&Transfer::cents).minimum(1); }

struct Receipt {
  std::int64_t transfer_id = 0;
  std::int64_t remaining_cents = 0;
};
BOOST_DESCRIBE_STRUCT(Receipt, (), (transfer_id, remaining_cents))

constexpr const char* schema = R"sql(
  CREATE TABLE IF NOT EXISTS accounts (name TEXT PRIMARY KEY, cents INTEGER NOT NULL);
  CREATE TABLE IF NOT EXISTS transfers (
    id INTEGER PRIMARY KEY, idempotency_key TEXT NOT NULL UNIQUE,
    source TEXT NOT NULL, target TEXT NOT NULL, cents INTEGER NOT NULL, remaining_cents INTEGER NOT NULL);
  INSERT OR IGNORE INTO accounts VALUES ('ann', 10000), ('bob', 0);
)sql";

/// One connection. Closing it rolls back an open transaction.
class Database {
 public:
  explicit Database(const char* file) {
    sqlite3* handle = nullptr;
    const int status = sqlite3_open(file, &handle);
    connection_.reset(handle);
    check_status(status);
    sqlite3_busy_timeout(handle, 10'000);
    check_status(sqlite3_exec(handle, schema, nullptr, nullptr, nullptr));
  }

  /// Executes `sql`, and returns the integer columns of its first row. The result is empty if there is no row.
  std::vector<std::int64_t> execute(const char* sql,
                                    const std::vector<std::variant<std::int64_t, std::string>>& parameters = {}) {
    sqlite3_stmt* prepared = nullptr;
    check_status(sqlite3_prepare_v2(connection_.get(), sql, -1, &prepared, nullptr));
    const std::unique_ptr<sqlite3_stmt, decltype(&sqlite3_finalize)> statement(prepared, sqlite3_finalize);
    for (int index = 0; const auto& parameter : parameters) {
      const auto* text = std::get_if<std::string>(&parameter);
      check_status(text != nullptr
                       ? sqlite3_bind_text64(prepared, ++index, text->data(), text->size(), nullptr, SQLITE_UTF8)
                       : sqlite3_bind_int64(prepared, ++index, std::get<std::int64_t>(parameter)));
    }
    check_status(sqlite3_step(prepared));
    std::vector<std::int64_t> row(sqlite3_data_count(prepared));
    for (int index = 0; std::int64_t& column : row) column = sqlite3_column_int64(prepared, index++);
    return row;
  }

 private:
  void check_status(int status) const {
    if (status != SQLITE_OK && status != SQLITE_ROW && status != SQLITE_DONE)
      throw std::runtime_error(sqlite3_errmsg(connection_.get()));
  }

  std::unique_ptr<sqlite3, decltype(&sqlite3_close)> connection_{nullptr, sqlite3_close};
};

/// For the demonstration: kills the process if the variable KILL_AT names `point`.
void kill_if_requested(std::string_view point) {
  const char* requested = std::getenv("KILL_AT");
  if (requested != nullptr && requested == point) std::raise(SIGKILL);
}

Receipt transfer_money(const Transfer& transfer, stepwell::Call& call) {
  Database db("ledger.db");
  // Takes the write lock now, so that two attempts cannot both find the key missing.
  db.execute("BEGIN IMMEDIATE");
  // The key is looked up before any check: the first attempt may have spent the balance that a check would read.
  const auto earlier =
      db.execute("SELECT id, remaining_cents FROM transfers WHERE idempotency_key = ?", {call.idempotency_key()});
  if (!earlier.empty()) return {earlier[0], earlier[1]};

  if (db.execute("UPDATE accounts SET cents = cents + ? WHERE name = ? AND name != ? RETURNING cents",
                 {transfer.cents, transfer.to, transfer.from})
          .empty())
    throw stepwell::Refusal("`to` must name another existing account.");
  const auto balance =
      db.execute("UPDATE accounts SET cents = cents - ?1 WHERE name = ?2 AND cents >= ?1 RETURNING cents",
                 {transfer.cents, transfer.from});
  if (balance.empty()) throw stepwell::Refusal("`from` must name an account that has enough money.");
  const auto inserted = db.execute("INSERT INTO transfers VALUES (NULL, ?, ?, ?, ?, ?) RETURNING id",
                                   {call.idempotency_key(), transfer.from, transfer.to, transfer.cents, balance[0]});

  kill_if_requested("before_commit");
  db.execute("COMMIT");
  kill_if_requested("after_commit");
  return {inserted[0], balance[0]};
}

}  // namespace ledger

int main(int argc, char** argv) {
  stepwell::Tools tools;
  tools.add({.name = "transfer", .description = "Move money between accounts", .effect = stepwell::Effect::idempotent},
            ledger::transfer_money);
  return stepwell::main(argc, argv, std::move(tools));
}
