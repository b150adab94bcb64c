// The first events of a run: of a new one, of a fork, and of each resume.
#pragma once

#include <vector>

#include <stepwell/engine/engine.hpp>
#include <stepwell/engine/run_projection.hpp>
#include <stepwell/storage/store.hpp>

#include "definition/definition.hpp"

namespace stepwell::engine {

struct NewRun {
  storage::RunIdentity identity;
  RunCreated creation;
  std::vector<Event> kept_steps;  ///< of a fork
};

/// Validates the id, the input and the context. Throws `invalid_usage` or `invalid_input`.
NewRun prepare_run(const Definition& definition, const Json& input, const RunOptions::Values& options);

/// As `prepare_run`, with the outputs that can be kept from `source`. Throws `invalid_usage` or `would_repeat_effects`.
NewRun prepare_fork(const Definition& definition, const std::string& source_id, const RunProjection& source,
                    const Fork& fork, RunOptions::Values options);

RunResumed make_resume_payload(const RunProjection& projection, const RunOptions::Values& options, bool is_retry);

}  // namespace stepwell::engine
