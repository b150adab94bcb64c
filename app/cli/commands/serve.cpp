#include <algorithm>
#include <charconv>
#include <cstdlib>
#include <format>

#include <stepwell/base/digest.hpp>
#include <stepwell/base/file.hpp>

#include "cli/argument_parsing.hpp"
#include "cli/command.hpp"
#include "cli/run_summary.hpp"
#include "cli/signal_handler.hpp"
#include "cli/terminal.hpp"
#include "common/event_listener.hpp"
#include "http/api.hpp"
#include "http/server/server.hpp"
#include "http/tenant_isolation.hpp"
#include "telemetry/metrics/metrics_registry.hpp"
#include "telemetry/metrics/prometheus_format.hpp"

namespace stepwell::app {
namespace {

std::uint16_t parse_port(const std::string& text) {
  std::uint16_t port = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), port);
  if (error != std::errc() || end != text.data() + text.size())
    throw Error("invalid_usage", "--port is a number up to 65535, or 0 for any free one");
  return port;
}

/// The writes are concurrent, so that they share their syncs.
Task<> store_tenant_limits(Engine& engine, const service::TokenRegistry& tokens) {
  std::size_t pending_count = tokens.get_tenant_limits().size();
  AsyncConditionVariable write_ended;
  std::exception_ptr first_exception;
  for (const auto& [tenant, limits] : tokens.get_tenant_limits()) {
    spawn(engine.executor(), engine.async_set_tenant_limits(tenant, limits.value_or(TenantLimits())),
          [&](const std::exception_ptr& exception) {
            if (!first_exception) first_exception = exception;
            if (--pending_count == 0) write_ended.notify_all();
          });
  }
  while (pending_count > 0) co_await write_ended.wait();
  if (first_exception) std::rethrow_exception(first_exception);
}

class ServeCommand final : public Command {
 public:
  CommandHelp get_help() const override {
    return {"Operate", "serve", "Serve workflows over HTTP, with the inspector",
            "It also does all that `worker` does. Calls need a bearer token: one of --tokens, else $STEPWELL_TOKEN,\n"
            "else one that it makes and prints. /openapi.json describes the API.\n\n"
            "  stepwell serve support.yaml --port 8000"};
  }

  std::vector<Flag> get_flags() override {
    return {{"FILE", "The workflows that clients may start", &files_},
            {"--host", "The IP address to listen on (default: 127.0.0.1)", &host_, "ADDRESS"},
            {"--port", "The port; 0 for any free one (default: 7420)", &port_, "N"},
            {"--tokens", "A list of {token, user, tenant, roles, limits}", &tokens_file_, "FILE"},
            {"--model", "The model of every agent of the runs that it starts", &model_, "M"},
            {"--concurrency", "Runs at a time; more are queued (default: 64)", &concurrency_, "N"},
            {"--rate", "Requests a second, for each token (default: 1000)", &rate_, "N"},
            {"--max-body", "The largest request body (default: 1048576)", &max_body_, "BYTES"},
            {"--connections", "Connections at a time; more wait (default: 4096)", &connections_, "N"},
            {"--client-timeout", "For a request to arrive, or a response to be read (default: 30s)", &client_timeout_,
             "DURATION"}};
  }

  int execute(CommandContext& context) override {
    server_options_ = {host_, parse_port(port_), static_cast<std::size_t>(max_body_), get_max_connections(),
                       parse_duration_option("--client-timeout", client_timeout_)};
    if (server_options_.io_timeout <= Duration::zero())
      throw Error("invalid_usage", "--client-timeout must be more than zero");
    api_options_ = {context.load_workflows(files_), load_tokens(), model_, rate_,
                    (server_options_.max_connections + 1) / 2};
    if (api_options_.tokens.has_tenants()) {
      for (const auto& [name, workflow] : api_options_.workflows) service::require_tenant_field(workflow);
    }
    context.enable_service_logging();
    api_options_.attach(context.options);
    attach_metrics(context.options);

    Engine& engine = context.get_engine();
    const SignalHandler signal_handler([&engine, stop = stop_]() mutable {
      engine.interrupt();
      post(engine.executor(), [stop]() mutable { stop.request_stop(); });
    });
    engine.sync_wait(serve_api(context));
    return exit_code::succeeded;
  }

 private:
  /// Clients may use at most a quarter of the file descriptors, so that they cannot starve runs.
  std::size_t get_max_connections() const { return std::min<std::size_t>(connections_, get_descriptor_limit() / 4); }

  /// `--tokens` takes precedence, because STEPWELL_TOKEN may hold the client token of one of its tenants.
  service::TokenRegistry load_tokens() {
    if (!tokens_file_.empty()) return service::TokenRegistry::parse(read_file(tokens_file_), tokens_file_);
    const char* environment_token = std::getenv("STEPWELL_TOKEN");
    if (environment_token == nullptr) generated_token_ = generate_random_hex(16);
    return service::TokenRegistry::from_operator_token(environment_token != nullptr ? environment_token
                                                                                    : generated_token_);
  }

  void attach_metrics(EngineOptions& options) {
    const auto metrics = std::make_shared<telemetry::MetricsRegistry>();
    add_event_listener(options,
                       [metrics](const RunInfo& run, const Event& event) { metrics->handle_event(run, event); });
    api_options_.render_metrics = [metrics](const std::optional<std::string>& tenant) {
      return service::Response{.content_type = telemetry::MetricsRegistry::prometheus_content_type,
                               .body = metrics->format_prometheus(tenant)};
    };
    api_options_.format_scheduler_metrics = telemetry::format_scheduler_metrics;
  }

  Task<> serve_api(CommandContext& context) {
    Engine& engine = context.get_engine();
    service::Server server(engine.executor(), server_options_);
    if (!server.is_loopback()) api_options_.tokens.require_min_token_length();
    service::Api api(engine, api_options_);
    co_await store_tenant_limits(engine, api_options_.tokens);

    spawn(engine.executor(), engine.async_work(concurrency_), [this](const std::exception_ptr& exception) {
      exception_ = exception_ ? exception_ : exception;
      is_worker_running_ = false;
      stop_.request_stop();
      worker_ended_.notify_all();
    });
    try {
      // The worker opens the store. The URL is printed only once the store is readable.
      co_await engine.async_list({.limit = 1});
      if (!stop_.stop_requested()) print_url(context, server);
      co_await server.serve(api, stop_.get_token());
    } catch (const std::exception&) {
      exception_ = exception_ ? exception_ : std::current_exception();
    }
    engine.interrupt();
    co_await api.drain_operations();
    while (is_worker_running_) co_await worker_ended_.wait();
    if (exception_) std::rethrow_exception(exception_);
  }

  void print_url(const CommandContext& context, const service::Server& server) const {
    if (!context.logs_json_to_stderr()) {
      print_stderr(std::format("Serving {}. Ctrl-C stops, once the effects in flight have finished.",
                               format_count(std::ssize(api_options_.workflows), "workflow")));
      if (!server.is_loopback())
        print_stderr("This is plain HTTP, open to the network: put a proxy with TLS in front of it.");
    }
    const Json line = Json().with("url", server.get_url());
    if (generated_token_.empty()) return print_stdout(context.json ? line.dump() : server.get_url());
    // A browser never sends a fragment to a server.
    print_stdout(context.json ? line.with("token", generated_token_).dump()
                              : server.get_url() + "/#token=" + generated_token_);
  }

  std::vector<std::string> files_;
  std::string host_ = "127.0.0.1", port_ = "7420", client_timeout_ = "30s", tokens_file_, model_;
  std::int64_t concurrency_ = 64, rate_ = 1000, max_body_ = 1 << 20, connections_ = 4096;

  service::ServerOptions server_options_;
  service::ApiOptions api_options_;
  std::string generated_token_;
  std::stop_source stop_;
  bool is_worker_running_ = true;
  AsyncConditionVariable worker_ended_;
  std::exception_ptr exception_;
};

}  // namespace

void register_serve_command(Commands& commands) { commands.push_back(std::make_unique<ServeCommand>()); }

}  // namespace stepwell::app
