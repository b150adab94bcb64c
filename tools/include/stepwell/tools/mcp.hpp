// A client of MCP servers, over stdio and Streamable HTTP, for the revisions from 2024-11-05 to 2026-07-28.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

#include <stepwell/base/http.hpp>
#include <stepwell/base/signature.hpp>
#include <stepwell/tools/command.hpp>

namespace stepwell::tools::mcp {

/// The member of a call's `_meta` that holds its idempotency key.
inline constexpr std::string_view key_member = "stepwell/idempotency-key";

/// The connection settings of a server: `program` if it is set, and otherwise `url`.
struct ServerConfig {
  std::string name;
  std::optional<Program> program;
  std::string url;
  http::Headers headers;

  /// Returns a key that is equal for equal configurations. It contains their secrets.
  std::string format_identity() const;
};

struct ToolCall {
  std::string tool;
  Json args;
  Json input_schema;  ///< determines which arguments are also sent as headers
  bool json_output = false;
  bool has_effect = true;
  /// Whether a reported error proves that no effect took place, even if `has_effect`.
  bool trusts_errors = false;
  std::string idempotency_key;
  std::string traceparent;
};

class Server;

/// Keeps one process or session for each `ServerConfig`, from its first call on. It has no pending operation while
/// idle. Not thread-safe: use it, and request stops, only on `executor`.
class Client {
 public:
  explicit Client(Executor executor);
  /// Blocks while the servers shut down, for at most three seconds each.
  ~Client();

  /// Sends `call`, which must outlive the task, to the server of `config`. Failures are returned, not thrown. A call
  /// that the server may have read is never resent. After `stop`, cancelling and probing the server take up to two
  /// seconds.
  Task<AttemptResult> call(const ServerConfig& config, const ToolCall& call, std::stop_token stop);

 private:
  Executor executor_;
  std::map<std::string, std::unique_ptr<Server>> servers_;
};

/// Connects to the server of `config`, lists its tools and disconnects, blocking for up to `timeout`. Each effect comes
/// from the tool's annotations. Throws `mcp_error`, whose message is not redacted. Thread-safe.
std::vector<Signature> list_tools(const ServerConfig& config, Duration timeout = std::chrono::seconds(60));

}  // namespace stepwell::tools::mcp
