#pragma once

#include <string>

#include "common/outcome.hpp"
#include "runtime/run_context.hpp"

namespace stepwell::engine {

/// The run, the scopes and the limits of one piece of work. Everything that it points to outlives that work.
struct ExecutionContext {
  using AgentFunction = Task<Outcome> (*)(const ExecutionContext&, const workflows::Agent&, const Json& args,
                                          const std::string& path);

  ExecutionContext with(const workflows::Scope& inner) const {
    return replace_member(&ExecutionContext::scope, &inner);
  }
  ExecutionContext with(const CancellationScope& inner) const {
    return replace_member(&ExecutionContext::cancellation, &inner);
  }
  ExecutionContext with(UsageLimiter& inner) const { return replace_member(&ExecutionContext::limiter, &inner); }
  ExecutionContext with_file_scope(const workflows::Scope& inner) const {
    return with(inner).replace_member(&ExecutionContext::file_scope, &inner);
  }

  bool is_stopping() const { return cancellation->is_draining(); }

  RunContext* run;
  const workflows::Scope* scope;
  const workflows::Scope* file_scope;
  const CancellationScope* cancellation;
  UsageLimiter* limiter;
  AgentFunction execute_agent;  ///< lets calls/ run a sub-agent without depending on agent/
  int sub_agent_depth = 0;

 private:
  template <class T>
  ExecutionContext replace_member(T ExecutionContext::* member, T value) const {
    ExecutionContext copy = *this;
    copy.*member = value;
    return copy;
  }
};

/// Awaits `work`, and never throws. An `Error` becomes a failure at `path`; a `StoreError` or any other exception halts
/// `run`.
Task<Outcome> catch_errors(RunContext& run, const std::string& path, Task<Outcome> work);

}  // namespace stepwell::engine
