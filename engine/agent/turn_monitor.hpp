#pragma once

#include <array>
#include <optional>
#include <set>
#include <vector>

#include "agent/agent_context.hpp"

namespace stepwell::engine {

/// Watches an agent's processed turns for what shows only across several: exhausted retries, loops and required tools.
class TurnMonitor {
 public:
  explicit TurnMonitor(const AgentContext& context) : context_(context) {}

  /// Call it with each turn, in order. Warns the model of a loop, and returns why the agent cannot continue, if so.
  std::optional<Failure> check_turn(const Turn& turn);
  bool has_succeeded(const workflows::Tool& tool) const { return succeeded_tools_.contains(&tool); }
  /// The first required tool that has not succeeded, or a null pointer.
  const workflows::Tool* find_missing_tool() const;

 private:
  static constexpr std::size_t max_cycle_length = 16;

  void count_rejections(const Turn& turn);
  bool detect_loop(const Turn& turn);
  Failure make_invalid_output_failure(const Turn& turn) const;

  const AgentContext& context_;
  std::size_t turn_count_ = 0;
  int invalid_answer_count_ = 0;  // in a row
  int invalid_call_count_ = 0;
  Rejection last_rejection_;
  std::set<const workflows::Tool*> succeeded_tools_;
  std::vector<std::size_t> turn_hashes_;
  /// For each cycle length, how many turns in a row have repeated the one that far before.
  std::array<std::size_t, max_cycle_length + 1> repeat_counts_{};
  bool has_warned_ = false;
};

/// The `model_refused` failure for the last turn of `conversation`.
Failure make_refusal_failure(const Conversation& conversation, const std::string& path);

}  // namespace stepwell::engine
