#pragma once

#include <functional>
#include <string>

#include "mcp/server_session.hpp"

namespace stepwell::app::mcp {

/// Newline-delimited JSON-RPC on stdin and stdout.
class StdioTransport {
 public:
  /// Reserves stdout for messages, and redirects other output, such as that of a C++ tool, to stderr.
  StdioTransport();

  /// Writes `message` as one line. A write error is ignored: a client that has disconnected also closes stdin.
  void send_message(std::string message) const;

  /// Passes each line of stdin to `session`, until end of file or until `is_stop_requested` returns true. Then waits
  /// for the pending responses. Throws `invalid_input` for a message above the size limit.
  static void serve_session(Engine& engine, ServerSession& session, const std::function<bool()>& is_stop_requested);

 private:
  int output_descriptor_;
};

}  // namespace stepwell::app::mcp
