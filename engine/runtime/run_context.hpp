#pragma once

#include <exception>
#include <memory>
#include <optional>
#include <string>

#include "common/secret_redactor.hpp"
#include "journal/event_codec.hpp"
#include "journal/journal_writer.hpp"
#include "runtime/engine_services.hpp"
#include "runtime/model_router.hpp"
#include "runtime/usage_limiter.hpp"
#include "runtime/wakeup_scheduler.hpp"
#include "traffic/crash_isolator.hpp"
#include "traffic/slot_pool.hpp"

namespace stepwell::engine {

/// The names that every expression of a file can read.
workflows::Scope make_file_scope(Json input, Json context, const std::string& run_id);

/// The path that is woken for the call at `path` when it is first in a key's queue.
inline std::string make_key_wait_path(const std::string& path) { return path + "/#key"; }

/// A run that this engine has claimed. Its projection changes only through its journal.
class RunContext final : public std::enable_shared_from_this<RunContext>, private JournalWriter::Listener {
 public:
  /// `projection` reflects all the stored events, as `position` says.
  RunContext(EngineServices& services, std::shared_ptr<LoadedDefinition> definition, storage::RunIdentity identity,
             storage::Claim claim, RunProjection projection, JournalPosition position, ModelRouter models);
  ~RunContext() { destroy_if_large(projection_, journal_.get_position()); }

  const std::string& get_id() const { return identity_.id; }
  const storage::RunIdentity& get_identity() const override { return identity_; }
  const RunInfo& get_info() const { return info_; }
  const Definition& get_definition() const { return *definition_->definition; }
  const workflows::Plan& get_plan() const { return *get_definition().plan; }
  const RunProjection& get_projection() const { return projection_; }
  const Json& get_user_context() const { return projection_.creation.context; }
  Time now() const { return services_.clock->now(); }

  EngineServices& get_services() const { return services_; }
  LoadedDefinition& get_loaded_definition() const { return *definition_; }
  JournalWriter& get_journal() { return journal_; }
  WakeupScheduler& get_wakeups() { return wakeups_; }
  ModelRouter& get_models() { return models_; }
  const SecretRedactor& get_redactor();
  const TrafficControl& get_traffic_control(const workflows::Tool& tool);

  /// Moves the projection out of a run that has been released.
  RunProjection take_projection();
  /// Executes again the call at `waiter_path` in a key's queue, or with an empty one, the agents that need the session.
  void wake_waiter(const std::string& waiter_path);

  template <class Payload>
  void append_event(const std::string& path, const Payload& payload) {
    journal_.append_event(make_event(path, payload));
  }
  /// An entry of the key table, after this run's own writes. Empty if there is none.
  Task<std::string> read_key(const std::string& name);
  /// Ends the names of business keys and cache entries. Empty except in `evaluation_mode`.
  std::string get_key_suffix() const;
  /// For what is sent on behalf of `path`. Empty unless the run is part of a trace.
  std::string format_traceparent(std::string_view path) const;

  UsageLimiter make_limiter(UsageLimiter* outer, const std::string& path, const Limits& limits) {
    return {outer, path, projection_.track_usage(path), limits, projection_.limit_floors};
  }
  /// Adds all further usage to `usage`, which must outlive the run's execution.
  void share_usage(Usage& usage) { projection_.shared_usage = &usage; }

  /// Cancelled when this process must release the run: on an interrupt, or an error.
  const CancellationScope& get_release_scope() const { return release_scope_; }
  /// Also cancelled when the run is abandoned.
  const CancellationScope& get_step_scope() const { return step_scope_; }
  /// Records a cancel or a rollback, and cancels the steps.
  void request_stop(const StopRequested& request);
  /// Cancels the steps, and keeps even a call in doubt from being retried.
  void abandon();
  bool is_abandoned() const { return is_abandoned_ || projection_.stop_request; }
  /// Halts the run after an error that is not the workflow's own.
  void abort_with_error(std::exception_ptr error) override;
  const std::exception_ptr& get_error() const { return error_; }

  /// Whether `acquire_fork_lock` has succeeded.
  bool holds_fork_lock = false;
  /// Whether a tool or model that is unavailable is retried for its `retry_for`.
  bool waits_out_outages = false;
  /// If set, it throws `Error` for an answer that the caller's C++ type cannot hold.
  void (*convert_answer)(const Json&) = nullptr;
  /// Set while a worker executes the run. Otherwise a caller awaits it.
  std::unique_ptr<RunSlot> slot;
  /// Set while the run executes.
  std::unique_ptr<CrashIsolator::Admission> admission;

 private:
  void handle_committed_event(const Event& event) override;
  void handle_woken_waiter(const storage::Waiter& waiter) override { services_.on_waiter_woken(waiter); }
  void handle_inbox_message(const storage::InboxMessage& message) override;
  std::shared_ptr<void> share_ownership() override { return shared_from_this(); }

  EngineServices& services_;
  std::shared_ptr<LoadedDefinition> definition_;
  storage::RunIdentity identity_;
  RunProjection projection_;
  RunInfo info_;
  JournalWriter journal_;
  WakeupScheduler wakeups_;
  ModelRouter models_;
  CancellationScope release_scope_;
  CancellationScope step_scope_;
  bool is_abandoned_ = false;
  std::optional<SecretRedactor> redactor_;
  std::exception_ptr error_;
};

}  // namespace stepwell::engine
