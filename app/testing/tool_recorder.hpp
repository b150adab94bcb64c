#pragma once

#include <map>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include <stepwell/testing.hpp>

namespace stepwell::testing {

/// Applies stubs, and records each attempt at a tool with its true outcome, which a crash hides from the journal.
/// Thread-safe.
class ToolRecorder {
 public:
  void add_stub(const std::string& name, TestEngine::Stub stub);
  void allow_real_tool(const std::string& name);
  /// Throws `invalid_usage` for a stub whose tool is neither in `tools` nor in any plan that was passed so far.
  void validate_stubs(const Tools& tools, const workflows::Plan& plan);

  /// Returns `tools`, with functions that report their outcomes to this recorder.
  Tools wrap_tools(const Tools& tools);
  /// For `EngineOptions::intercept`. `user_result` is what the user's own `intercept` returned.
  std::optional<tools::AttemptResult> start_attempt(const std::string& run_id, const std::string& path,
                                                    const workflows::Tool& tool, const Json& args,
                                                    std::optional<tools::AttemptResult> user_result);
  void handle_event(const std::string& run_id, const Event& event);
  /// Marks the calls whose intent is the last thing that the journal holds of them.
  void handle_crash();

  /// Whether a real tool has started, and the journal does not yet hold the end of its attempt.
  bool is_tool_running() const;
  /// Whether a crash, and not the tool, left the call at `path` in doubt.
  bool is_in_doubt_by_crash(const std::string& run_id, const std::string& path) const;
  /// Returns what an operator who knows the true outcome would decide. Requires `is_in_doubt_by_crash`.
  Decision take_resolution(const std::string& run_id, const std::string& path);

  void record_effect(std::string description);
  std::vector<RecordedCall> get_calls() const;
  std::vector<std::string> get_effects() const;

 private:
  using CallKey = std::pair<std::string, std::string>;  // run id and path

  /// An attempt at a tool, or an effect that the user recorded.
  struct Entry {
    RecordedCall call;
    Effect effect = Effect::none;
    std::optional<tools::AttemptResult> outcome;  // empty while it runs, and for a real tool that is not C++
    std::optional<std::string> description;

    bool may_have_happened() const;
  };

  void finish_attempt(const Call& call, const std::exception_ptr& exception, const Json& value);
  Task<Json> await_and_record(Task<Json> task, const Call& call);

  mutable std::mutex mutex_;
  std::map<std::string, TestEngine::Stub> stubs_;
  std::set<std::string> real_tool_names_;
  std::set<std::string> known_tool_names_;
  std::vector<Entry> entries_;
  std::map<CallKey, std::size_t> last_entry_indexes_;
  std::multiset<CallKey> running_calls_;  // a failed attempt may commit after the next one has started
  std::set<CallKey> open_intents_;
  std::set<CallKey> crashed_calls_;
};

}  // namespace stepwell::testing
