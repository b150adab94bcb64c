// The connection to one server: revision negotiation, restarts and requests.
#include <algorithm>
#include <format>
#include <set>

#include <boost/asio/io_context.hpp>

#include <stepwell/base/text.hpp>

#include "mcp/messages.hpp"
#include "mcp/transport.hpp"
#include "process.hpp"

namespace stepwell::tools::mcp {
namespace {

using Kind = AttemptResult::Kind;

/// The revisions that start with `initialize`, latest first. `tools/call` is the same in all of them.
constexpr std::string_view handshake_revisions[] = {"2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05"};
constexpr Duration discovery_timeout = std::chrono::seconds(3);
constexpr Duration startup_timeout = std::chrono::seconds(60);
constexpr int max_rounds = 16;
constexpr std::size_t max_list_size = 10'000;  // tools, and pages

AttemptResult make_failure(Kind kind, std::string reason) { return {.kind = kind, .reason = std::move(reason)}; }

/// Repeats the request while the server responds with only a `requestState`.
Task<AttemptResult> call_tool(Transport& transport, const ToolCall& call, std::stop_token stop) {
  Json params = Json().with("name", call.tool).with("arguments", call.args);
  if (!call.idempotency_key.empty()) params = params.with("_meta", Json().with(key_member, call.idempotency_key));
  if (!call.traceparent.empty()) params = params.with("_meta", params["_meta"].with("traceparent", call.traceparent));
  for (int round = 1; round <= max_rounds; ++round) {
    const AttemptResult reply =
        co_await transport.send_request(transport.make_request("tools/call", params), &call, stop);
    const Json& result = reply.value["result"];
    if (result["resultType"] == "input_required" && result["inputRequests"].size() == 0) {
      params = params.with("requestState", result["requestState"]);
      if (result["requestState"].is_string()) continue;
    }
    AttemptResult attempt = reply.kind == Kind::result ? read_call_response(reply.value, call) : reply;
    // A rejected round does not prove that the earlier rounds had no effect.
    if (round > 1 && (attempt.kind == Kind::transient || attempt.kind == Kind::misconfigured))
      attempt.kind = Kind::unknown;
    co_return attempt;
  }
  co_return make_failure(Kind::unknown, std::format("it had not finished after {} rounds", max_rounds));
}

}  // namespace

class Server {
 public:
  Server(Executor executor, ServerConfig config)
      : executor_(std::move(executor)), clock_(make_real_clock(executor_)), config_(std::move(config)) {}

  Task<AttemptResult> call(const ToolCall& call, std::stop_token stop) {
    for (bool is_first_try = true;; is_first_try = false) {
      AttemptResult attempt = co_await ensure_connected(stop);
      if (attempt.kind != Kind::result) co_return attempt;
      const std::shared_ptr<Transport> transport = transport_;
      attempt = co_await call_tool(*transport, call, stop);
      // Retry once if the process or session was lost before it received the call.
      if (!is_first_try || attempt.kind != Kind::transient || !transport->is_lost || stop.stop_requested())
        co_return attempt;
    }
  }

  Task<> fetch_tools(std::vector<Signature>& tools, Duration timeout) {
    const Deadline deadline(*clock_, timeout);
    const AttemptResult connected = co_await ensure_connected(deadline.get_token());
    if (connected.kind != Kind::result) throw Error("mcp_error", connected.reason);

    const bool sends_headers = !config_.program && transport_->is_stateless();
    std::set<std::string> names;
    Json params;
    for (std::size_t page_count = 0; page_count < max_list_size && tools.size() <= max_list_size; ++page_count) {
      const AttemptResult page = co_await call_method("tools/list", params, deadline.get_token());
      if (page.kind != Kind::result) throw Error("mcp_error", page.reason);
      if (page.value["error"].is_object()) throw Error("mcp_error", describe_error(page.value));
      for (const Json& tool : page.value["result"]["tools"].items()) {
        if (!tool["name"].is_string() || (sends_headers && !has_valid_header_marks(tool["inputSchema"]))) continue;
        if (names.insert(tool["name"].text()).second) tools.push_back(read_signature(tool));
      }
      const Json& cursor = page.value["result"]["nextCursor"];
      if (!cursor.is_string() && tools.size() <= max_list_size) co_return;
      params = params.with("cursor", cursor);
    }
    throw Error("mcp_error", std::format("it lists more than {} tools, or pages of them", max_list_size));
  }

 private:
  Task<AttemptResult> call_method(std::string_view method, Json params, std::stop_token stop) {
    return transport_->send_request(transport_->make_request(method, std::move(params)), nullptr, std::move(stop));
  }

  /// Returns `Kind::result` once `transport_` accepts calls. Concurrent callers share one connection attempt.
  Task<AttemptResult> ensure_connected(std::stop_token stop) {
    SandboxLayout layout;
    if (config_.program) {
      auto planned = co_await plan_sandbox(*config_.program, stop);
      if (!planned) co_return planned.error();
      layout = std::move(*planned);
    }
    while (is_connecting_ && !stop.stop_requested()) {
      co_await connection_changed_.wait(stop);
      if (!is_connecting_ && failure_) co_return *failure_;
    }
    if (stop.stop_requested()) co_return make_failure(Kind::transient, "the server had not started in time");
    // A running sandbox can read a store or a .env file that was created or replaced after it started.
    if (transport_ && !std::ranges::includes(hidden_files_, layout.hidden_files)) transport_->is_lost = true;
    if (is_ready_ && !transport_->is_lost) co_return AttemptResult();

    is_connecting_ = true;
    failure_.reset();
    is_ready_ = false;
    AttemptResult attempt = co_await connect(layout, stop);
    // Some older servers exit on any first request but `initialize`.
    if (config_.program && attempt.kind != Kind::result && attempt.kind != Kind::misconfigured &&
        !stop.stop_requested()) {
      attempt = co_await connect(layout, stop, false);
    }
    if (attempt.kind == Kind::unknown) attempt.kind = Kind::transient;
    is_ready_ = attempt.kind == Kind::result;
    if (!is_ready_ && !stop.stop_requested()) failure_ = attempt;
    is_connecting_ = false;
    connection_changed_.notify_all();
    co_return attempt;
  }

  /// A process that is slow to start outlives a stopped attempt, so that the next attempt need not restart it.
  Task<AttemptResult> connect(const SandboxLayout& layout, std::stop_token stop, bool uses_discovery = true) {
    if (!transport_ || transport_->is_lost || !config_.program) {
      const AttemptResult started = start_transport(layout);
      if (started.kind != Kind::result) co_return started;
    }
    const AttemptResult attempt = co_await negotiate_revision(uses_discovery && !has_sent_discovery_, stop);
    if (attempt.kind != Kind::result &&
        (!stop.stop_requested() || clock_->get_monotonic_time() > started_at_ + startup_timeout)) {
      transport_->is_lost = true;
      transport_.reset();
    }
    co_return attempt;
  }

  AttemptResult start_transport(const SandboxLayout& layout) try {
    transport_.reset();
    transport_ = config_.program ? open_stdio(executor_, *clock_, *config_.program, layout)
                                 : open_streamable(executor_, *clock_, config_);
    started_at_ = clock_->get_monotonic_time();
    hidden_files_ = layout.hidden_files;
    has_sent_discovery_ = false;
    return {};
  } catch (const std::system_error& error) {
    return make_start_failure(*config_.program, error);
  } catch (const Error& error) {
    return make_failure(Kind::misconfigured, error.what());
  }

  Task<AttemptResult> negotiate_revision(bool uses_discovery, std::stop_token stop) {
    if (uses_discovery && co_await discover_stateless_revision(stop)) co_return AttemptResult();
    const Json initialize_params = Json()
                                       .with("protocolVersion", handshake_revisions[0])
                                       .with("capabilities", Json::object())
                                       .with("clientInfo", make_client_info());
    const AttemptResult reply = co_await call_method("initialize", initialize_params, stop);
    if (reply.kind != Kind::result) co_return reply;

    if (reply.value["error"].is_object()) {
      // The first discovery request may only have timed out.
      if (co_await discover_stateless_revision(stop)) co_return AttemptResult();
      const bool is_permanent = reply.value["error"]["code"] == unsupported_revision && !stop.stop_requested();
      co_return make_failure(is_permanent ? Kind::misconfigured : Kind::transient, describe_error(reply.value));
    }
    const std::string revision = reply.value["result"]["protocolVersion"].text();
    if (!std::ranges::contains(handshake_revisions, revision)) {
      co_return make_failure(Kind::misconfigured, std::format("it uses the unknown MCP revision {}", quote(revision)));
    }
    transport_->revision = revision;
    co_await transport_->notify(make_notification("notifications/initialized"), std::stop_token());
    co_return AttemptResult();
  }

  /// Returns whether the server supports `stateless_revision`. An older one responds with an error, or not at all.
  Task<bool> discover_stateless_revision(std::stop_token stop) {
    has_sent_discovery_ = true;
    transport_->revision = stateless_revision;
    const Deadline deadline(*clock_, discovery_timeout, std::move(stop));
    const AttemptResult reply = co_await call_method("server/discover", Json(), deadline.get_token());
    if (!std::ranges::contains(reply.value["result"]["supportedVersions"].items(), Json(stateless_revision))) {
      transport_->revision.clear();
    }
    co_return transport_->is_stateless();
  }

  Executor executor_;
  std::shared_ptr<Clock> clock_;
  ServerConfig config_;
  std::shared_ptr<Transport> transport_;  // shared with calls in flight, so that it can be replaced during them
  Time started_at_;
  std::set<HiddenFile> hidden_files_;  // from the sandbox of `transport_`
  bool has_sent_discovery_ = false;
  bool is_ready_ = false;
  bool is_connecting_ = false;
  std::optional<AttemptResult> failure_;  // of the last connection attempt
  AsyncConditionVariable connection_changed_;
};

std::string ServerConfig::format_identity() const {
  if (!program) return std::format("{:?} {:?} {}", name, url, headers);
  std::vector<std::string> directories{program->base_directory, program->cwd};
  directories.insert(directories.end(), program->writable.begin(), program->writable.end());
  std::string identity =
      std::format("{:?} {} {} {} {}", name, program->arguments, program->env, program->sandbox, directories);
  if (!program->sandbox) return identity;
  for (const std::filesystem::path& path : program->readable) Json::quote_to(identity, path.native());
  const SandboxLimits& limits = program->limits;
  return std::format("{} {} {} {}", identity, limits.memory_bytes, limits.max_processes, limits.tmp_bytes);
}

Client::Client(Executor executor) : executor_(std::move(executor)) {}

Client::~Client() = default;

Task<AttemptResult> Client::call(const ServerConfig& config, const ToolCall& call, std::stop_token stop) {
  std::unique_ptr<Server>& server = servers_[config.format_identity()];
  if (!server) server = std::make_unique<Server>(executor_, config);
  return server->call(call, std::move(stop));
}

std::vector<Signature> list_tools(const ServerConfig& config, Duration timeout) {
  boost::asio::io_context context;
  Server server(context.get_executor(), config);
  std::vector<Signature> tools;
  std::exception_ptr failure;
  spawn(context.get_executor(), server.fetch_tools(tools, timeout),
        [&failure](std::exception_ptr error) { failure = error; });
  context.run();
  if (failure) std::rethrow_exception(failure);
  return tools;
}

}  // namespace stepwell::tools::mcp
