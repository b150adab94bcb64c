// The tool and the report type of the sales analyst. The model writes SQL, which runs on a table in memory.
#include <cstdint>
#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

#include <sqlite3.h>

#include <stepwell/reflection.hpp>

namespace sales {

using stepwell::description;

enum class Region : std::uint8_t { north, south, west };

struct RegionTotal {
  Region region;
  std::int64_t revenue;
};

struct Report {
  [[= description("The finding in one sentence")]][[= stepwell::min_length(10)]] std::string headline;
  [[= description("Highest revenue first")]][[= stepwell::min_items(1)]] std::vector<RegionTotal> regions;
};

constexpr const char* table = R"sql(
  CREATE TABLE sales (month TEXT, region TEXT, product TEXT, units INTEGER, revenue INTEGER);
  INSERT INTO sales VALUES
    ('2026-10', 'north', 'kettle', 120, 5880), ('2026-10', 'south', 'kettle', 80, 3920),
    ('2026-10', 'west', 'teapot', 200, 5000), ('2026-11', 'north', 'teapot', 90, 2250),
    ('2026-11', 'south', 'kettle', 150, 7350), ('2026-11', 'west', 'kettle', 60, 2940);
)sql";

/// The SQL is untrusted, so `db` is made read-only, its values are limited in size, and `stop` interrupts it.
void restrict_connection(sqlite3* db, std::stop_token& stop) {
  const auto authorize_reads = [](void*, int action, const char*, const char*, const char*, const char*) {
    return action == SQLITE_SELECT || action == SQLITE_READ || action == SQLITE_FUNCTION ? SQLITE_OK : SQLITE_DENY;
  };
  const auto is_stopped = [](void* token) { return static_cast<std::stop_token*>(token)->stop_requested() ? 1 : 0; };
  sqlite3_set_authorizer(db, authorize_reads, nullptr);
  sqlite3_limit(db, SQLITE_LIMIT_LENGTH, 10'000);
  sqlite3_progress_handler(db, 1000, is_stopped, &stop);
}

stepwell::Json read_cell(sqlite3_stmt* row, int column) {
  switch (sqlite3_column_type(row, column)) {
    case SQLITE_NULL:
      return nullptr;
    case SQLITE_INTEGER:
      return sqlite3_column_int64(row, column);
    case SQLITE_FLOAT:
      return sqlite3_column_double(row, column);
    default:
      return reinterpret_cast<const char*>(sqlite3_column_text(row, column));
  }
}

constexpr auto sql_description = description("One SQLite SELECT on sales(month, region, product, units, revenue)");

[[= stepwell::tool("Query the sales table", stepwell::Effect::none)]] std::vector<stepwell::Json> query_sales(
    [[= sql_description]][[= stepwell::max_length(2000)]] const std::string& sql, stepwell::Call& call) {
  constexpr std::size_t max_row_count = 100;
  sqlite3* opened = nullptr;
  sqlite3_open(":memory:", &opened);
  const std::unique_ptr<sqlite3, int (*)(sqlite3*)> db(opened, sqlite3_close);
  if (sqlite3_exec(db.get(), table, nullptr, nullptr, nullptr) != SQLITE_OK)
    throw std::runtime_error(sqlite3_errmsg(db.get()));
  std::stop_token stop = call.stop_token();
  restrict_connection(db.get(), stop);

  sqlite3_stmt* prepared = nullptr;
  int status = sqlite3_prepare_v2(db.get(), sql.c_str(), -1, &prepared, nullptr);
  const std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)> statement(prepared, sqlite3_finalize);
  std::vector<stepwell::Json> rows;
  while (prepared != nullptr && (status = sqlite3_step(prepared)) == SQLITE_ROW) {
    if (rows.size() == max_row_count)
      throw stepwell::Refusal("That gives more than 100 rows. Group them, or add a LIMIT.");
    stepwell::Json& row = rows.emplace_back();
    for (int i = 0; i < sqlite3_column_count(prepared); ++i)
      row = row.with(sqlite3_column_name(prepared, i), read_cell(prepared, i));
  }
  // The model is told what was wrong with its SQL, and can try again.
  if (status != SQLITE_DONE)
    throw stepwell::Refusal(status == SQLITE_OK ? "The query is empty." : sqlite3_errmsg(db.get()));
  return rows;
}

}  // namespace sales

int main(int argc, char** argv) {
  stepwell::Tools tools;
  tools.type<sales::Report>("Report");
  tools.add<^^sales::query_sales>();
  return stepwell::main(argc, argv, std::move(tools));
}
