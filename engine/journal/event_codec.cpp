// The serialized name of every member of every event. A released name never changes.
#include "journal/event_codec.hpp"

#include <format>

namespace stepwell::engine {

template <>
struct Fields<workflows::Limits> {
  static void map(auto& fields, auto& limits) {
    fields("turns", limits.turns);
    fields("tool_calls", limits.tool_calls);
    fields("tokens", limits.tokens);
    fields("cost", limits.cost);
  }
};

template <>
struct Fields<Wait> {
  static void map(auto& fields, auto& wait) {
    fields.required("kind", wait.kind);
    fields.required("path", wait.path);
    fields("details", wait.details);
    fields.required("since", wait.since);
    fields("until", wait.until);
    fields("attempt", wait.attempt);
  }
};

template <>
struct Fields<Rejection> {
  static void map(auto& fields, auto& rejection) {
    fields.required("layer", rejection.layer);
    fields("fields", rejection.field_paths);
    fields("text_call", rejection.is_text_call);
  }
};

template <>
struct Fields<RequestedCall> {
  static void map(auto& fields, auto& call) {
    Fields<models::ToolCall>::map(fields, call);
    fields.required("path", call.path);
  }
};

template <>
struct Fields<BusinessKey> {
  static void map(auto& fields, auto& key) {
    fields("generation", key.generation);
    fields.required("name", key.name);
    fields.required("value", key.value);
  }
};

template <>
struct Fields<Intent> {
  static void map(auto& fields, auto& intent) {
    fields.required("effect", intent.effect);
    fields.required("key", intent.idempotency_key);
    fields("business", intent.business_key);
    fields.required("deadline", intent.deadline);
  }
};

template <>
struct Fields<UndoCall> {
  static void map(auto& fields, auto& undo) {
    fields.required("tool", undo.tool);
    fields("input", undo.input);
    fields("args", undo.args);
    fields("error", undo.error);
  }
};

template <>
struct Fields<RunCreated> {
  static void map(auto& fields, auto& payload) {
    fields.required("input", payload.input);
    fields.required("context", payload.context);
    fields("uid", payload.uid);
    fields("version", payload.version);
    fields("model", payload.model);
    fields("session", payload.session);
    fields("limits", payload.limits);
    fields("traceparent", payload.traceparent);
    fields("forked_from", payload.forked_from);
    fields("rival", payload.fork_lock_uid);
  }
};

template <>
struct Fields<RunResumed> {
  static void map(auto& fields, auto& payload) {
    fields("crashed", payload.follows_crash);
    fields("retry", payload.is_retry);
    fields("model", payload.model);
    fields("limits", payload.limits);
    fields("raised", payload.limit_floors);
  }
};

template <>
struct Fields<StopRequested> {
  static void map(auto& fields, auto& payload) {
    fields.required("how", payload.mode);
    fields("by", payload.author);
    fields("at", payload.requested_at);
    fields("error", payload.error);
  }
};

template <>
struct Fields<RunStopped> {
  static void map(auto& fields, auto& payload) {
    fields.required("status", payload.status);
    fields("result", payload.result);
    fields("error", payload.error);
    fields("waiting", payload.waits);
    fields("omits_waiting", payload.omits_waits);
    fields.required("usage", payload.usage);
    fields("letters", payload.inbox_offset);
    fields("not_undone", payload.not_undone_paths);
    fields.required("ms", payload.elapsed);
    fields("retried", payload.retried_layers);
  }
};

template <>
struct Fields<StepStarted> {
  static void map(auto& fields, auto& payload) { fields("deadline", payload.deadline); }
};

template <>
struct Fields<StepEnded> {
  static void map(auto& fields, auto& payload) {
    fields("output", payload.output);
    fields("from_call", payload.has_call_output);
    fields("from_items", payload.item_count);
    fields("skipped", payload.is_skipped);
    fields("error", payload.error);
    fields("item_errors", payload.item_errors);
    fields("kept", payload.is_kept);
    fields("had_effects", payload.had_effects);
  }
};

template <>
struct Fields<MessageAdded> {
  static void map(auto& fields, auto& payload) {
    fields.flatten("layer", payload.rejection);
    fields("why", payload.reason);
    fields("part", payload.session_segment);
  }
};

template <>
struct Fields<ModelReplied> {
  static void map(auto& fields, auto& payload) {
    fields("estimated", payload.is_usage_estimated);
    fields.required("model", payload.model);
    fields("calls", payload.calls);
    fields("input_tokens", payload.usage.input_tokens);
    fields("output_tokens", payload.usage.output_tokens);
    fields("cached_tokens", payload.usage.cached_tokens);
    fields("reasoning_tokens", payload.usage.reasoning_tokens);
    fields("cost", payload.usage.cost);
    fields("ms", payload.duration);
    fields("request_id", payload.request_id);
    fields("origin", payload.origin);
    fields("opaque", payload.opaque);
    fields("redacted_calls", payload.redacted_call_indexes);
    fields("finish", payload.finish_reason);
    fields("limited", payload.is_limited);
    fields("unformatted", payload.is_unformatted);
    fields("covers", payload.summarized_count);
    fields("before_turn", payload.before_turn);
  }
};

template <>
struct Fields<AttemptFailed> {
  static void map(auto& fields, auto& payload) {
    fields("model", payload.model);
    fields("tool", payload.tool);
    fields.required("outcome", payload.outcome);
    fields("spends", payload.charge);
    fields("trouble", payload.model_error);
    fields("request_id", payload.request_id);
    fields("ms", payload.duration);
    fields("resolved", payload.is_resolved);
    fields("by", payload.author);
  }
};

template <>
struct Fields<CallStarted> {
  static void map(auto& fields, auto& payload) {
    fields.required("tool", payload.tool);
    fields.required("args", payload.args);
    fields("counts", payload.is_counted);
    fields("caller", payload.origin);
    fields.flatten("effect", payload.intent);
  }
};

template <>
struct Fields<CallEnded> {
  static void map(auto& fields, auto& payload) {
    fields("tool", payload.tool);
    fields.required("outcome", payload.outcome);
    fields.tagged("ms", payload.source, CallSource::attempt, payload.duration);
    fields.tagged("repeat_of", payload.source, CallSource::business_key, payload.repeat_of);
    fields.tagged("cached", payload.source, CallSource::cache, true);
    fields.tagged("reconciled", payload.source, CallSource::reconcile, true);
    fields.tagged("resolved", payload.source, CallSource::decision, true);
    fields.tagged("circuit_open", payload.source, CallSource::open_circuit, true);
    fields("by", payload.author);
    fields("caller", payload.origin);
    fields("args", payload.args);
    fields("edited", payload.edited_args);
    fields("counts", payload.is_counted);
    fields("json", payload.is_json);
    fields("no_result", payload.lacks_result);
    fields("fails_step", payload.fails_step);
    fields("undo", payload.undo);
    fields.flatten("layer", payload.rejection);
  }
};

template <>
struct Fields<WaitOpened> {
  static void map(auto& fields, auto& payload) {
    Fields<Wait>::map(fields, payload.wait);
    fields.required("name", payload.name);
  }
};

template <>
struct Fields<WaitClosed> {
  static void map(auto& fields, auto& payload) {
    fields("yes", payload.is_affirmative);
    fields("by", payload.author);
    fields("at", payload.decided_at);
    fields("value", payload.value);
    fields("expired", payload.is_expired);
    fields("timed_out", payload.is_timed_out);
    fields("name", payload.name);
  }
};

template <class Payload>
Json encode_payload(const Payload& payload) {
  return encode_value(payload);
}

template <class Payload>
Payload decode_payload(const Json& data) {
  return decode_stored<Payload>(data);
}

#define STEPWELL_INSTANTIATE_CODEC(Payload)     \
  template Json encode_payload(const Payload&); \
  template Payload decode_payload(const Json&)
STEPWELL_INSTANTIATE_CODEC(RunCreated);
STEPWELL_INSTANTIATE_CODEC(RunResumed);
STEPWELL_INSTANTIATE_CODEC(StopRequested);
STEPWELL_INSTANTIATE_CODEC(RunStopped);
STEPWELL_INSTANTIATE_CODEC(StepStarted);
STEPWELL_INSTANTIATE_CODEC(StepEnded);
STEPWELL_INSTANTIATE_CODEC(MessageAdded);
STEPWELL_INSTANTIATE_CODEC(ModelReplied);
STEPWELL_INSTANTIATE_CODEC(AttemptFailed);
STEPWELL_INSTANTIATE_CODEC(CallStarted);
STEPWELL_INSTANTIATE_CODEC(CallEnded);
STEPWELL_INSTANTIATE_CODEC(WaitOpened);
STEPWELL_INSTANTIATE_CODEC(WaitClosed);
#undef STEPWELL_INSTANTIATE_CODEC

storage::EventRow encode_event(const Event& event) {
  return {event.at,   std::string(enum_to_string(event.kind)),      event.path, event.role,
          event.text, event.data.is_null() ? "" : event.data.dump()};
}

Event decode_event(storage::EventRow row, std::int64_t seq) try {
  const auto kind = parse_enum<Event::Kind>(row.kind);
  if (!kind) throw StoreError("its kind is unknown");
  return {*kind, std::move(row.path), parse_stored_json(row.data), std::move(row.role), std::move(row.text), row.at,
          seq};
} catch (const Error& error) {
  throw StoreError(std::format("event {} of the run is damaged: {}", seq, error.what()));
}

}  // namespace stepwell::engine
