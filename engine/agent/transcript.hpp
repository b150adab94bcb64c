#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include <stepwell/engine/run_projection.hpp>

namespace stepwell::engine {

/// A conversation in the order in which it is sent, with what it inherits from a session. Trimming and summaries change
/// only this view, by whole turns, and never the journal.
class Transcript {
 public:
  /// Appends a result of `make_segment` from an earlier run. Call it oldest first, before anything else. Throws
  /// `StoreError`.
  void load_segment(const Json& segment, const Conversation& own);
  /// Appends what `conversation` has gained. A call that has not ended gets a placeholder result, so that must be the
  /// last use of this transcript.
  void append_new_turns(const RunProjection& projection, const Conversation& conversation, bool is_answered = false);

  /// The messages to send.
  std::vector<models::MessagePtr> get_request_messages(const workflows::History& history) const;
  bool has_large_result() const { return has_large_result_; }
  const std::set<std::string>& get_session_call_ids() const { return session_call_ids_; }

  /// If the history has outgrown its bound: how many messages a summary should replace, to leave half of it.
  std::optional<std::size_t> find_summary_length(const workflows::History& history) const;
  /// Those messages as text, after the summary so far.
  std::string format_summary_input(std::size_t message_count) const;
  void apply_summary(std::size_t message_count, const std::string& summary);

  /// What this run adds to its session. If it has a `summary`, it replaces all earlier segments.
  Json make_segment() const;

 private:
  struct Entry {
    models::MessagePtr message;
    bool is_prompt = false;
    std::size_t tokens_before = 0;
  };

  void append_message(models::MessagePtr message, bool is_prompt = false);
  std::size_t find_trim_index(const workflows::History& history, int divisor) const;
  std::vector<std::size_t> list_kept_indexes(std::size_t first) const;

  std::vector<Entry> entries_;
  std::vector<std::size_t> reply_indexes_;
  std::vector<std::size_t> prompt_indexes_;
  std::size_t token_count_ = 0;
  std::size_t loaded_count_ = 0;
  std::set<std::string> session_call_ids_;
  std::size_t appended_turn_count_ = 0;
  std::size_t appended_feedback_count_ = 0;  // of the last of those turns
  bool has_large_result_ = false;

  std::string summary_;
  models::MessagePtr summary_message_;
  std::size_t summarized_count_ = 0;
};

/// Whether a session's segments, read newest first, hold more than `history` would send. The two counts accumulate.
bool fills_history(const Json& segment, const workflows::History& history, std::int64_t& turn_count,
                   std::size_t& byte_count);

/// An estimate, the same for every provider.
inline constexpr std::size_t bytes_per_token = 4;
std::size_t estimate_tokens(const models::Message& message);

/// A page of a result that is too large to show whole.
std::string format_result_page(const models::Message& result, std::size_t offset, std::size_t max_bytes = 32'000);

}  // namespace stepwell::engine
