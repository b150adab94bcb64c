#pragma once

#include <string>

#include "agent/transcript.hpp"
#include "runtime/execution_context.hpp"

namespace stepwell::engine {

/// The name of a session's head in the key table, and of its queue.
std::string make_session_key(const std::string& tenant, const std::string& session);

/// A conversation that outlives runs. Runs get it in the order of their creation. One holds it at a time, from its
/// first agent to its own end, and within that run one agent at a time. The key table has its head, `{holder, next}`,
/// and a numbered segment for each agent that has added to it, so pruning runs loses none of it.
class Session {
 public:
  Session(const ExecutionContext& context, const std::string& agent_path);

  /// Locks the session, and loads the segments before this agent's into `transcript`. An agent that is stopping does
  /// not wait, and continues without the session.
  Task<Outcome> acquire(const workflows::History& history, Transcript& transcript);
  std::int64_t get_segment_index() const { return segment_index_; }
  /// Stores this agent's `segment`, unless it is null, and passes the session to the run's next agent.
  void release(const Json& segment);

  /// Passes the session to the next run, as `run` is finishing with `outcome`. Returns `outcome`.
  static Task<Outcome> release_run(RunContext& run, Outcome outcome);

 private:
  Task<> load_segments(const workflows::History& history, Transcript& transcript) const;

  const ExecutionContext& context_;
  RunContext& run_;
  const std::string& path_;
  std::string key_;
  bool is_held_ = false;
  std::int64_t next_index_ = 0;
  std::int64_t segment_index_ = 0;
};

}  // namespace stepwell::engine
