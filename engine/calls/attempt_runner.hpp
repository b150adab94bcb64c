#pragma once

#include <string>

#include <stepwell/tools/attempt.hpp>

#include "calls/in_doubt_resolver.hpp"
#include "calls/prepared_call.hpp"
#include "runtime/attempt_gate.hpp"

namespace stepwell::engine {

/// Runs the attempts of an authorized call, until it ends, fails or is suspended.
class AttemptRunner {
 public:
  /// A result is cached under `cache_key`, unless that is empty.
  AttemptRunner(ToolCall& call, BusinessKeyLock& key_lock, const PreparedCall& prepared, std::string cache_key);

  Task<Outcome> run_attempts();

 private:
  bool is_abandoned() const;
  bool has_attempts_left() const;
  bool can_repeat_in_doubt() const;
  Task<Outcome> run_attempt();
  Task<Outcome> admit_attempt();
  Task<Outcome> start_effect(const std::stop_token& stop, bool& may_invoke);
  Task<Outcome> commit_intent();
  Task<tools::AttemptResult> invoke_tool();
  Outcome record_attempt(const tools::AttemptResult& attempt, Duration duration);

  ToolCall& call_;
  RunContext& run_;
  BusinessKeyLock& key_lock_;
  const PreparedCall& prepared_;
  std::string cache_key_;
  AttemptGate gate_;
  InDoubtResolver resolver_;
  int descriptor_wait_count_ = 0;
};

}  // namespace stepwell::engine
