#pragma once

#include <optional>

#include "blocking_store.hpp"
#include "fault_injection_proxy.hpp"
#include "support/sqlite_query.hpp"

namespace stepwell::test {

/// A location for a SQLite or PostgreSQL store.
class StoreFixture {
 public:
  /// Returns the available backends, for `GENERATE(from_range(...))`. Reports a skip if PostgreSQL is missing.
  static const Strings& list_backends() {
    static const Strings all{"SQLite", "PostgreSQL"};
    static const Strings sqlite_only{"SQLite"};
    return require_postgres() ? all : sqlite_only;
  }

  explicit StoreFixture(const std::string& backend) {
    if (backend == "PostgreSQL") database_.emplace();
  }

  std::string get_location() const { return database_ ? database_->url() : directory_ / "store.db"; }

  /// Advances the next run key by 9000. The store must already have a run.
  void skip_keys() const {
    if (database_) {
      database_->sql("SELECT setval('runs_key_seq', max(key) + 9000) FROM runs");
      return;
    }
    run_sqlite_query(
        get_location(),
        "INSERT INTO runs (key, id, workflow, tenant, definition, fingerprint, status, created_at, updated_at) "
        "SELECT max(key) + 9000, 'a', 'w', '', '', '', 'pruned', 0, 0 FROM runs");
  }

  /// Calls `action` with a new owner, which then crashes without releasing its claims.
  void run_as_crashing_owner(const std::function<void(BlockingStore&)>& action) const {
    std::optional<FaultInjectionProxy> proxy;
    if (database_) proxy.emplace(get_location() + "&lease=500ms");
    BlockingStore crashing_owner(proxy ? proxy->url() : get_location());
    action(crashing_owner);
    if (proxy) proxy->set_down(true);
  }

 private:
  TemporaryDirectory directory_;
  std::optional<PostgresSchema> database_;
};

}  // namespace stepwell::test

/// A test case that runs on each backend, with a `fixture` and an open `store`.
#define ON_EACH_STORE(name) STORE_CASE(name, INTERNAL_CATCH_UNIQUE_NAME(on_each_store))
#define STORE_CASE(name, body)                                                       \
  void body(const StoreFixture& fixture, BlockingStore& store);                      \
  TEST_CASE(name) {                                                                  \
    const std::string backend = GENERATE(from_range(StoreFixture::list_backends())); \
    INFO("on " << backend);                                                          \
    const StoreFixture fixture(backend);                                             \
    BlockingStore store(fixture.get_location());                                     \
    body(fixture, store);                                                            \
  }                                                                                  \
  void body([[maybe_unused]] const StoreFixture& fixture, BlockingStore& store)
