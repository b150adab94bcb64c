#include "telemetry/tracing/span_exporter.hpp"

#include <cstdio>
#include <format>

#include <boost/asio/io_context.hpp>

#include <stepwell/base/async.hpp>
#include <stepwell/base/text.hpp>

namespace stepwell::telemetry {
namespace {

class CollectorClient {
 public:
  explicit CollectorClient(CollectorConfig collector) : collector_(std::move(collector)) {
    collector_.headers.emplace_back("Content-Type", collector_.encoding->content_type);
    for (const auto& [key, value] : collector_.resource) resource_.push_back({key, value});
  }

  ExportResult export_spans(const std::string& spans, const std::stop_token& stop) {
    const http::Request request{.method = "POST",
                                .url = collector_.url,
                                .headers = collector_.headers,
                                .body = collector_.encoding->make_request(resource_, spans),
                                .timeout = collector_.timeout,
                                .is_repeatable = true};
    // The client accepts a stop request only on its own thread.
    std::stop_source client_stop;
    http::Result result = http::Failure{.message = "the request could not be made"};
    bool is_done = false;
    context_.restart();
    spawn(context_.get_executor(), send_request(request, client_stop.get_token(), result),
          [&is_done](const std::exception_ptr&) { is_done = true; });
    while (!is_done) {
      context_.run_one_for(std::chrono::milliseconds(20));
      if (stop.stop_requested()) client_stop.request_stop();
    }
    return std::visit([this](const auto& outcome) { return to_export_result(outcome); }, result);
  }

 private:
  Task<> send_request(const http::Request& request, std::stop_token stop, http::Result& result) {
    result = co_await client_.send(request, std::move(stop));
  }

  ExportResult to_export_result(const http::Response& response) const {
    const int status = response.status;
    if (status / 100 == 2) return {};
    ExportResult result{std::format("{} answered {}", collector_.url->origin, status)};
    if (status == 429 || status == 502 || status == 503 || status == 504)
      result.retry_after = parse_duration(std::string(response.header("Retry-After")) + 's').value_or(Duration());
    return result;
  }

  ExportResult to_export_result(const http::Failure& failure) const {
    using Kind = http::Failure::Kind;
    if (failure.kind == Kind::stopped) return {collector_.url->origin + " did not respond before the shutdown timeout"};
    if (failure.kind == Kind::invalid || failure.kind == Kind::certificate) return {failure.message};
    return {failure.message, Duration()};
  }

  CollectorConfig collector_;
  std::vector<Attribute> resource_;
  boost::asio::io_context context_{1};
  http::Client client_{context_.get_executor()};
};

}  // namespace

SpanExporter make_otlp_exporter(CollectorConfig collector) {
  return [client = std::make_shared<CollectorClient>(std::move(collector))](
             const std::string& spans, const std::stop_token& stop) { return client->export_spans(spans, stop); };
}

SpanExporter make_console_exporter() {
  return [](const std::string& spans, const std::stop_token& /*stop*/) {
    write_to_stderr(spans);
    return ExportResult();
  };
}

void write_to_stderr(std::string_view lines) { std::fputs(escape_control_characters(lines).c_str(), stderr); }

}  // namespace stepwell::telemetry
