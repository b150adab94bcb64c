// A store location in the cluster that scripts/with-postgres starts. Link to test_postgres.
#pragma once

#include <cstdlib>
#include <memory>
#include <random>
#include <stdexcept>
#include <string>

#include <libpq-fe.h>

namespace stepwell::test {

/// An empty schema that the destructor drops. It isolates a store as a database would, and is much faster to create.
class PostgresSchema {
 public:
  static bool is_available() { return !get_cluster_url().empty(); }

  PostgresSchema() { sql("CREATE SCHEMA " + schema_); }
  PostgresSchema(const PostgresSchema&) = delete;
  PostgresSchema& operator=(const PostgresSchema&) = delete;
  ~PostgresSchema() {
    try {
      sql("SET lock_timeout = '5s'; SET client_min_messages = error; DROP SCHEMA " + schema_ + " CASCADE");
    } catch (const std::runtime_error&) {
      // Ignored: the schema is deleted with the cluster.
    }
  }

  /// The caller may append query parameters, such as `&lease=1s`.
  std::string url() const {
    return get_cluster_url() + (get_cluster_url().contains('?') ? '&' : '?') + "options=-csearch_path%3D" + schema_;
  }

  /// Executes `statements` in the schema. Returns the first value of the last result, or an empty string if it has no
  /// rows. Throws `std::runtime_error` on failure.
  std::string sql(const std::string& statements) const {
    const std::unique_ptr<PGconn, decltype(&PQfinish)> connection(PQconnectdb(url().c_str()), PQfinish);
    if (PQstatus(connection.get()) != CONNECTION_OK) throw std::runtime_error(PQerrorMessage(connection.get()));
    const std::unique_ptr<PGresult, decltype(&PQclear)> result(PQexec(connection.get(), statements.c_str()), PQclear);
    const ExecStatusType status = PQresultStatus(result.get());
    if (status != PGRES_TUPLES_OK && status != PGRES_COMMAND_OK) {
      throw std::runtime_error(PQerrorMessage(connection.get()));
    }
    return PQntuples(result.get()) > 0 ? PQgetvalue(result.get(), 0, 0) : "";
  }

 private:
  static std::string get_cluster_url() {
    const char* url = std::getenv("STEPWELL_TEST_POSTGRES");
    return url == nullptr ? "" : url;
  }

  std::string schema_ = "test_" + std::to_string(std::random_device()()) + std::to_string(std::random_device()());
};

}  // namespace stepwell::test
