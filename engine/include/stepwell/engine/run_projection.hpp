#pragma once

#include <limits>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include <boost/container/stable_vector.hpp>

#include <stepwell/engine/event_payloads.hpp>

namespace stepwell::engine {

struct StepState {
  bool is_started = false;
  bool is_ended = false;
  bool is_skipped = false;
  std::optional<Time> deadline;
  Json output;
  std::shared_ptr<const Failure> error;  ///< that `on_error` or `on_item_error` has handled
  std::vector<ItemError> item_errors;
};

/// What is kept of `CallEnded`.
struct CallResult {
  Json get_value() const;

  CallOutcome outcome = CallOutcome::result;
  bool is_json = false;
  bool lacks_result = false;
  bool fails_step = false;
  models::MessagePtr message;
  std::optional<Json> edited_args;
  std::shared_ptr<const Rejection> rejection;  ///< if the outcome is `invalid`
};

/// What a call that reached its tool, or got a result without an attempt, sent and received. Evals replay it.
struct ToolExecution {
  std::size_t index = 0;  ///< among the run's executions, by first attempt
  std::string tool;
  std::optional<Json> args;               ///< none if only `CallState::request` has them
  std::optional<AttemptOutcome> failure;  ///< of the latest attempt; none if `CallState::result` has a value
  std::string failure_reason;
  std::int64_t attempt_count = 0;  ///< never reset, unlike `CallState::attempt_count`
};

struct CallState {
  /// Whether an effect may have happened without a result. Meaningful while no attempt runs in this process.
  bool has_unknown_outcome() const { return is_in_flight || is_in_doubt; }
  /// Requires an effect that has started.
  const Intent& get_intent() const { return *start->intent; }

  const models::ToolCall* request = nullptr;  ///< if a model made the call
  std::shared_ptr<const CallStarted> start;   ///< the latest
  int intent_count = 0;
  int attempt_count = 0;  ///< against the tool's `attempts`
  int failure_count = 0;  ///< also of the attempts that spent none
  bool is_past_retry_for = false;
  bool is_counted = false;
  bool is_in_flight = false;
  bool is_in_doubt = false;
  bool was_refused_in_doubt = false;  ///< so another attempt would reveal nothing
  bool had_earlier_doubt = false;     ///< an attempt was in doubt, and was found not to have happened
  Time key_first_used_at;
  std::string failure_reason;  ///< of the last attempt
  std::optional<CallResult> result;
  std::optional<ToolExecution> execution;
};

/// How long a tool call or a model request has been delayed by rate limits and outages.
struct RetryState {
  std::optional<Time> failing_since;  ///< its first failure that spent no attempt
  std::optional<Time> waiting_since;  ///< its first durable pause
  int pause_count = 0;
};

/// A user-role message that the engine wrote: a prompt or feedback.
struct EngineMessage {
  models::MessagePtr message;
  MessageAdded details;
};

struct Turn {
  /// Returns a null pointer if the turn got no feedback for `reason`.
  const MessageAdded* find_feedback(FeedbackReason reason) const;

  models::MessagePtr message;
  std::vector<std::string> call_paths;
  models::FinishReason finish_reason = models::FinishReason::complete;
  std::size_t summarized_count = 0;  ///< of a summary
  std::int64_t input_tokens = 0, output_tokens = 0;
  std::vector<EngineMessage> feedback;
};

struct Conversation {
  std::string instructions;
  std::optional<EngineMessage> prompt;
  boost::container::stable_vector<Turn> turns;
  ModelReplied last_reply;                         ///< without its calls
  std::optional<AttemptOutcome> last_model_error;  ///< unless a reply has followed
  std::map<std::string, std::string> call_paths_by_id;
  int call_count = 0;
  std::size_t turn_count_at_retry = 0;  ///< these turns cannot fail the step again
};

/// An effect that a rollback would undo.
struct UndoableEffect {
  std::string path;
  UndoCall undo;
};

/// The state of a run, by path, computed from its journal. It does no I/O, and an event costs only what it changes. Not
/// thread-safe.
class RunProjection {
 public:
  /// Throws `StoreError` if `event` is damaged.
  void apply_event(const Event& event);

  /// Each returns an empty state for a path that has no event yet. That one does not reflect later events.
  const StepState& get_step(const std::string& path) const;
  const CallState& get_call(const std::string& path) const;
  const Conversation& get_conversation(const std::string& path) const;
  const RetryState& get_retry_state(const std::string& path) const;
  /// Of everything within `path`.
  const Usage& get_usage(const std::string& path) const;
  /// As `get_usage`, but the reference always reflects later events.
  const Usage& track_usage(const std::string& path) { return usage_[path]; }
  /// Unordered. Calls and conversations are keyed by path, and waits by name.
  const auto& get_calls() const { return calls_; }
  const auto& get_conversations() const { return conversations_; }
  const auto& get_closed_waits() const { return closed_waits_; }

  /// Each returns a null pointer if the wait called `name` has no such event.
  const Wait* find_opened_wait(const std::string& name) const;
  const WaitClosed* find_closed_wait(const std::string& name) const;
  /// How many times the approval or question at `path` has been asked; at least 1.
  std::int64_t get_wait_attempt(const std::string& path) const;
  /// The decision on the latest approval at `path`, or a null pointer.
  const WaitClosed* find_approval(const std::string& path) const;
  /// The earliest deadline among the steps whose `timeout` bounds a wait at `path`.
  std::optional<Time> find_step_deadline(std::string_view path) const;
  /// What the run waits for, if it has this `status`. Past `limit` open waits, the others are left out.
  std::vector<Wait> list_waits(Status status, std::size_t limit = std::numeric_limits<std::size_t>::max()) const;

  bool is_rolling_back() const { return stop_request && stop_request->mode == StopMode::rollback; }
  /// Whether `path` is within an undo, which runs after the steps have stopped.
  bool is_undo_path(std::string_view path) const;
  bool has_stopped_as(Status status) const { return last_stop && last_stop->status == status; }

  RunCreated creation;
  Time created_at;
  std::string model;               ///< for every agent, unless empty
  workflows::Limits limits;        ///< of the whole run; they replace the workflow's
  workflows::Limits limit_floors;  ///< no limit in the run is below these
  std::optional<StopRequested> stop_request;
  std::shared_ptr<const RunStopped> last_stop;  ///< unless the run has been resumed since
  bool has_succeeded = false;
  bool was_retried = false;   ///< it has been resumed after a failure
  bool is_cancelled = false;  ///< it has ended so, and no rollback has been requested since
  int crash_count = 0;        ///< since the run last made progress
  std::set<ValidationLayer> retried_layers;

  std::map<std::string, std::string> open_wait_names;  ///< by path
  std::set<std::string> in_doubt_paths;                ///< of the calls with `has_unknown_outcome`
  std::set<std::string> effect_paths;                  ///< of the effects that happened, or may have
  std::set<std::string> undone_paths;
  std::vector<UndoableEffect> undoable_effects;  ///< oldest first
  Usage* shared_usage = nullptr;                 ///< if set, it also gets all further usage

 private:
  void apply_payload(const Event& event, RunCreated payload);
  void apply_payload(const Event& event, const RunResumed& payload);
  void apply_payload(const Event& event, StopRequested payload);
  void apply_payload(const Event& event, RunStopped payload);
  void apply_payload(const Event& event, const StepStarted& payload);
  void apply_payload(const Event& event, StepEnded payload);
  void apply_payload(const Event& event, MessageAdded payload);
  void apply_payload(const Event& event, ModelReplied payload);
  void apply_payload(const Event& event, const AttemptFailed& payload);
  void apply_payload(const Event& event, CallStarted payload);
  void apply_payload(const Event& event, CallEnded payload);
  void apply_payload(const Event& event, WaitOpened payload);
  void apply_payload(const Event& event, WaitClosed payload);
  ToolExecution& record_execution(CallState& call, const std::string& tool, std::optional<AttemptOutcome> failure,
                                  std::string_view failure_reason);
  void reset_attempts(const std::string& path, CallState& call);
  void count_call(const std::string& path, CallState& call);
  void add_usage(std::string_view path, const Usage& usage);

  std::size_t execution_count_ = 0;
  std::unordered_map<std::string, StepState> steps_;
  std::unordered_map<std::string, CallState> calls_;
  std::unordered_map<std::string, Conversation> conversations_;
  std::unordered_map<std::string, RetryState> retry_states_;
  std::unordered_map<std::string, Usage> usage_;
  std::unordered_map<std::string, Wait> opened_waits_;
  std::unordered_map<std::string, WaitClosed> closed_waits_;
  std::unordered_map<std::string, std::int64_t> wait_attempts_;  // by path, for those asked more than once
};

/// Throws `StoreError` if an event is damaged.
RunProjection project_events(std::span<const Event> events);

/// Replaces each limit of `limits` that `overrides` sets.
void override_limits(workflows::Limits& limits, const workflows::Limits& overrides);

/// The name of one opening of an approval or a question: `PATH#approval`, then `PATH#approval2` and so on.
std::string format_wait_name(const std::string& path, Wait::Kind kind, std::int64_t attempt);
/// The name of a durable timer after which the call or model request at `path` is attempted again.
std::string format_pause_name(const std::string& path, std::size_t index);
bool is_pause_name(std::string_view name);
/// Whether a wait of this `kind` ends with the process that is waiting.
inline bool is_in_process_wait(Wait::Kind kind) {
  return kind == Wait::Kind::permit || kind == Wait::Kind::rate_limit || kind == Wait::Kind::outage;
}
/// The name and the description of the wait for a decision on the latest attempt of `call`.
std::string make_in_doubt_wait_name(const std::string& path, const CallState& call);
Wait make_in_doubt_wait(const std::string& path, const CallState& call);

}  // namespace stepwell::engine
