// The `data` of each kind of event, as a struct. journal/event_codec.cpp has the serialized name of every member.
#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include <stepwell/base/names.hpp>
#include <stepwell/base/signature.hpp>
#include <stepwell/engine/event.hpp>
#include <stepwell/engine/run_state.hpp>
#include <stepwell/models/model.hpp>
#include <stepwell/workflows/plan.hpp>

namespace stepwell::engine {

enum class StopMode : std::uint8_t { cancel, rollback };
enum class ValidationLayer : std::uint8_t { checks, parse, schema };
/// Why the engine sends the model a message after a turn. `format` asks again without counting against `retries`.
enum class FeedbackReason : std::uint8_t { invalid_output, format, loop, limit };
/// The construct that made a call.
enum class CallOrigin : std::uint8_t { agent, step, check, reconcile, undo };

enum class CallOutcome : std::uint8_t {
  result,
  refusal,
  failure,  ///< every attempt failed, with no effect
  invalid,  ///< the model's call was rejected
  ignored,  ///< an answer that came with other calls
};

/// What supplied a call's outcome.
enum class CallSource : std::uint8_t { engine, attempt, cache, business_key, reconcile, decision, open_circuit };

enum class AttemptOutcome : std::uint8_t {
  not_started,
  not_happened,  ///< `reconcile` or a decision has settled an attempt that was in doubt
  // Of a tool: see `tools::AttemptResult::Kind`.
  refusal,
  transient,
  unknown,
  misconfigured,
  // Of a model: see `models::ModelError::Kind`.
  unavailable,
  malformed_response,
  rate_limited,
  quota,
  context_overflow,
  filtered,
  too_large,
  rejected,
  stopped,
};

/// What a failed attempt costs its call.
enum class AttemptCharge : std::uint8_t {
  one,   ///< of `attempts`
  none,  ///< it met a rate limit or an outage, within `retry_for`
  all,   ///< `retry_for` has passed
};

/// Why a model's answer or call was sent back.
struct Rejection {
  ValidationLayer layer = ValidationLayer::parse;
  std::vector<std::string> field_paths;  ///< that broke the schema
  bool is_text_call = false;             ///< the reply has a tool call written as text
};

/// The call or agent that holds a business key or a session.
struct KeyHolder {
  std::string run_id;
  std::string path;
  bool is_suspended = false;

  bool operator==(const KeyHolder&) const = default;
};

/// How many waits are stored with a stop, and listed in the result of a decision.
inline constexpr std::size_t max_listed_wait_count = 20;

struct RunCreated {
  static constexpr auto kind = Event::Kind::run_created;
  Json input, context;
  std::string uid;  ///< random, and the source of idempotency keys
  std::string version, model, session, traceparent;
  workflows::Limits limits;
  std::string forked_from;
  std::string fork_lock_uid;  ///< of the source run, if only one of the two may start another effect
};

struct RunResumed {
  static constexpr auto kind = Event::Kind::run_resumed;
  bool follows_crash = false;
  bool is_retry = false;  ///< of a failed run
  std::string model;
  workflows::Limits limits, limit_floors;
};

struct StopRequested {
  static constexpr auto kind = Event::Kind::stop_requested;
  StopMode mode = StopMode::cancel;
  std::string author;
  std::optional<Time> requested_at;
  std::optional<Failure> error;  ///< of the step with `on_error: rollback`
};

struct RunStopped {
  static constexpr auto kind = Event::Kind::run_stopped;
  Status status = Status::interrupted;
  std::optional<Json> result;
  std::optional<Failure> error;
  std::vector<Wait> waits;
  bool omits_waits = false;  ///< there are too many to store again with each stop
  Usage usage;
  std::size_t inbox_offset = 0;                              ///< how many inbox messages the run has read
  std::optional<std::vector<std::string>> not_undone_paths;  ///< after a rollback
  Duration elapsed{};                                        ///< since the run was created
  std::set<ValidationLayer> retried_layers;
};

struct StepStarted {
  static constexpr auto kind = Event::Kind::step_started;
  std::optional<Time> deadline;
};

struct ItemError {
  std::size_t index = 0;
  std::string code, message;
};

struct StepEnded {
  static constexpr auto kind = Event::Kind::step_ended;
  std::optional<Json> output;
  // These two replace an `output` that the journal already holds.
  bool has_call_output = false;
  std::optional<std::size_t> item_count;
  bool is_skipped = false;
  std::optional<Failure> error;  ///< that `on_error` or `on_item_error` has handled
  std::vector<ItemError> item_errors;
  bool is_kept = false;      ///< a fork copied it from its source
  bool had_effects = false;  ///< of a step that is kept
};

/// Instructions, a prompt or feedback. The event has its role and text.
struct MessageAdded {
  static constexpr auto kind = Event::Kind::message_added;
  std::optional<FeedbackReason> reason;
  std::optional<Rejection> rejection;
  std::optional<std::int64_t> session_segment;  ///< of a prompt
};

struct RequestedCall : models::ToolCall {
  std::string path;
};

/// The event has the reply's text.
struct ModelReplied {
  static constexpr auto kind = Event::Kind::model_replied;
  std::string model, request_id;
  std::vector<RequestedCall> calls;
  std::vector<std::size_t> redacted_call_indexes;
  models::FinishReason finish_reason = models::FinishReason::complete;
  std::string origin;  ///< with `opaque`: see `models::Message`
  Json opaque;
  Usage usage;  ///< tokens and cost only
  bool is_usage_estimated = false;
  Duration duration{};
  bool is_limited = false;      ///< a limit left the model only the choice to answer
  bool is_unformatted = false;  ///< the response schema was not sent
  // Of a summary:
  std::optional<std::size_t> summarized_count;  ///< of messages
  std::optional<std::size_t> before_turn;
};

/// Of a tool or a model. For a tool, the event's text is the reason.
struct AttemptFailed {
  static constexpr auto kind = Event::Kind::attempt_failed;
  std::string tool, model;  ///< one of the two is set
  AttemptOutcome outcome = AttemptOutcome::not_started;
  AttemptCharge charge = AttemptCharge::one;
  std::string model_error, request_id;
  std::optional<Duration> duration;
  bool is_resolved = false;  ///< by a decision of `author`
  std::string author;

  bool was_attempted() const {
    return outcome != AttemptOutcome::not_started && outcome != AttemptOutcome::not_happened;
  }
};

struct BusinessKey {
  std::string name;  ///< in the key table
  Json value;
  std::int64_t generation = 0;
};

/// The write-ahead record of an attempt at an effect.
struct Intent {
  Effect effect = Effect::once;
  std::string idempotency_key;
  std::optional<BusinessKey> business_key;
  Time deadline;
};

/// A `none` tool has no such event.
struct CallStarted {
  static constexpr auto kind = Event::Kind::call_started;
  std::string tool;
  Json args;
  CallOrigin origin = CallOrigin::agent;
  bool is_counted = false;       ///< in `Usage::tool_calls`
  std::optional<Intent> intent;  ///< none for a sub-agent, whose own calls have the effects
};

/// The call that a rollback will make. It is evaluated with the effect, so a rollback needs only the journal.
struct UndoCall {
  std::string tool;
  std::optional<Json> input;  ///< of the tool's file, unless that is the run's own
  std::optional<Json> args;
  std::string error;  ///< why `args` could not be evaluated
};

/// The event's text is the result, or the reason that there is none.
struct CallEnded {
  static constexpr auto kind = Event::Kind::call_ended;
  CallOutcome outcome = CallOutcome::result;
  CallSource source = CallSource::engine;
  Duration duration{};  ///< if the source is `attempt`
  KeyHolder repeat_of;  ///< if the source is `business_key`
  std::string author;   ///< if the source is `decision`
  std::string tool;     ///< empty if the call never reached one
  CallOrigin origin = CallOrigin::agent;
  std::optional<Json> args;  ///< if no other event has them
  std::optional<Json> edited_args;
  bool is_counted = false;
  bool is_json = false;       ///< the text is JSON
  bool lacks_result = false;  ///< it happened, but what it returned is not known
  bool fails_step = false;
  std::optional<UndoCall> undo;
  std::optional<Rejection> rejection;
};

struct WaitOpened {
  static constexpr auto kind = Event::Kind::wait_opened;
  std::string name;  ///< the path, `#`, and a word that identifies this opening
  Wait wait;
};

struct WaitClosed {
  static constexpr auto kind = Event::Kind::wait_closed;
  std::string name;
  std::optional<bool> is_affirmative;  ///< none unless it is a decision
  std::optional<Json> value;           ///< an answer, edited arguments, a result, or the reason for a denial
  std::string author;
  std::optional<Time> decided_at;
  bool is_expired = false;    ///< an approval's `expires` has passed
  bool is_timed_out = false;  ///< its step timed out, and it will be opened again
};

/// Returns `payload` as the `data` of an event. Thread-safe.
template <class Payload>
Json encode_payload(const Payload& payload);

/// Reads the `data` of an event of the kind `Payload::kind`. Throws `StoreError` if a member has the wrong type or an
/// unknown enumerator. Thread-safe.
template <class Payload>
Payload decode_payload(const Json& data);

constexpr auto list_enum_names(StopMode /*tag*/) {
  using enum StopMode;
  return std::to_array<EnumName<StopMode>>({{cancel, "cancel"}, {rollback, "rollback"}});
}

constexpr auto list_enum_names(ValidationLayer /*tag*/) {
  using enum ValidationLayer;
  return std::to_array<EnumName<ValidationLayer>>({{checks, "checks"}, {parse, "parse"}, {schema, "schema"}});
}

constexpr auto list_enum_names(FeedbackReason /*tag*/) {
  using enum FeedbackReason;
  return std::to_array<EnumName<FeedbackReason>>(
      {{invalid_output, "feedback"}, {format, "format"}, {loop, "loop"}, {limit, "limit"}});
}

constexpr auto list_enum_names(CallOrigin /*tag*/) {
  using enum CallOrigin;
  return std::to_array<EnumName<CallOrigin>>(
      {{agent, "agent"}, {step, "step"}, {check, "check"}, {reconcile, "reconcile"}, {undo, "undo"}});
}

constexpr auto list_enum_names(CallOutcome /*tag*/) {
  using enum CallOutcome;
  return std::to_array<EnumName<CallOutcome>>(
      {{result, "result"}, {refusal, "refusal"}, {failure, "failure"}, {invalid, "invalid"}, {ignored, "ignored"}});
}

constexpr auto list_enum_names(AttemptCharge /*tag*/) {
  using enum AttemptCharge;
  return std::to_array<EnumName<AttemptCharge>>({{one, "one"}, {none, "none"}, {all, "all"}});
}

constexpr auto list_enum_names(AttemptOutcome /*tag*/) {
  using enum AttemptOutcome;
  return std::to_array<EnumName<AttemptOutcome>>({{not_started, "not_started"},
                                                  {not_happened, "not_happened"},
                                                  {refusal, "refusal"},
                                                  {transient, "transient"},
                                                  {unknown, "unknown"},
                                                  {misconfigured, "broken"},
                                                  {unavailable, "unavailable"},
                                                  {malformed_response, "garbled"},
                                                  {rate_limited, "rate_limited"},
                                                  {quota, "quota"},
                                                  {context_overflow, "context_overflow"},
                                                  {filtered, "filtered"},
                                                  {too_large, "too_large"},
                                                  {rejected, "rejected"},
                                                  {stopped, "stopped"}});
}

/// `kind` is that of a tool's or a model's failed attempt, which has the same serialized name.
AttemptOutcome to_attempt_outcome(auto kind) { return parse_enum<AttemptOutcome>(enum_to_string(kind)).value(); }

}  // namespace stepwell::engine
