#pragma once

#include <cstdint>
#include <memory>
#include <stop_token>
#include <string>

#include <stepwell/base/async.hpp>
#include <stepwell/tools/mcp.hpp>

#include "sandbox/layout.hpp"

namespace stepwell::tools::mcp {

/// The revision that has no handshake: each request names it.
inline constexpr std::string_view stateless_revision = "2026-07-28";
/// The timeout for messages that a server should handle immediately.
inline constexpr Duration control_message_timeout = std::chrono::seconds(2);

/// A stop source that is triggered after `timeout`, or by `parent_stop`.
class Deadline {
 public:
  Deadline(Clock& clock, Duration timeout, std::stop_token parent_stop = {})
      : timer_(clock.schedule_timer(timeout, StopRequester{source_})),
        parent_callback_(std::move(parent_stop), StopRequester{source_}) {}

  std::stop_token get_token() const { return source_.get_token(); }

 private:
  struct StopRequester {
    void operator()() { source.request_stop(); }
    std::stop_source source;
  };

  std::stop_source source_;
  Clock::Timer timer_;
  std::stop_callback<StopRequester> parent_callback_;
};

/// A connection to one server process or session. The destructor shuts it down, and blocks.
class Transport {
 public:
  Transport(const Transport&) = delete;
  Transport& operator=(const Transport&) = delete;
  virtual ~Transport() = default;

  /// `Kind::result` holds the JSON-RPC response, which may be an error. Any other kind but `unknown` means that the
  /// server did not accept `request`. `call` is null unless the method is `tools/call`.
  virtual Task<AttemptResult> send_request(Json request, const ToolCall* call, std::stop_token stop) = 0;
  virtual Task<> notify(Json notification, std::stop_token stop) = 0;

  /// Returns a request with a new id, and the `_meta` members that `revision` requires.
  Json make_request(std::string_view method, Json params = {});
  bool is_stateless() const { return revision == stateless_revision; }

  std::string revision;  ///< empty before the handshake, if there is one
  bool is_lost = false;  ///< it accepts no more requests

 protected:
  Transport() = default;

 private:
  std::int64_t last_id_ = 0;
};

/// Throws `std::system_error` if the program was not started.
std::shared_ptr<Transport> open_stdio(const Executor& executor, Clock& clock, const Program& program,
                                      const SandboxLayout& layout);
/// Throws `invalid_url`.
std::shared_ptr<Transport> open_streamable(const Executor& executor, Clock& clock, const ServerConfig& config);

}  // namespace stepwell::tools::mcp
