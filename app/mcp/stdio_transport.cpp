#include "mcp/stdio_transport.hpp"

#include <cerrno>

#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include <stepwell/base/file.hpp>

namespace stepwell::app::mcp {
namespace {

/// Calls `on_line` for each line of stdin, until end of file or until `is_stop_requested` returns true.
void read_lines(const std::function<void(std::string)>& on_line, const std::function<bool()>& is_stop_requested) {
  constexpr int stop_poll_interval_ms = 100;
  std::string line;
  char buffer[1 << 16];
  while (!is_stop_requested()) {
    pollfd input{.fd = STDIN_FILENO, .events = POLLIN};
    if (poll(&input, 1, stop_poll_interval_ms) <= 0) continue;
    const ssize_t size = read(STDIN_FILENO, buffer, sizeof buffer);
    if (size < 0 && (errno == EINTR || errno == EAGAIN)) continue;
    if (size <= 0) return on_line(std::move(line));
    std::string_view bytes(buffer, size);
    for (std::size_t end = 0; (end = bytes.find('\n')) != std::string_view::npos; bytes.remove_prefix(end + 1))
      on_line(std::exchange(line, {}).append(bytes.substr(0, end)));
    line += bytes;
    if (line.size() > max_data_bytes) throw Error("invalid_input", "a message is larger than the limit of 64 MiB");
  }
}

}  // namespace

StdioTransport::StdioTransport() : output_descriptor_(fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1)) {
  dup2(STDERR_FILENO, STDOUT_FILENO);
}

void StdioTransport::send_message(std::string message) const {
  message += '\n';
  for (std::string_view remaining = message; !remaining.empty();) {
    pollfd output{.fd = output_descriptor_, .events = POLLOUT};
    const ssize_t written = write(output_descriptor_, remaining.data(), remaining.size());
    if (written > 0) remaining.remove_prefix(written);
    if (written < 0 && errno != EINTR && (errno != EAGAIN || poll(&output, 1, -1) < 0)) return;
  }
}

void StdioTransport::serve_session(Engine& engine, ServerSession& session,
                                   const std::function<bool()>& is_stop_requested) {
  std::exception_ptr exception;
  try {
    read_lines(
        [&](std::string line) {
          post(engine.executor(), [&session, line = std::move(line)] { session.handle_line(line); });
        },
        is_stop_requested);
  } catch (const Error&) {
    exception = std::current_exception();
  }
  engine.sync_wait(session.drain_requests());
  if (exception) std::rethrow_exception(exception);
}

}  // namespace stepwell::app::mcp
