// The people who decide on approvals, questions and calls in doubt.
#pragma once

#include "cluster.hpp"

namespace stepwell::simulation {

class Reviewer {
 public:
  Reviewer(Cluster& cluster, Features features);

  /// Shows the run, and decides some of its waits.
  Task<> decide_waits(Engine& engine, std::string run_id);

 private:
  bool accept_message(const StoredRun& run, const storage::InboxMessage& message);
  bool is_accurate(const StoredRun& run, const storage::InboxMessage& message);
  std::optional<Decision> draw_decision(const std::string& run_id, const Wait& wait);
  void send_decision(Engine& engine, const std::string& run_id, Decision decision, SentDecision sent);
  Task<> send_decision_later(std::string run_id, Decision decision, SentDecision sent);

  Cluster& cluster_;
  SeededRandom& random_;
  InvariantChecker& checker_;
  Features features_;
  std::deque<SentDecision> sent_decisions_;  // a decision's author is its index here
};

}  // namespace stepwell::simulation
