#include "reviewer.hpp"

namespace stepwell::simulation {

Reviewer::Reviewer(Cluster& cluster, Features features)
    : cluster_(cluster), random_(cluster.random), checker_(cluster.checker), features_(features) {
  cluster.connection_options.accepts_message = [this](const StoredRun& run, const storage::InboxMessage& message) {
    return accept_message(run, message);
  };
}

bool Reviewer::accept_message(const StoredRun& run, const storage::InboxMessage& message) {
  const Json body = Json::parse(message.body);
  if (body.find("yes") == nullptr) return true;
  // A decision for a later opening than its author saw is recorded as a violation, and is not dropped.
  const SentDecision& sent = sent_decisions_.at(std::stoul(body["by"].text()));
  return !checker_.check_decision(run, message, sent) || is_accurate(run, message);
}

/// Whether `message` agrees with the true state of the effect, if it resolves an in-doubt call. Operators are assumed
/// to be correct, so an inaccurate resolution is dropped.
bool Reviewer::is_accurate(const StoredRun& run, const storage::InboxMessage& message) {
  const std::size_t suffix_index = message.name.find("#doubt");
  if (suffix_index == std::string::npos) return true;
  EffectState& effect = checker_.effects[{run.run_row.identity.id, message.name.substr(0, suffix_index)}];
  if (!effect.in_flight.empty() || Json::parse(message.body)["yes"] != effect.has_happened) return false;
  effect.may_have_happened = effect.has_happened;
  return true;
}

std::optional<Decision> Reviewer::draw_decision(const std::string& run_id, const Wait& wait) {
  if (wait.kind == Wait::Kind::answer) return Decision::answer("yes");
  if (wait.kind == Wait::Kind::approval && features_.faulty_decisions && random_.draw_bool(30)) {
    return Decision::approve(Json().with("to", "edited"));
  }
  if (wait.kind == Wait::Kind::approval) return random_.draw_bool(75) ? Decision::approve() : Decision::deny();
  if (wait.kind != Wait::Kind::in_doubt) return std::nullopt;
  return checker_.effects[{run_id, wait.path}].has_happened ? Decision::happened("paid") : Decision::did_not_happen();
}

void Reviewer::send_decision(Engine& engine, const std::string& run_id, Decision decision, SentDecision sent) {
  sent.sent_at = cluster_.clock->now();
  sent.row_count_when_sent = cluster_.store.find_run(run_id)->journal.size();
  decision.by(std::to_string(sent_decisions_.size()));
  cluster_.spawn_operation(
      engine.async_decide(run_id, sent_decisions_.emplace_back(std::move(sent)).path, std::move(decision)));
}

/// Simulates a second reviewer, a slow one, or a client that retries a request whose response was lost.
Task<> Reviewer::send_decision_later(std::string run_id, Decision decision, SentDecision sent) {
  co_await cluster_.clock->sleep(random_.draw_duration_ms(1, 1500));
  if (!cluster_.has_ended) send_decision(cluster_.pick_engine(), run_id, std::move(decision), std::move(sent));
}

Task<> Reviewer::decide_waits(Engine& engine, std::string run_id) {
  const RunState state = co_await engine.async_show(run_id);
  checker_.check_reported_state(state);
  for (const Wait& wait : state.waiting) {
    ++cluster_.tally["wait for " + to_json(wait.kind).text()];
    if (wait.attempt > 1 && wait.kind != Wait::Kind::in_doubt) ++cluster_.tally["wait reopened"];
    auto decision = random_.draw_bool(70) ? draw_decision(run_id, wait) : std::nullopt;
    if (!decision) continue;
    const SentDecision sent{.path = wait.path, .row_count_when_seen = cluster_.store.find_run(run_id)->journal.size()};
    const bool is_faulty = features_.faulty_decisions && !cluster_.is_recovering();
    if (!is_faulty || random_.draw_bool(50)) decision->attempt(wait.attempt);
    if (is_faulty) cluster_.spawn_task(send_decision_later(run_id, *decision, sent));
    if (!is_faulty || random_.draw_bool(70)) send_decision(engine, run_id, *decision, sent);
  }
}

}  // namespace stepwell::simulation
