#include "mcp/server_session.hpp"

#include <algorithm>
#include <cmath>

#include <stepwell/base/digest.hpp>
#include <stepwell/base/text.hpp>
#include <stepwell/tools/mcp.hpp>

#include "common/progress_format.hpp"

namespace stepwell::app::mcp {
namespace {

constexpr std::string_view stateless_revision = "2026-07-28";
constexpr std::string_view handshake_revisions[] = {"2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05"};
constexpr std::string_view revision_member = "io.modelcontextprotocol/protocolVersion";

enum class RpcErrorCode : std::int16_t {
  parse_error = -32700,
  invalid_request = -32600,
  method_not_found = -32601,
  invalid_params = -32602,
  internal_error = -32603,
  unsupported_revision = -32022,
};

class RpcError : public std::runtime_error {
 public:
  RpcError(RpcErrorCode code, const std::string& message, Json data = {})
      : std::runtime_error(message), code_(code), data_(std::move(data)) {}

  Json to_response(const Json& id) const {
    const Json error = Json().with("code", static_cast<int>(code_)).with("message", what());
    return Json()
        .with("jsonrpc", "2.0")
        .with("id", id)
        .with("error", data_.is_null() ? error : error.with("data", data_));
  }

 private:
  RpcErrorCode code_;
  Json data_;
};

Json make_server_info() { return Json().with("name", "stepwell").with("version", STEPWELL_VERSION); }
Json make_capabilities() { return Json().with("capabilities", Json().with("tools", Json::object())); }
Json list_stateless_revisions() { return Json::array({stateless_revision}); }

/// Disables client caching, because the workflow files may change between server starts.
Json disable_caching(const Json& result) { return result.with("ttlMs", 0).with("cacheScope", "private"); }

Json make_initialize_result(const Json& params) {
  const auto* requested = std::ranges::find(handshake_revisions, params["protocolVersion"].string_or(""));
  const std::string_view revision = requested != std::end(handshake_revisions) ? *requested : handshake_revisions[0];
  return make_capabilities().with("protocolVersion", revision).with("serverInfo", make_server_info());
}

}  // namespace

ServerSession::ServerSession(Engine& engine, const WorkflowRegistry& workflows, Options options)
    : engine_(engine), options_(std::move(options)) {
  for (const auto& [name, workflow] : workflows) tools_.emplace(name, workflow);
}

void ServerSession::handle_line(std::string_view line) {
  if (trim(line).empty()) return;
  try {
    spawn_task(handle_batch(Json::parse(line)));
  } catch (const JsonError& error) {
    options_.send_message(RpcError(RpcErrorCode::parse_error, error.what()).to_response({}).dump());
  }
}

void ServerSession::spawn_task(Task<> task) {
  ++task_count_;
  spawn(engine_.executor(), std::move(task), [this](const std::exception_ptr&) {
    --task_count_;
    task_ended_.notify_all();
  });
}

Task<> ServerSession::drain_requests() {
  while (task_count_ > 0) co_await task_ended_.wait();
}

/// Revision 2025-03-26 allows a batch of messages.
Task<> ServerSession::handle_batch(Json messages) {
  const bool is_batch = !messages.items().empty();
  if (!is_batch) messages = Json::array({messages});
  Json::Items responses;
  for (const Json& message : messages.items()) {
    Json response = co_await handle_message(message);
    if (!response.is_null()) responses.push_back(std::move(response));
  }
  if (!responses.empty()) options_.send_message(is_batch ? Json::array(responses).dump() : responses.front().dump());
}

/// Returns null if `message` needs no response.
Task<Json> ServerSession::handle_message(Json message) {
  const bool has_id = message["id"].is_string() || message["id"].is_number();
  const Json id = has_id ? message["id"] : Json();
  if (message.find("result") != nullptr || message.find("error") != nullptr) co_return Json();
  if (message["jsonrpc"] != "2.0" || !message["method"].is_string() || (!has_id && message.find("id") != nullptr))
    co_return RpcError(RpcErrorCode::invalid_request, "this is not a JSON-RPC request").to_response(id);
  if (!has_id) {
    if (message["method"] == "notifications/cancelled") cancel_request(message["params"]["requestId"]);
    co_return Json();
  }

  try {
    const Json revision = message["params"]["_meta"][revision_member];
    if (!revision.is_null() && revision != stateless_revision) {
      throw RpcError(RpcErrorCode::unsupported_revision, "Unsupported protocol version",
                     Json().with("supported", list_stateless_revisions()).with("requested", revision));
    }
    Json result = co_await dispatch_request(message);
    if (result.is_null()) co_return Json();
    if (!revision.is_null() || message["method"] == "server/discover") {
      result = result.with("resultType", "complete")
                   .with("_meta", result["_meta"].with("io.modelcontextprotocol/serverInfo", make_server_info()));
    }
    co_return Json().with("jsonrpc", "2.0").with("id", id).with("result", result);
  } catch (const RpcError& error) {
    co_return error.to_response(id);
  } catch (const std::exception& error) {
    co_return RpcError(RpcErrorCode::internal_error, error.what()).to_response(id);
  }
}

Task<Json> ServerSession::dispatch_request(Json message) {
  const std::string_view method = message["method"].as_string();
  if (method == "tools/call") co_return co_await call_tool(message);
  if (method == "initialize") co_return make_initialize_result(message["params"]);
  if (method == "server/discover")
    co_return disable_caching(make_capabilities().with("supportedVersions", list_stateless_revisions()));
  if (method == "ping") co_return Json::object();
  if (method != "tools/list") throw RpcError(RpcErrorCode::method_not_found, "Method not found");
  Json::Items tools;
  for (const auto& [name, tool] : tools_) tools.push_back(tool.make_list_entry());
  co_return disable_caching(Json().with("tools", Json::array(std::move(tools))));
}

/// Returns null if the client cancelled the request.
Task<Json> ServerSession::call_tool(Json message) {
  const Json& params = message["params"];
  const Json& meta = params["_meta"];
  const auto tool = tools_.find(params["name"].string_or(""));
  if (tool == tools_.end())
    throw RpcError(RpcErrorCode::invalid_params, "Unknown tool: " + quote(params["name"].text()));

  // A retry with the same idempotency key attaches to the existing run.
  const Json& key = meta[tools::mcp::key_member];
  const std::string id = key.is_string() ? compute_digest({tool->first, key.as_string()}) : generate_random_hex(8);
  RunOptions options = options_.run_options;
  options.id(id).traceparent(std::string(meta["traceparent"].string_or("")));
  const auto call = pending_calls_.emplace(
      id, PendingCall{.progress_token = meta["progressToken"], .request_id = message["id"].dump()});

  Json result;
  try {
    const Json input = tool->second.extract_input(params["arguments"]);
    const RunState state = co_await engine_.async_run(tool->second.get_workflow(), input, options);
    const std::string warning = "\nCalling this tool again would start another run, and could repeat its effects.";
    result = state.status == Status::succeeded
                 ? tool->second.make_success_result(state.result)
                 : make_error_result(options_.summarize_run(state) + (key.is_string() ? "" : warning));
    result = result.with("_meta", Json().with("stepwell/run", state.to_json().without("result")));
  } catch (const std::exception& error) {
    result = make_error_result(error.what());
  }
  const bool is_cancelled = pending_calls_.extract(call).mapped().is_cancelled;
  co_return is_cancelled ? Json() : result;
}

void ServerSession::handle_event(const RunInfo& run, const Event& event) {
  for (auto [iterator, end] = pending_calls_.equal_range(run.id); iterator != end; ++iterator) {
    PendingCall& call = iterator->second;
    // A cancellation can arrive before the run is stored.
    if (!std::exchange(call.is_run_stored, true) && call.is_cancelled) spawn_task(cancel_run(run.id));
    if (event.kind == Event::Kind::step_ended)
      send_progress(call, static_cast<std::int64_t>(call.progress) + 1, event.path + " has ended");
  }
}

/// MCP requires `progress` to increase with each notification, though calls run concurrently and may be retried.
void ServerSession::handle_progress(const RunInfo& run, const Progress& progress) {
  constexpr double max_fraction = 0.999;
  constexpr double min_increment = 1e-6;
  for (auto [iterator, end] = pending_calls_.equal_range(run.id); iterator != end; ++iterator) {
    PendingCall& call = iterator->second;
    const double value = std::floor(call.progress) + std::min(progress.fraction, max_fraction);
    send_progress(call, std::max(value, call.progress + min_increment), format_progress(progress));
  }
}

void ServerSession::send_progress(PendingCall& call, const Json& value, const std::string& message) const {
  if (call.progress_token.is_null() || call.is_cancelled) return;
  call.progress = value.as_number();
  const Json params =
      Json().with("progressToken", call.progress_token).with("progress", value).with("message", message);
  options_.send_message(
      Json().with("jsonrpc", "2.0").with("method", "notifications/progress").with("params", params).dump());
}

void ServerSession::cancel_request(const Json& request_id) {
  const std::string id_text = request_id.dump();
  for (auto& [id, call] : pending_calls_) {
    if (call.request_id == id_text && !std::exchange(call.is_cancelled, true) && call.is_run_stored)
      spawn_task(cancel_run(id));
  }
}

/// Throws if the run has already succeeded; `spawn_task` ignores that error.
Task<> ServerSession::cancel_run(std::string id) { co_await engine_.async_cancel(std::move(id), "the MCP client"); }

}  // namespace stepwell::app::mcp
