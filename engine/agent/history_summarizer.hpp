#pragma once

#include <string>

#include <stepwell/engine/path.hpp>

#include "agent/agent_context.hpp"
#include "agent/transcript.hpp"

namespace stepwell::engine {

/// Replaces the older turns of a transcript with a summary, for an agent with `history.summarize`.
class HistorySummarizer {
 public:
  HistorySummarizer(const AgentContext& context, Transcript& transcript)
      : context_(context), transcript_(transcript), path_(join_path(context.path, "summary")) {}

  /// Requests a summary if the turns no longer fit. If the model gives no usable one, they are only omitted, and the
  /// next turn asks again.
  Task<Outcome> summarize_history();
  /// Applies the latest usable summary in the journal.
  void apply_latest_summary();

 private:
  const Conversation& get_summaries() const { return context_.get_projection().get_conversation(path_); }

  const AgentContext& context_;
  Transcript& transcript_;
  std::string path_;
};

}  // namespace stepwell::engine
