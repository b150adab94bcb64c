// Whether a decision, or a request for a rollback, may be applied to a run as it stands.
#pragma once

#include <string>
#include <vector>

#include <stepwell/engine/options.hpp>
#include <stepwell/engine/run_projection.hpp>
#include <stepwell/storage/store.hpp>

namespace stepwell::engine {

/// Returns the inbox message for `decision` on the wait at `path`. The message names one opening of that wait, so it
/// cannot apply to a later one. Throws `not_waiting`, `already_decided`, `expired`, `stale_decision`, `forbidden` or
/// `invalid_input`.
storage::InboxMessage validate_decision(const RunProjection& projection, const storage::RunRow& run,
                                        const workflows::Plan& plan, const std::string& path, const Decision& decision,
                                        Time now);

/// Throws `forbidden` unless `roles` allow every effect of the run that has an `undo`, and that `undo`.
void require_rollback_roles(const RunProjection& projection, const workflows::Plan& plan,
                            const std::vector<std::string>& roles);

}  // namespace stepwell::engine
