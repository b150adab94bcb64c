#pragma once

#include <optional>
#include <string>

#include "agent/agent_context.hpp"
#include "agent/output_parser.hpp"
#include "agent/turn_monitor.hpp"

namespace stepwell::engine {

/// Acts on a model's turn: validates its answer, or runs its tool calls.
class TurnProcessor {
 public:
  struct Answer {
    Json value;
    Json original;  ///< before any check replaced it
  };

  TurnProcessor(AgentContext& context, const TurnMonitor& monitor) : context_(context), monitor_(monitor) {}

  /// Does only what the journal does not already hold for `turn`.
  Task<Outcome> process_turn(const Turn& turn);
  /// Set once a turn has had a valid answer.
  const std::optional<Answer>& get_answer() const { return answer_; }
  /// Applies the agent's checks to `answer`, which has a value. Their tools are called beneath `name`.
  Task<Outcome> check_answer(ParsedOutput& answer, std::string name) const;

 private:
  enum class CallMode : std::uint8_t { execute, request_approval };

  Task<Outcome> validate_answer(const Turn& turn);
  void reject_turn(const Turn& turn, const OutputError& error) const;
  Task<Outcome> run_calls(const Turn& turn);
  Task<Outcome> run_call(const ExecutionContext& execution, const Turn& turn, std::size_t index, CallMode mode);
  void read_result_page(const std::string& path, const Json& args) const;
  void end_call(const std::string& path, CallOutcome outcome, std::string text,
                std::optional<Rejection> rejection = std::nullopt) const;
  bool has_call_ended(const std::string& path) const {
    return context_.get_projection().get_call(path).result.has_value();
  }
  bool has_call_begun(const std::string& path) const;

  AgentContext& context_;
  const TurnMonitor& monitor_;
  std::optional<Answer> answer_;
};

}  // namespace stepwell::engine
