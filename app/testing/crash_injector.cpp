#include "testing/crash_injector.hpp"

#include <format>
#include <memory>

#include <sqlite3.h>

namespace stepwell::testing {
namespace {

constexpr std::string_view crash_message = "the TestEngine simulated a crash";

}  // namespace

void CrashInjector::schedule_crash(CrashPoint point) {
  point_ = point;
  if (has_tables_) arm_trigger();
}

void CrashInjector::handle_store_opened() {
  if (!std::exchange(has_tables_, true) && point_) arm_trigger();
}

void CrashInjector::arm_trigger() const {
  const bool is_before_commit = point_->timing == CrashPoint::Timing::before_commit;
  set_event_limit(is_before_commit ? std::optional(point_->event_index) : std::nullopt);
}

void CrashInjector::handle_committed_event(std::size_t event_index) {
  if (!point_ || point_->timing != CrashPoint::Timing::after_commit || point_->event_index != event_index) return;
  is_crashing_ = has_crashed_ = true;
  set_event_limit(0);
}

bool CrashInjector::handle_store_error(const StoreError& error) {
  if (std::string_view(error.what()).contains(crash_message)) is_crashing_ = has_crashed_ = true;
  return is_crashing_;
}

void CrashInjector::recover() {
  set_event_limit(std::nullopt);
  point_.reset();
  is_crashing_ = false;
}

void CrashInjector::set_event_limit(std::optional<std::size_t> max_event_count) const {
  constexpr int busy_timeout_ms = 60'000;
  std::string sql = "PRAGMA synchronous = OFF; DROP TRIGGER IF EXISTS simulated_crash;";
  if (max_event_count) {
    sql += std::format(
        "CREATE TRIGGER simulated_crash BEFORE INSERT ON events WHEN (SELECT count(*) FROM events) >= {} "
        "BEGIN SELECT RAISE(ABORT, '{}'); END",
        *max_event_count, crash_message);
  }
  sqlite3* handle = nullptr;
  sqlite3_open_v2(store_file_.c_str(), &handle, SQLITE_OPEN_READWRITE, nullptr);
  const std::unique_ptr<sqlite3, decltype(&sqlite3_close)> connection(handle, sqlite3_close);
  sqlite3_busy_timeout(handle, busy_timeout_ms);
  if (sqlite3_exec(handle, sql.c_str(), nullptr, nullptr, nullptr) != SQLITE_OK)
    throw StoreError(std::format("cannot set the crash trigger in {}: {}", store_file_, sqlite3_errmsg(handle)));
}

}  // namespace stepwell::testing
