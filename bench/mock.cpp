// A model server with minimal CPU cost. It asks for the tool `fetch` until a conversation has had all its
// turns but one, and then answers {"total": N}. It prints its port, and speaks each dialect at its usual path.
//
//   bench_mock [TURNS [DELAY_MS [CERTIFICATE_AND_KEY.pem]]]
//
// A POST to one of these paths changes which requests it accepts, and returns the counts since the previous change:
//
//   /control/outage/N   none for N seconds from the next request; the others get 503
//   /control/window/N   N in each second; the others get 429
//   /control/bucket/N   N a second from a token bucket of size N; the others get 429
//   /control/counts     no change
#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <format>
#include <optional>
#include <print>
#include <string>
#include <string_view>
#include <utility>

#include <boost/asio/co_spawn.hpp>
#include <boost/asio/detached.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/ssl.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/use_awaitable.hpp>
#include <boost/asio/write.hpp>

namespace {

namespace asio = boost::asio;
using Socket = asio::ip::tcp::socket;

/// In `call` and `answer`, {0} is the number of results so far.
struct Dialect {
  std::string_view path;
  std::string_view result_marker;
  std::string_view call;
  std::string_view answer;
};

constexpr Dialect dialects[] = {
    {"/chat/completions", "tool_call_id",
     R"({{"id":"c","object":"chat.completion","created":1,"model":"mock","choices":[{{"index":0,"message":{{"role":"assistant","content":null,"tool_calls":[{{"id":"call_{0}","type":"function","function":{{"name":"fetch","arguments":"{{\"page\":{0}}}"}}}}]}},"finish_reason":"tool_calls"}}],"usage":{{"prompt_tokens":100,"completion_tokens":10,"total_tokens":110}}}})",
     R"({{"id":"c","object":"chat.completion","created":1,"model":"mock","choices":[{{"index":0,"message":{{"role":"assistant","content":"{{\"total\":{0}}}"}},"finish_reason":"stop"}}],"usage":{{"prompt_tokens":100,"completion_tokens":10,"total_tokens":110}}}})"},
    {"/responses", "function_call_output",
     R"({{"id":"r","object":"response","status":"completed","output":[{{"type":"function_call","id":"fc_{0}","call_id":"call_{0}","name":"fetch","arguments":"{{\"page\":{0}}}"}}],"usage":{{"input_tokens":100,"output_tokens":10}}}})",
     R"({{"id":"r","object":"response","status":"completed","output":[{{"type":"message","id":"m","role":"assistant","content":[{{"type":"output_text","text":"{{\"total\":{0}}}"}}]}}],"usage":{{"input_tokens":100,"output_tokens":10}}}})"},
    {"/messages", "tool_use_id",
     R"({{"id":"m","type":"message","role":"assistant","content":[{{"type":"tool_use","id":"call_{0}","name":"fetch","input":{{"page":{0}}}}}],"stop_reason":"tool_use","usage":{{"input_tokens":100,"output_tokens":10}}}})",
     R"({{"id":"m","type":"message","role":"assistant","content":[{{"type":"text","text":"{{\"total\":{0}}}"}}],"stop_reason":"end_turn","usage":{{"input_tokens":100,"output_tokens":10}}}})"},
    {":generateContent", "functionResponse",
     R"({{"candidates":[{{"content":{{"role":"model","parts":[{{"functionCall":{{"name":"fetch","args":{{"page":{0}}}}}}}]}},"finishReason":"STOP"}}],"usageMetadata":{{"promptTokenCount":100,"candidatesTokenCount":10}}}})",
     R"({{"candidates":[{{"content":{{"role":"model","parts":[{{"text":"{{\"total\":{0}}}"}}]}},"finishReason":"STOP"}}],"usageMetadata":{{"promptTokenCount":100,"candidatesTokenCount":10}}}})"},
};

/// Simulates an outage or a rate limit, and counts the requests.
class AdmissionControl {
 public:
  /// `command` is what follows `/control/` in a request line. Returns the counts as JSON.
  std::string handle_command(std::string_view command) {
    const std::string counts = std::format(R"({{"accepted":{},"rejected":{},"first_accepted":{},"last_accepted":{}}})",
                                           accepted_count_, rejected_count_, first_accepted_, last_accepted_);
    for (const auto& [name, mode] : {std::pair<std::string_view, Mode>{"outage/", Mode::outage},
                                     {"window/", Mode::fixed_window},
                                     {"bucket/", Mode::token_bucket}}) {
      if (!command.starts_with(name)) continue;
      *this = {};
      mode_ = mode;
      tokens_ = parameter_ = std::stod(std::string(command.substr(name.size())));
    }
    return counts;
  }

  /// Returns the response to a request that is rejected, and nothing for one that is accepted.
  std::optional<std::string_view> admit_request() {
    const auto now = std::chrono::steady_clock::now();
    if (accepted_count_ + rejected_count_ == 0) start_time_ = now;
    const double seconds = std::chrono::duration<double>(now - start_time_).count();
    if (is_accepted(seconds)) {
      if (accepted_count_++ == 0) first_accepted_ = seconds;
      last_accepted_ = seconds;
      return std::nullopt;
    }
    ++rejected_count_;
    if (mode_ == Mode::outage) return "HTTP/1.1 503 Service Unavailable\r\nContent-Length: 0\r\n\r\n";
    return "HTTP/1.1 429 Too Many Requests\r\nRetry-After: 1\r\nContent-Length: 0\r\n\r\n";
  }

 private:
  enum class Mode : std::uint8_t { unlimited, outage, fixed_window, token_bucket };

  /// `seconds` is the time since the first request.
  bool is_accepted(double seconds) {
    if (mode_ == Mode::unlimited) return true;
    if (mode_ == Mode::outage) return seconds >= parameter_;
    const double refill_time = mode_ == Mode::fixed_window ? std::floor(seconds) : seconds;
    tokens_ = std::min(tokens_ + (refill_time - std::exchange(refill_time_, refill_time)) * parameter_, parameter_);
    if (tokens_ < 1) return false;
    tokens_ -= 1;
    return true;
  }

  Mode mode_ = Mode::unlimited;
  double parameter_ = 0;  // the N of the command
  double tokens_ = 0;
  std::chrono::steady_clock::time_point start_time_;
  double refill_time_ = 0, first_accepted_ = 0, last_accepted_ = 0;  // in seconds since `start_time_`
  std::int64_t accepted_count_ = 0, rejected_count_ = 0;
};

struct Settings {
  int turns = 10;
  std::chrono::milliseconds delay{0};
  AdmissionControl* admission = nullptr;
};

int count_occurrences(std::string_view text, std::string_view word) {
  int count = 0;
  while (const auto* found = static_cast<const char*>(memmem(text.data(), text.size(), word.data(), word.size()))) {
    text.remove_prefix(found - text.data() + word.size());
    ++count;
  }
  return count;
}

/// A reply of `turns` words, a word to an event.
std::string make_event_stream(const Settings& settings) {
  std::string events;
  for (int i = 0; i < settings.turns; ++i)
    events += R"(data: {"choices":[{"delta":{"content":"word "}}]})"
              "\n\n";
  return events + R"(data: {"choices":[{"delta":{},"finish_reason":"stop"}]})"
                  "\n\ndata: [DONE]\n\n";
}

std::string format_ok_response(std::string_view content_type, std::string_view body) {
  return std::format("HTTP/1.1 200 OK\r\nContent-Type: {}\r\nContent-Length: {}\r\n\r\n{}", content_type, body.size(),
                     body);
}

std::string make_response(std::string_view head, std::string_view request, const Settings& settings) {
  const std::string_view line = head.substr(0, head.find('\r'));
  const bool is_streaming = line.starts_with("POST /stream/");
  const auto* dialect =
      std::ranges::find_if(dialects, [line](auto& each) { return count_occurrences(line, each.path) > 0; });
  std::string body = is_streaming ? make_event_stream(settings) : "{}";
  if (!is_streaming && dialect != std::end(dialects)) {
    const int results = count_occurrences(request, dialect->result_marker);
    body = std::vformat(results + 1 < settings.turns ? dialect->call : dialect->answer, std::make_format_args(results));
  }
  return format_ok_response(is_streaming ? "text/event-stream" : "application/json", body);
}

/// Returns the response to a control request or a rejected one. These are not delayed.
std::optional<std::string> make_immediate_response(std::string_view head, AdmissionControl& admission) {
  constexpr std::string_view control_prefix = "POST /control/";
  if (head.starts_with(control_prefix))
    return format_ok_response("application/json", admission.handle_command(head.substr(control_prefix.size())));
  return std::optional<std::string>(admission.admit_request());
}

/// Returns the size of the first request in `bytes`, or SIZE_MAX until its header is complete.
std::size_t get_request_size(std::string_view bytes, std::size_t& head_size) {
  const std::size_t blank_line = bytes.find("\r\n\r\n");
  if (blank_line == std::string_view::npos) return SIZE_MAX;
  head_size = blank_line + 4;
  constexpr std::string_view name = "\r\ncontent-length:";
  const std::string head(bytes.substr(0, head_size));
  const char* length = strcasestr(head.c_str(), name.data());
  return head_size + (length == nullptr ? 0 : std::strtoul(length + name.size(), nullptr, 10));
}

template <class Stream>
asio::awaitable<void> serve_requests(Stream& stream, Settings settings) {
  std::string buffer(16384, '\0');
  asio::steady_timer timer(stream.get_executor());
  while (true) {
    std::size_t received = 0;
    std::size_t head = 0;
    for (std::size_t size = SIZE_MAX; received < size;
         size = get_request_size(std::string_view(buffer.data(), received), head)) {
      if (received == buffer.size()) buffer.resize(2 * received);
      received += co_await stream.async_read_some(asio::buffer(buffer) + received, asio::use_awaitable);
    }
    const std::string_view request(buffer.data(), received);
    if (const auto immediate = make_immediate_response(request.substr(0, head), *settings.admission)) {
      co_await asio::async_write(stream, asio::buffer(*immediate), asio::use_awaitable);
      continue;
    }
    const std::string response = make_response(request.substr(0, head), request.substr(head), settings);
    if (settings.delay.count() > 0) {
      timer.expires_after(settings.delay);
      co_await timer.async_wait(asio::use_awaitable);
    }
    co_await asio::async_write(stream, asio::buffer(response), asio::use_awaitable);
  }
}

asio::awaitable<void> serve_connection(Socket socket, asio::ssl::context* tls, Settings settings) {
  socket.set_option(asio::ip::tcp::no_delay(true));
  if (tls == nullptr) co_return co_await serve_requests(socket, settings);
  asio::ssl::stream<Socket> tls_stream(std::move(socket), *tls);
  co_await tls_stream.async_handshake(asio::ssl::stream_base::server, asio::use_awaitable);
  co_await serve_requests(tls_stream, settings);
}

asio::awaitable<void> accept_connections(asio::ip::tcp::acceptor& acceptor, asio::ssl::context* tls,
                                         Settings settings) {
  while (true) {
    Socket socket = co_await acceptor.async_accept(asio::use_awaitable);
    asio::co_spawn(acceptor.get_executor(), serve_connection(std::move(socket), tls, settings), asio::detached);
  }
}

}  // namespace

int main(int argc, char** argv) {
  AdmissionControl admission;
  const Settings settings{argc > 1 ? std::stoi(argv[1]) : 10,
                          std::chrono::milliseconds(argc > 2 ? std::stoi(argv[2]) : 0), &admission};
  asio::ssl::context tls(asio::ssl::context::tls_server);
  if (argc > 3) {
    tls.use_certificate_chain_file(argv[3]);
    tls.use_private_key_file(argv[3], asio::ssl::context::pem);
  }
  asio::io_context context(BOOST_ASIO_CONCURRENCY_HINT_UNSAFE);
  asio::ip::tcp::acceptor acceptor(context, {asio::ip::address_v4::loopback(), 0});
  acceptor.listen(16384);
  std::print("{}\n", acceptor.local_endpoint().port());
  std::fflush(stdout);
  asio::co_spawn(context, accept_connections(acceptor, argc > 3 ? &tls : nullptr, settings),
                 [](const std::exception_ptr& error) { std::rethrow_exception(error); });
  context.run();
}
