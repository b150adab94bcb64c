// A client for service.py that costs far less than the server does. It starts runs over HTTP, CONCURRENCY at a time,
// and waits for each to succeed.
//
//   bench_service URL TOKEN WORKFLOW RUNS CONCURRENCY
#include <format>
#include <print>

#include <boost/asio/io_context.hpp>

#include <stepwell/base/async.hpp>
#include <stepwell/base/http.hpp>

namespace {

using namespace stepwell;

Task<> start_runs(http::Client& client, const http::Request& prototype, std::string workflow,
                  std::int64_t& remaining_runs) {
  http::Request request = prototype;
  const std::stop_token stop_token;
  while (remaining_runs > 0) {
    request.body = std::format(R"({{"workflow":"{}","input":{{"n":{}}}}})", workflow, remaining_runs--);
    const http::Result result = co_await client.send(request, stop_token);
    if (const auto* failure = std::get_if<http::Failure>(&result)) throw std::runtime_error(failure->message);
    const std::string& body = std::get<http::Response>(result).body;
    if (!body.contains(R"("status":"succeeded")")) throw std::runtime_error(body);
  }
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 6) throw std::runtime_error("usage: bench_service URL TOKEN WORKFLOW RUNS CONCURRENCY");
  boost::asio::io_context context(1);
  http::Client client(context.get_executor());
  const http::Request request{.method = "POST",
                              .url = http::Url(std::format("{}/v1/runs?wait=60", argv[1])),
                              .headers = {{"Authorization", std::format("Bearer {}", argv[2])}},
                              .timeout = std::chrono::seconds(90)};
  std::int64_t remaining_runs = std::stoll(argv[4]);
  for (int concurrency = std::stoi(argv[5]); concurrency > 0; --concurrency)
    spawn(context.get_executor(), start_runs(client, request, argv[3], remaining_runs));
  context.run();
  return 0;
} catch (const std::exception& error) {
  std::print(stderr, "{}\n", error.what());
  return 1;
}
