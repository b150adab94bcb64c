// Decisions and stop requests reach a run through its inbox, whoever sends them and whoever owns the run.
#pragma once

#include <optional>
#include <string>

#include <stepwell/engine/run_projection.hpp>
#include <stepwell/storage/store.hpp>

namespace stepwell::engine {

/// The message's name is that of the wait, so an inbox takes one decision for each opening.
storage::InboxMessage make_decision_message(const std::string& path, WaitClosed decision);
storage::InboxMessage make_stop_message(const StopRequested& request);

/// Returns the event for `message`, or nothing if it has no effect on `projection`.
std::optional<Event> make_inbox_event(const storage::InboxMessage& message, const RunProjection& projection);

}  // namespace stepwell::engine
