#pragma once

#include <set>
#include <string>
#include <vector>

#include "runtime/execution_context.hpp"

namespace stepwell::engine {

/// A request for the next turn of the conversation at `path`.
struct TurnRequest {
  std::string path;
  const workflows::WorkflowFile* file = nullptr;  ///< declares the providers of `routes`
  std::vector<const ModelRoute*> routes;
  models::Request request;
  ModelReplied reply;                                       ///< the members that the request determines
  bool streams_text = false;                                ///< to `EngineOptions::on_text`
  const std::set<std::string>* session_call_ids = nullptr;  ///< of earlier runs
};

/// Appends one reply to the journal, within the limits of `context`. This is the only layer that retries a model
/// request: with backoff, then on the fallback routes, and again on all of them while a rate limit or an outage lasts.
Task<Outcome> execute_model_request(const ExecutionContext& context, TurnRequest& turn);

}  // namespace stepwell::engine
