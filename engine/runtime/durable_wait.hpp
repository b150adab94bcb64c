#pragma once

#include <functional>
#include <string>

#include "runtime/execution_context.hpp"

namespace stepwell::engine {

/// Records that the run waits, unless the wait called `name` is already open.
void open_wait(RunContext& run, const std::string& name, Wait wait);
void close_wait(RunContext& run, const std::string& path, const std::string& name);
bool is_wait_open(const RunProjection& projection, const std::string& path, const std::string& name);

/// An approval, a question or a timer. It is suspended until the projection has a `WaitClosed` for `name`. `make_wait`
/// is called only the first time.
Task<Outcome> await_decision_or_timer(const ExecutionContext& context, const std::string& name,
                                      const std::function<Wait()>& make_wait);

/// A pause is a timer after which the call or model request at `path` is attempted again.
void open_pause(RunContext& run, const std::string& path, Duration delay, const std::string& reason);
bool has_open_pause(const RunProjection& projection, const std::string& path);
/// Requires an open pause.
Task<Outcome> await_pause(const ExecutionContext& context, const std::string& path);

/// An approval or a question, from the opening numbered `attempt`. It advances `attempt` past each opening that a
/// step's `timeout` has closed, and sets `decision` once it has a value.
Task<Outcome> await_decision(const ExecutionContext& context, const std::string& path, Wait::Kind kind,
                             std::int64_t& attempt, const std::function<Wait()>& make_wait,
                             const WaitClosed*& decision);

/// Call it before a failed run is retried, which restarts its steps' timeouts. It closes each approval and question
/// whose step has timed out, so that it is asked again. It goes through the inbox, so a decision that came in time
/// still counts.
Task<> close_timed_out_waits(storage::Store& store, storage::RunKey run, const RunProjection& projection, Time now);

}  // namespace stepwell::engine
