#include "calls/business_key_lock.hpp"

#include <format>

#include <stepwell/base/digest.hpp>
#include <stepwell/base/text.hpp>
#include <stepwell/engine/path.hpp>

#include "calls/prepared_call.hpp"
#include "common/validation.hpp"
#include "runtime/key_waiter.hpp"

namespace stepwell::engine {

template <>
struct Fields<BusinessKeyEntry> {
  static void map(auto& fields, auto& entry) {
    fields("generation", entry.generation);
    fields("holder", entry.holder);
    fields("args", entry.args_digest);
    fields("result", entry.result);
    fields("workflow", entry.tool.workflow_name);
    fields("declaration", entry.tool.declaration_digest);
    fields("target", entry.tool.target_digest);
    fields("makings", entry.tool.format_1_digest);
    fields("undo", entry.is_undo);
  }
};

namespace {

std::string serialize_entry(const BusinessKeyEntry& entry) {
  const Json value = encode_value(entry);
  return value.is_null() ? "" : value.dump();
}

std::string format_key_value(const Json& value) { return value.is_string() ? get_string(value) : value.canonical(); }

}  // namespace

Json BusinessKeyLock::evaluate_key(const Json& args) const {
  // 7 and 7.0 are one number, and must not make two keys.
  Json value = call_.tool.key.evaluate_key(call_.make_scope().bind("args", parse_stored_json(args.canonical())));
  if (value.is_null() || value == "") throw Error("expression_error", "the key of " + call_.tool.name + " is empty");
  return value;
}

BusinessKey BusinessKeyLock::make_key() const {
  const Json value = evaluate_key(call_.args);
  const std::string digest =
      compute_digest({call_.run.get_identity().tenant, call_.tool.name, format_key_value(value)});
  return {"key/" + digest + call_.run.get_key_suffix(), value};
}

BusinessKeyEntry BusinessKeyLock::parse_entry(const std::string& stored) const {
  auto entry = decode_stored<BusinessKeyEntry>(parse_stored_json(stored));
  // The undo of an earlier effect has not undone this one.
  if (call_.request.origin == CallOrigin::undo && entry.is_undo) return {entry.generation + 1};
  return entry;
}

Task<Outcome> BusinessKeyLock::end_as_repeat(const BusinessKey& key, const BusinessKeyEntry& entry) {
  const workflows::Tool& tool = call_.tool;
  const std::string key_text = quote(format_key_value(key.value));
  if (!co_await is_same_tool(call_, entry.tool, entry.holder->run_id)) {
    co_return Failure{"tool_error",
                      std::format("the key {} was used by a different tool called {}, or for a different request, in "
                                  "the workflow {}. This call did not run. "
                                  "If it is the same tool, its effect has happened, and a variable or a secret may "
                                  "have changed since. If they are two tools, give one of them another name or key",
                                  key_text, quote(tool.name), quote(entry.tool.workflow_name)),
                      call_.path, Json().with("tool", tool.id)};
  }
  if (entry.args_digest != compute_digest({call_.args.canonical()})) {
    call_.refuse(
        std::format("This has already been done for {}, with other arguments, so it was not done again.", key_text));
    co_return Outcome();
  }
  const Json& result = *entry.result;
  const bool lacks_result =
      result.is_null() && call_.request.origin == CallOrigin::agent && !tool.output.accepts(result);
  complete_call(
      lacks_result ? result : validate_value(tool.output, result, "the result recorded under this key does not fit"),
      {.source = CallSource::business_key, .repeat_of = *entry.holder, .lacks_result = lacks_result}, "");
  co_return Outcome();
}

Task<Outcome> BusinessKeyLock::check_business_key() {
  const BusinessKey key = make_key();
  const BusinessKeyEntry entry = parse_entry(co_await call_.run.read_key(key.name));
  if (!entry.result) co_return Outcome();
  co_return co_await end_as_repeat(key, entry);
}

Task<Outcome> BusinessKeyLock::acquire_business_key(std::function<Task<Outcome>()> admit,
                                                    std::function<void()> revoke) {
  RunContext& run = call_.run;
  BusinessKey key = make_key();
  KeyWaiter waiter(call_.context, call_.path, {key.name, call_.path},
                   Json().with("tool", call_.tool.id).with("key", key.value));

  while (!run.get_release_scope().is_draining()) {
    const std::string stored = co_await run.read_key(key.name);
    const BusinessKeyEntry entry = parse_entry(stored);
    if (entry.result) co_return co_await end_as_repeat(key, entry);
    if (entry.holder || !waiter.may_try()) {
      if (Outcome outcome = co_await waiter.wait_for_turn(entry.holder); !outcome.has_value()) co_return outcome;
      continue;
    }
    // The call has its position while it waits for a permit. If it need not wait, this shares the intent's commit.
    run.get_journal().join_queue(waiter.get_join());
    run.get_journal().schedule_flush();
    waiter.end_wait();
    if (Outcome outcome = co_await admit(); !outcome.has_value()) co_return outcome;

    key.generation = entry.generation;
    Intent intent{call_.tool.effect, compute_digest({key.name, std::to_string(key.generation)}), key,
                  run.now() + call_.tool.policy.timeout};
    storage::KeyWrite write{key.name, serialize_entry({key.generation, KeyHolder{run.get_id(), call_.path}}), stored};
    if (co_await run.get_journal().compare_and_set_key(std::move(write), call_.make_start_event(std::move(intent)),
                                                       waiter.get_join())) {
      call_.release_reservation();
      co_return Outcome();
    }
    revoke();
    waiter.record_conflict();
  }
  co_return Outcome::stopped();
}

const BusinessKey* BusinessKeyLock::find_held_key() const {
  const CallState& state = call_.get_state();
  return state.has_unknown_outcome() && state.get_intent().business_key ? &*state.get_intent().business_key : nullptr;
}

void BusinessKeyLock::complete_call(const Json& result, CallEnded ended, const std::string& target,
                                    ToolCall::KeyWrites keys) {
  const bool is_undo = call_.request.origin == CallOrigin::undo;
  if (const BusinessKey* key = find_held_key()) {
    keys.push_back({key->name, serialize_entry({key->generation, KeyHolder{call_.run.get_id(), call_.path}, result,
                                                compute_digest({call_.args.canonical()}), identify_tool(call_, target),
                                                is_undo})});
  }
  if (is_undo) {
    const Intent& undone = call_.run.get_projection().get_call(std::string(get_parent_path(call_.path))).get_intent();
    if (const auto& key = undone.business_key) keys.push_back({key->name, serialize_entry({key->generation + 1})});
  }
  call_.end_with_result(result, std::move(ended), std::move(keys));
}

void BusinessKeyLock::record_failed_attempt(AttemptFailed failed, const std::string& reason) {
  const bool has_no_effect = failed.outcome == AttemptOutcome::not_happened ||
                             (failed.outcome != AttemptOutcome::unknown && !call_.get_state().is_in_doubt);
  failed.tool = call_.tool.id;
  JournalWriter& journal = call_.run.get_journal();
  journal.append_event(make_event(call_.path, failed, "", reason),
                       has_no_effect ? release_business_key(false) : ToolCall::KeyWrites());
  journal.schedule_flush();
}

ToolCall::KeyWrites BusinessKeyLock::release_business_key(bool starts_new_generation) const {
  const BusinessKey* key = find_held_key();
  if (key == nullptr) return {};
  return {{key->name, serialize_entry({key->generation + (starts_new_generation ? 1 : 0)})}};
}

ToolCall::KeyWrites BusinessKeyLock::mark_holder(bool is_suspended) const {
  const BusinessKey* key = find_held_key();
  if (key == nullptr) return {};
  return {{key->name, serialize_entry({key->generation, KeyHolder{call_.run.get_id(), call_.path, is_suspended}})}};
}

}  // namespace stepwell::engine
