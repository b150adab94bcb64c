#include "agent/session.hpp"

#include <ranges>

#include <stepwell/base/digest.hpp>
#include <stepwell/engine/path.hpp>

#include "runtime/key_waiter.hpp"

namespace stepwell::engine {
namespace {

struct SessionHead {
  std::int64_t next_index = 0;
  std::optional<KeyHolder> holder;  // its path is empty between two agents of a run
};

std::string get_session_key(const RunContext& run) {
  return make_session_key(run.get_identity().tenant, run.get_projection().creation.session);
}

}  // namespace

template <>
struct Fields<SessionHead> {
  static void map(auto& fields, auto& head) {
    fields.required("next", head.next_index);
    fields("holder", head.holder);
  }
};

std::string make_session_key(const std::string& tenant, const std::string& session) {
  return "session/" + compute_digest({tenant, session});
}

Session::Session(const ExecutionContext& context, const std::string& agent_path)
    : context_(context), run_(*context.run), path_(agent_path), key_(get_session_key(run_)) {}

Task<Outcome> Session::release_run(RunContext& run, Outcome outcome) {
  const std::string key = get_session_key(run);
  const auto head = decode_stored<SessionHead>(parse_stored_json(co_await run.read_key(key)));
  if (!head.holder || head.holder->run_id != run.get_id()) co_return outcome;
  // An agent that never released the session keeps its segment's index, in case it is resumed.
  run.get_journal().write_keys(
      {{key, encode_value(SessionHead{head.next_index + (head.holder->path.empty() ? 0 : 1)}).dump()}});
  co_return outcome;
}

Task<Outcome> Session::acquire(const workflows::History& history, Transcript& transcript) {
  const KeyHolder self{run_.get_id(), path_};
  KeyWaiter waiter(context_, path_, {key_, ""}, Json().with("session", run_.get_projection().creation.session));
  while (!is_held_) {
    const std::string stored = co_await run_.read_key(key_);
    const auto [next_index, holder] = decode_stored<SessionHead>(parse_stored_json(stored));
    next_index_ = next_index;
    if (holder == self) {
      is_held_ = true;
    } else if (context_.is_stopping()) {
      co_return Outcome();
    } else if (holder ? holder == KeyHolder{self.run_id} : waiter.may_try()) {
      is_held_ = co_await run_.get_journal().compare_and_set_key(
          {key_, encode_value(SessionHead{next_index, self}).dump(), stored}, std::nullopt,
          holder ? std::nullopt : std::optional(waiter.get_join()));
      if (!is_held_) waiter.record_conflict();
    } else if (holder && holder->run_id == self.run_id && is_within(path_, holder->path)) {
      throw Error("invalid_input", "a sub-agent cannot continue the session that its parent is in");
    } else if (Outcome outcome = co_await waiter.wait_for_turn(holder); outcome.is_suspended()) {
      co_return outcome;
    }
  }
  waiter.end_wait();
  const auto& prompt = run_.get_projection().get_conversation(path_).prompt;
  segment_index_ = prompt ? prompt->details.session_segment.value_or(next_index_) : next_index_;
  co_await load_segments(history, transcript);
  co_return Outcome();
}

Task<> Session::load_segments(const workflows::History& history, Transcript& transcript) const {
  std::vector<Json> segments;
  std::int64_t turn_count = 0;
  std::size_t byte_count = 0;
  for (std::int64_t index = segment_index_; index-- > 0;) {
    segments.push_back(parse_stored_json(co_await run_.read_key(join_path(key_, std::to_string(index)))));
    if (fills_history(segments.back(), history, turn_count, byte_count)) break;
  }
  for (const Json& segment : segments | std::views::reverse)
    transcript.load_segment(segment, run_.get_projection().get_conversation(path_));
}

void Session::release(const Json& segment) {
  if (!std::exchange(is_held_, false)) return;
  // The index is consumed even with nothing to store, as the agent keeps it if it is resumed.
  const SessionHead head{std::max(next_index_, segment_index_ + 1), KeyHolder{run_.get_id()}};
  run_.get_journal().write_keys(
      {{key_, encode_value(head).dump()},
       {join_path(key_, std::to_string(segment_index_)), segment.is_null() ? "" : segment.dump()}});
  run_.get_journal().schedule_flush();
  run_.get_wakeups().wake_session_waiters();
}

}  // namespace stepwell::engine
