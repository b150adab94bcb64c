#include "calls/prepared_call.hpp"

#include <cerrno>
#include <format>

#include <stepwell/base/text.hpp>
#include <stepwell/tools/command.hpp>
#include <stepwell/tools/request.hpp>

#include "definition/tool_config.hpp"

namespace stepwell::engine {
namespace {

using workflows::Scope;

/// Returns `args` without the members that the URL of `plan` reads, or null if none is left.
Json select_query_arguments(const workflows::Http& plan, Json args) {
  if (plan.url_reads_all_arguments) return {};
  if (!args.is_object()) return args;
  for (const std::string& name : plan.url_arguments) args = args.without(name);
  return args.members().empty() ? Json() : args;
}

Task<tools::AttemptResult> attempt_request(http::Client& client, tools::Request request, Call call) {
  request.idempotency_key = call.idempotency_key();
  request.traceparent = call.traceparent();
  request.is_repeat = call.attempt() > 1;
  co_return co_await tools::send_request(client, request, call.stop_token());
}

Task<tools::AttemptResult> attempt_mcp_call(tools::mcp::Client& client, tools::mcp::ServerConfig server,
                                            tools::mcp::ToolCall request, Call call) {
  request.idempotency_key = call.idempotency_key();
  request.traceparent = call.traceparent();
  co_return co_await client.call(server, request, call.stop_token());
}

Task<tools::AttemptResult> attempt_command(tools::Command command, Call call) {
  command.program.env["STEPWELL_IDEMPOTENCY_KEY"] = call.idempotency_key();
  command.program.env["STEPWELL_RUN_ID"] = call.run_id();
  command.program.env["STEPWELL_PATH"] = call.path();
  command.program.env["STEPWELL_ATTEMPT"] = std::to_string(call.attempt());
  if (!call.traceparent().empty()) command.program.env.try_emplace("TRACEPARENT", call.traceparent());
  co_return co_await tools::run_command(command, call.stop_token());
}

Task<tools::AttemptResult> report_misconfiguration(std::string reason) {
  co_return tools::AttemptResult{.kind = tools::AttemptResult::Kind::misconfigured, .reason = std::move(reason)};
}

struct CallPreparer {
  PreparedCall operator()(const workflows::Function& /*unused*/) const {
    const auto found = services.tools.functions().find(tool.name);
    if (found == services.tools.functions().end()) {
      throw Error("tool_mismatch", "this program does not have the C++ tool " + quote(tool.name));
    }
    std::string target;
    if (tool.key) target = program_invocation_short_name + tool.input.document().dump() + tool.output.document().dump();
    return {[&functions = services.functions, &function = found->second, args = args](Call call) {
              return functions.run_attempt(function, args, std::move(call));
            },
            std::move(target)};
  }

  PreparedCall operator()(const workflows::Command& plan) const {
    tools::Command command{render_program(plan, tool.file->directory, scope),
                           args.dump() + '\n',
                           tool.declares_output,
                           tool.effect != Effect::none,
                           plan.refusal_exits,
                           tool.encoding};
    const tools::Program& program = command.program;
    std::string target;
    if (needs_target()) {
      const std::string& executable = program.arguments.front();
      target = std::format("{} {} {} {} {}", program.arguments, program.env, program.cwd.native(), tool.encoding,
                           executable.contains('/') ? (program.base_directory / executable).native() : "");
    }
    return {[command = std::move(command)](Call call) { return attempt_command(command, std::move(call)); },
            std::move(target)};
  }

  PreparedCall operator()(const workflows::Http& plan) const {
    tools::Request request{.method = plan.method,
                           .headers = render_headers(plan.headers, scope),
                           .json_output = tool.declares_output,
                           .has_effect = tool.effect != Effect::none,
                           .timeout = tool.policy.timeout,
                           .encoding = tool.encoding};
    for (const workflows::UrlPart& part : plan.url) {
      const Json value = part.text.evaluate(scope);
      request.url.push_back({value.is_null() ? "" : value.text(), part.escaped});
    }
    if (plan.body) {
      request.body = plan.body.evaluate(scope);
    } else if (plan.method != "GET" && plan.method != "HEAD" && plan.method != "DELETE") {
      request.body = args;
    } else {
      request.query_arguments = select_query_arguments(plan, args);
    }
    std::string target;
    if (needs_target()) {
      target = std::format("{} {} {}", request.method, request.headers, request.body.value_or(Json()).dump());
      for (const tools::UrlSegment& segment : request.url) Json::quote_to(target, segment.text);
      if (!request.query_arguments.is_null()) target += request.query_arguments.canonical();
      target += tool.encoding;
    }
    return {[&client = services.http, request = std::move(request)](Call call) {
              return attempt_request(client, request, std::move(call));
            },
            std::move(target)};
  }

  PreparedCall operator()(const workflows::McpTool& plan) const {
    tools::mcp::ServerConfig server = make_server_config(*plan.server);
    tools::mcp::ToolCall request{.tool = plan.tool,
                                 .args = args,
                                 .input_schema = tool.input.document(),
                                 .json_output = tool.declares_output,
                                 .has_effect = tool.effect != Effect::none,
                                 .trusts_errors = plan.server->trust_hints};
    std::string target = needs_target() ? server.format_identity() : "";
    return {[&client = services.mcp, server = std::move(server), request = std::move(request)](Call call) {
              return attempt_mcp_call(client, server, request, std::move(call));
            },
            std::move(target)};
  }

  PreparedCall operator()(const workflows::Agent* /*unused*/) const {
    throw std::logic_error("a sub-agent has no prepared call");
  }

  bool needs_target() const { return tool.cache || tool.key; }

  EngineServices& services;
  const workflows::Tool& tool;
  const Scope& scope;
  const Json& args;
};

}  // namespace

PreparedCall prepare_call(const ToolCall& call) {
  return std::visit(CallPreparer{call.run.get_services(), call.tool, call.make_scope(), call.args}, call.tool.body);
}

PreparedCall make_misconfigured_call(std::string reason) {
  return {[reason = std::move(reason)](const Call&) { return report_misconfiguration(reason); }};
}

}  // namespace stepwell::engine
