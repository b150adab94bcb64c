#pragma once

#include <optional>
#include <string>

#include <stepwell/testing.hpp>

namespace stepwell::testing {

/// Simulates a crash with a trigger in a SQLite store, which fails every commit of an event from the crash point on.
/// The journal then holds exactly what a killed process would have left. Calls must not overlap.
class CrashInjector {
 public:
  explicit CrashInjector(std::string store_file) : store_file_(std::move(store_file)) {}

  void schedule_crash(CrashPoint point);
  /// Call it once the store's tables exist.
  void handle_store_opened();
  void handle_committed_event(std::size_t event_index);
  /// Returns whether `error` is the simulated crash.
  bool handle_store_error(const StoreError& error);
  /// Call it once the crashed engine has been destroyed.
  void recover();

  /// True from the crash until `recover`.
  bool is_crashing() const { return is_crashing_; }
  bool has_crashed() const { return has_crashed_; }

 private:
  /// Replaces the trigger with one that limits the store to `max_event_count` events, or with none.
  void set_event_limit(std::optional<std::size_t> max_event_count) const;
  void arm_trigger() const;

  std::string store_file_;
  std::optional<CrashPoint> point_;
  bool has_tables_ = false;
  bool is_crashing_ = false;
  bool has_crashed_ = false;
};

}  // namespace stepwell::testing
