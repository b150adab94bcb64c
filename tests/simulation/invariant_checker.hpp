// Records the effects that really happened, and checks them against the stored events. It deliberately shares no code
// with the engine's projection of a journal.
#pragma once

#include <map>
#include <set>

#include <stepwell/engine/run_state.hpp>
#include <stepwell/models/model.hpp>
#include <stepwell/tools/tools.hpp>

#include "simulated_store.hpp"
#include "workflow_generator.hpp"

namespace stepwell::simulation {

/// The true state of one call with an effect, as its target sees it.
struct EffectState {
  const ToolKind* tool = nullptr;
  std::string idempotency_key;
  std::string payee;
  std::multiset<const SimulatedProcess*> in_flight;
  int attempt_count = 0;
  /// An attempt has started, and the engine has since had no evidence that its effect did not happen.
  bool may_have_happened = false;
  bool has_happened = false;
};

/// The journal's length when an operator read a wait, and when they sent their decision on it.
struct SentDecision {
  std::string path;
  std::size_t row_count_when_seen = 0;
  std::size_t row_count_when_sent = 0;
  Time sent_at;
};

Json parse_event_data(const StoredEvent& event);
std::vector<const StoredEvent*> find_events(const StoredRun& run, std::string_view kind, std::string_view path);

class InvariantChecker {
 public:
  using CallId = std::pair<std::string, std::string>;  ///< run id and call path

  explicit InvariantChecker(SimulatedStore& store) : store_(store) {}

  /// Records a violation of `invariant` at `location` unless `condition` is true.
  void check_invariant(bool condition, std::string_view invariant, std::string_view location = {});

  void check_request(const std::string& run_id, const models::Request& request);
  void check_reported_state(const RunState& state);
  EffectState& record_attempt_start(const SimulatedProcess& process, const ToolKind& tool, const Json& args,
                                    const Call& call);
  /// Checks a decision that is entering the inbox. Returns false if it applies to a later opening of the wait than its
  /// author can have seen.
  bool check_decision(const StoredRun& run, const storage::InboxMessage& message, const SentDecision& sent);
  void record_effect(const CallId& call_id);
  /// Whether the target has applied a request with the idempotency key `key`.
  bool was_key_applied(const std::string& key) const { return applied_keys_.contains(key); }
  /// Checks that the first waiter for each free business key is going to run. It holds between any two transactions.
  void check_key_queues();
  /// Checks the invariants that hold once the simulation has ended.
  void check_final_state(const Json& workflow);

  std::map<CallId, EffectState> effects;
  std::vector<std::string> violations;

 private:
  void check_journal(const StoredRun& run, const Json& workflow);

  SimulatedStore& store_;
  std::set<std::string> applied_keys_;
  std::map<std::string, CallId> idempotency_key_owners_;
  std::map<std::string, CallId> business_key_owners_;
};

}  // namespace stepwell::simulation
