#pragma once

#include <functional>
#include <map>

#include "common/workflow_registry.hpp"
#include "mcp/workflow_tool.hpp"

namespace stepwell::app::mcp {

/// The JSON-RPC session of one MCP client. It supports the protocol revisions with an `initialize` handshake and the
/// stateless revision. Use it only on the engine's executor.
class ServerSession {
 public:
  struct Options {
    RunOptions run_options;  ///< for every run
    /// Returns the error text for a run that has not succeeded.
    std::function<std::string(const RunState&)> summarize_run;
    /// Receives each outgoing message, without a line break.
    std::function<void(std::string)> send_message;
  };

  /// Throws `invalid_usage` if a workflow's name is not a valid tool name.
  ServerSession(Engine& engine, const WorkflowRegistry& workflows, Options options);

  void handle_line(std::string_view line);
  /// Must be called for every event of the engine.
  void handle_event(const RunInfo& run, const Event& event);
  void handle_progress(const RunInfo& run, const Progress& progress);
  /// Completes once every request received so far has a response.
  Task<> drain_requests();

 private:
  struct PendingCall {
    Json progress_token;
    double progress = 0;     ///< the last value sent. The end of a step raises it to the next integer
    std::string request_id;  ///< as JSON text
    bool is_cancelled = false;
    bool is_run_stored = false;
  };

  void spawn_task(Task<> task);
  Task<> handle_batch(Json messages);
  Task<Json> handle_message(Json message);
  Task<Json> dispatch_request(Json message);
  Task<Json> call_tool(Json message);
  void send_progress(PendingCall& call, const Json& value, const std::string& message) const;
  void cancel_request(const Json& request_id);
  Task<> cancel_run(std::string id);

  Engine& engine_;
  std::map<std::string, WorkflowTool, std::less<>> tools_;
  Options options_;
  std::multimap<std::string, PendingCall> pending_calls_;  // by run id
  std::size_t task_count_ = 0;
  AsyncConditionVariable task_ended_;
};

}  // namespace stepwell::app::mcp
