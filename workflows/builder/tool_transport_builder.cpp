#include "builder/tool_transport_builder.hpp"

#include <algorithm>
#include <cstdint>
#include <format>

#include <boost/algorithm/string/case_conv.hpp>

#include <stepwell/base/encoding.hpp>
#include <stepwell/base/text.hpp>

#include "builder/connection.hpp"
#include "builder/plan_type_checker.hpp"
#include "expression/lexer.hpp"

namespace stepwell::workflows {
namespace {

/// Whether the value of `node` depends only on the file and the environment.
bool is_trusted(const Node& node) {
  return !any_of_nodes(node, [](const Node& each) { return each.op == Op::name; });
}

/// Whether the URL prefix `start` extends past the host.
bool has_path(std::string_view start) {
  const std::size_t scheme = start.find("://");
  const std::size_t slash = start.find_first_of("/?#", scheme == std::string_view::npos ? 0 : scheme + 3);
  return slash != std::string_view::npos && slash > 0 && start[slash - 1] != ':' && start[slash - 1] != '/';
}

/// Records in `http` which members of `args` the URL expression `node` reads.
void collect_url_arguments(const Node& node, Http& http) {
  const auto is_args = [](const Node& each) { return each.op == Op::name && each.name == "args"; };
  if (is_args(node)) {
    http.url_reads_all_arguments = true;
  } else if (node.op == Op::member && is_args(node.operands[0])) {
    http.url_arguments.insert(node.name);
  } else if (node.op >= Op::map && node.name == "args") {
    collect_url_arguments(node.operands[0], http);  // The loop variable shadows `args` in the second operand.
  } else {
    for (const Node& operand : node.operands) collect_url_arguments(operand, http);
  }
}

}  // namespace

std::string ToolTransportBuilder::read_encoding(const MappingReader& keys) {
  const auto name = keys.read_text("encoding");
  if (name && !context_.sources.is_stored && !is_supported_encoding(*name)) {
    diagnostics_.report_error(keys["encoding"]->range, "unknown encoding " + quote(*name),
                              "write a name that `iconv --list` prints, such as windows-1252, ISO-8859-15 or UTF-16LE");
  }
  return name.value_or("");
}

Command ToolTransportBuilder::read_command(const MappingReader& keys) {
  Command command;
  const Element& arguments = *keys["command"];
  if (arguments.items.empty()) {
    diagnostics_.report_error(arguments.range,
                              "'command' is a list of the program and its arguments; no shell reads it",
                              "write `[./tool.sh, --flag]`, or `[sh, -c, \"…\"]` for a shell");
  }
  for (const Element* argument : arguments.items) {
    const bool is_fixed = argument->is_scalar() && !argument->text.contains("${{");
    command.arguments.push_back(is_fixed ? values_.make_expression(make_constant(argument->text, argument->range))
                                         : values_.compile_value(argument));
  }
  for (const Entry& entry : keys.read_entries("env")) {
    if (!is_identifier(entry.get_name()))
      diagnostics_.report_error(entry.key->range, quote(entry.get_name()) + " cannot be the name of a variable");
    command.env[entry.get_name()] = values_.compile_value(entry.value, Kind::string);
  }
  command.cwd = values_.compile_text(keys["cwd"]);
  for (const Element* code : keys.read_items("refusal_exits")) {
    if (const auto exit_code = read_scalar_integer(*code, 1, 255, diagnostics_))
      command.refusal_exits.push_back(static_cast<int>(*exit_code));
  }
  const Element* sandbox = keys["sandbox"];
  if (sandbox != nullptr && sandbox->is_map()) {
    command.sandbox = true;
    const MappingReader options = keys.read_nested("sandbox");
    for (const Element* path : options.read_items("writable")) command.writable.push_back(values_.compile_text(path));
    for (const Element* path : options.read_items("readable")) command.readable.push_back(values_.compile_text(path));
    command.memory_bytes = options.read_byte_size("memory");
    command.max_processes = options.read_integer("processes");
    command.tmp_bytes = options.read_byte_size("tmp");
  } else {
    command.sandbox = keys.read_boolean("sandbox").value_or(false);
  }
  return command;
}

std::vector<UrlPart> ToolTransportBuilder::read_url(const Element& url) {
  Node node = values_.parse_text(url);
  std::vector<Node> parts = node.op == Op::text ? std::move(node.operands) : std::vector{node};
  if (const Json& first = parts.front().value;
      first.is_string() && (parts.size() == 1 || first.as_string().size() > 7)) {
    const std::string start = boost::to_lower_copy(first.text());
    if (!start.starts_with("http://") && !start.starts_with("https://")) {
      diagnostics_.report_error(url.range, "a URL starts with http:// or https://");
    }
  }
  std::vector<UrlPart> url_parts;
  std::string start;
  bool is_in_path = false;
  for (Node& part : parts) {
    const bool trusted = is_trusted(part);
    if (!trusted && !std::exchange(is_in_path, true) && !has_path(start)) {
      diagnostics_.report_error(part.range, "only the file and the environment may choose a URL's host",
                                "write the host, or take it from `env`, and put a `/` before this value");
    }
    start += part.is_constant ? part.value.text() : "x";
    url_parts.push_back({values_.make_expression(std::move(part)), !trusted});
  }
  return url_parts;
}

Http ToolTransportBuilder::read_http(const MappingReader& keys, Effect effect) {
  Http http{.method = boost::to_upper_copy(keys.read_text("method").value_or(effect == Effect::none ? "GET" : "POST")),
            .headers = values_.compile_headers(keys),
            .body = values_.compile_value(keys["body"])};
  const auto methods = split_choices("GET|HEAD|POST|PUT|PATCH|DELETE|OPTIONS");
  if (!std::ranges::contains(methods, http.method)) {
    diagnostics_.report_error(keys["method"]->range, "unknown method " + quote(http.method),
                              suggest_choice(http.method, methods));
  }
  if (const Element* url = keys.require_key("url")) http.url = read_url(*url);
  for (const UrlPart& part : http.url) collect_url_arguments(*part.text.get_root(), http);
  return http;
}

void ToolTransportBuilder::build_server(const Entry& entry) {
  const std::size_t error_count = diagnostics_.get_error_count();
  check_name(*entry.key, diagnostics_);
  MappingReader keys(entry.value, entry.key->range, "server", diagnostics_);
  McpServer& server = context_.plan->servers.emplace_back(
      McpServer{entry.get_name(), symbols_.id_prefix + entry.get_name(), symbols_.file.directory});
  if (keys["command"] != nullptr) {
    keys.restrict_to("command server", "'command'");
    server.command = read_command(keys);
  } else if (keys.require_key("url", "a server has a `command` or a `url`") != nullptr) {
    keys.restrict_to("url server", "'url'");
    server.url = values_.compile_text(keys["url"]);
    server.headers = values_.compile_headers(keys);
  }
  server.trust_hints = keys.read_boolean("trust_hints").value_or(false);
  server.connection = describe_connection(keys, server);
  check_server_types(context_, server);
  symbols_.servers[entry.get_name()] = {diagnostics_.get_error_count() == error_count ? &server : nullptr,
                                        entry.key->range};
}

const std::map<std::string, Signature>* ToolTransportBuilder::list_server_tools(FileSymbols::ServerEntry& entry) {
  if (entry.server == nullptr) return nullptr;
  if (entry.tools) return &*entry.tools;
  try {
    if (!context_.sources.list_tools) throw Error("invalid_workflow", "MCP servers cannot be reached from here");
    entry.tools.emplace();
    for (const Signature& tool : context_.sources.list_tools(*entry.server)) entry.tools->emplace(tool.name, tool);
    return &*entry.tools;
  } catch (const Error& error) {
    diagnostics_.report_error(entry.range,
                              std::format("cannot list the tools of {}: {}", quote(entry.server->name), error.what()));
    entry.server = nullptr;
    return nullptr;
  }
}

}  // namespace stepwell::workflows
