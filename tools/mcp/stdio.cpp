// The stdio transport: a child process, with one message on each line of its stdin and stdout.
#include <csignal>
#include <format>
#include <map>

#include <sys/socket.h>

#include "child_process.hpp"
#include "mcp/messages.hpp"
#include "mcp/transport.hpp"

namespace stepwell::tools::mcp {
namespace {

constexpr std::size_t max_stderr_tail_bytes = 2000;

/// The server's stdin. The client keeps the server's end open too, so that it can drain the unread bytes and determine
/// which requests cannot have had an effect.
class StdinChannel {
 public:
  StdinChannel(const Executor& executor, std::function<void()> on_writable) {
    int ends[2] = {-1, -1};
    socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends);
    server_end_ = Descriptor(ends[0], "socketpair");
    client_end_.emplace(executor, Descriptor(ends[1], "socketpair"), DescriptorWatcher::Direction::writing,
                        std::move(on_writable));
  }

  int get_server_end() const { return server_end_.get(); }
  std::size_t get_backlog_bytes() const { return queue_.size() - sent_offset_; }

  /// Returns the stream offset at which `message` ends.
  std::size_t enqueue_message(const Json& message) {
    message.dump_to(queue_);
    queue_ += '\n';
    return total_written_bytes_ + get_backlog_bytes() - 1;
  }

  /// Writes without blocking, and schedules `on_writable` if bytes remain.
  void flush() {
    while (get_backlog_bytes() > 0) {
      const ssize_t size =
          send(client_end_->get(), queue_.data() + sent_offset_, get_backlog_bytes(), MSG_DONTWAIT | MSG_NOSIGNAL);
      if (size < 0 && errno == EAGAIN) client_end_->watch();
      if (size < 0) return;
      sent_offset_ += size;
      total_written_bytes_ += size;
    }
    queue_.clear();
    sent_offset_ = 0;
  }

  /// Discards every byte that the server has not read, and returns the number that it has.
  std::size_t discard_unread() {
    queue_.resize(sent_offset_);
    char block[1 << 16];
    for (ssize_t size = 0; (size = recv(get_server_end(), block, sizeof block, MSG_DONTWAIT)) > 0;)
      total_written_bytes_ -= size;
    return total_written_bytes_;
  }

  void cancel_wait() { client_end_->cancel_wait(); }
  void close() { client_end_->close(); }

 private:
  Descriptor server_end_;
  std::optional<DescriptorWatcher> client_end_;
  std::string queue_;
  std::size_t sent_offset_ = 0;  // in `queue_`
  std::size_t total_written_bytes_ = 0;
};

class StdioTransport final : public Transport {
 public:
  StdioTransport(const Executor& executor, Clock& clock, const Program& program, const SandboxLayout& layout)
      : clock_(clock),
        stdin_(executor, [this] { process_io(); }),
        child_(executor, program, layout, stdin_.get_server_end(), [this] { process_io(); }) {}

  ~StdioTransport() override {
    if (is_lost) return;
    stdin_.close();
    if (child_.wait_for_exit(control_message_timeout)) return;
    child_.send_signal(SIGTERM);
    child_.wait_for_exit(control_message_timeout / 2);
  }

  Task<AttemptResult> send_request(Json request, const ToolCall* call, std::stop_token stop) override {
    // The process may have exited while no watcher was active.
    process_io();
    if (is_lost || stop.stop_requested())
      co_return make_unread_failure(is_lost ? "it was not available" : "it did not answer in time");
    PendingRequest pending(*this, request);
    co_await pending.wait(stop);
    if (pending.outcome) co_return std::move(*pending.outcome);

    if (call != nullptr && !is_lost) co_await cancel_request(request);
    if (pending.outcome && pending.outcome->kind == AttemptResult::Kind::transient)
      co_return std::move(*pending.outcome);
    co_return AttemptResult{.kind = AttemptResult::Kind::unknown, .reason = append_stderr("it did not answer in time")};
  }

  Task<> notify(Json notification, std::stop_token /*unused*/) override {
    if (!is_lost) stdin_.enqueue_message(notification);
    process_io();
    co_return;
  }

 private:
  /// A request in flight. The watchers are active only while one exists.
  struct PendingRequest {
    PendingRequest(StdioTransport& transport, const Json& request)
        : owner(transport), id(request["id"].as_int()), end_offset(owner.stdin_.enqueue_message(request)) {
      owner.pending_[id] = this;
      owner.stdin_.flush();
      owner.update_watchers();
    }
    PendingRequest(const PendingRequest&) = delete;
    PendingRequest& operator=(const PendingRequest&) = delete;
    ~PendingRequest() {
      owner.pending_.erase(id);
      owner.update_watchers();
    }

    Task<> wait(std::stop_token stop) {
      if (!outcome) co_await completed.wait(stop);
    }
    void complete(AttemptResult attempt) {
      if (!outcome) outcome = std::move(attempt);
      completed.notify_all();
    }

    StdioTransport& owner;
    std::int64_t id;
    std::size_t end_offset;  // in the stdin stream
    std::optional<AttemptResult> outcome;
    AsyncConditionVariable completed;
  };

  /// Sends a cancellation and a probe. A server that does not respond to the probe has hung.
  Task<> cancel_request(Json stopped_request) {
    stdin_.enqueue_message(make_cancellation(stopped_request));
    PendingRequest probe(*this, make_request(is_stateless() ? "server/discover" : "ping"));
    const Deadline deadline(clock_, control_message_timeout);
    co_await probe.wait(deadline.get_token());
    // If this process was itself suspended, the response may be in the pipe.
    process_io();
    if (!probe.outcome) stop_sending("it had stopped answering");
  }

  void update_watchers() {
    if (!pending_.empty() && !failure_) return child_.watch();
    stdin_.cancel_wait();
    child_.cancel_wait();
    if (is_lost) child_.finish();
  }

  void process_io() {
    if (failure_) return;
    const std::size_t scanned_bytes = child_.output.size();
    const bool has_exited = child_.read_streams();
    read_lines(scanned_bytes);
    if (child_.output.size() > max_result_bytes) {
      terminate_server(make_output_limit_result().reason);
    } else if (has_exited || child_.has_closed_output()) {
      // An exiting program closes its streams first.
      child_.wait_for_exit(Duration(50));
      child_.read_streams();
      terminate_server(std::format("it ended ({})", child_.finish().description));
    }
    stdin_.flush();
    update_watchers();
  }

  /// The first `scanned_bytes` of the output contain no line break.
  void read_lines(std::size_t scanned_bytes) {
    const std::string_view output = child_.output;
    std::size_t start = 0;
    for (std::size_t line_end = 0;
         (line_end = output.find('\n', std::max(start, scanned_bytes))) != std::string_view::npos;) {
      handle_line(output.substr(start, line_end - start));
      start = line_end + 1;
    }
    child_.output.erase(0, start);
  }

  /// Ignores a `line` that is not JSON-RPC, such as log output.
  void handle_line(std::string_view line) {
    if (!line.contains("\"jsonrpc\"")) return;
    const ParsedMessage parsed = parse_message(line);
    const Json& message = parsed.message;
    if (message.is_null()) {
      // The id cannot be parsed, but it is unambiguous if only one request is pending.
      if (pending_.size() == 1 && line.starts_with('{') && line.contains("\"result\"")) {
        pending_.begin()->second->complete(parsed.to_attempt());
      }
    } else if (is_response(message)) {
      const auto found = pending_.find(message["id"].int_or(0));
      if (found != pending_.end()) found->second->complete(parsed.to_attempt());
    } else if (const Json response = answer_to(message); !response.is_null() && !is_lost) {
      if (stdin_.get_backlog_bytes() < max_result_bytes) stdin_.enqueue_message(response);
    }
  }

  /// Requests that the server has read may still get a response. The server is killed after the last one.
  void stop_sending(const std::string& reason) {
    is_lost = true;
    const std::size_t read_bytes = stdin_.discard_unread();
    for (const auto& [id, pending] : pending_) {
      if (pending->end_offset > read_bytes) pending->complete(make_unread_failure(reason));
    }
  }

  void terminate_server(const std::string& reason) {
    failure_ = child_.finish().has_run ? make_unread_failure(reason) : child_.make_sandbox_failure();
    stop_sending(reason);
    for (const auto& [id, pending] : pending_)
      pending->complete({.kind = AttemptResult::Kind::unknown, .reason = append_stderr(reason)});
    child_.output = {};
  }

  AttemptResult make_unread_failure(const std::string& reason) const {
    return failure_.value_or(AttemptResult{.kind = AttemptResult::Kind::transient, .reason = append_stderr(reason)});
  }

  std::string append_stderr(const std::string& reason) const {
    const std::string message = child_.get_stderr_tail(max_stderr_tail_bytes);
    return message.empty() ? reason : std::format("{}. Its stderr: {}{}", reason, message, child_.get_sandbox_hint());
  }

  Clock& clock_;
  StdinChannel stdin_;
  ChildProcess child_;
  std::map<std::int64_t, PendingRequest*> pending_;
  std::optional<AttemptResult> failure_;  // after exit: the outcome of a request that it did not read
};

}  // namespace

std::shared_ptr<Transport> open_stdio(const Executor& executor, Clock& clock, const Program& program,
                                      const SandboxLayout& layout) {
  return std::make_shared<StdioTransport>(executor, clock, program, layout);
}

}  // namespace stepwell::tools::mcp
