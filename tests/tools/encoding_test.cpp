// How the bytes that each kind of tool returns become text.
#include <format>

#include "project.hpp"
#include "support/compress.hpp"

namespace stepwell::test {
namespace {

/// Calls `tool`, which `definitions` declares. Returns the run's state, and then its journal if it did not succeed.
std::string run_single_tool(Project& project, const std::string& definitions, const std::string& tool = "fetch") {
  const RunState run = project.run(definitions + "\nsteps: {call: {tool: " + tool + "}}\nresult: ${{ steps.call }}");
  std::string report = format_state(run);
  if (run.status == Status::succeeded) return report;
  for (const Event& event : project.engine->events(run.id)) report += "\n" + event.to_json().dump();
  return report;
}

std::string run_http_tool(const std::string& keys, const std::string& body, const Responder::Headers& headers,
                          int status = 200) {
  const HttpTestServer server(
      [&](const ReceivedRequest&, Responder& responder) { responder.reply(status, body, headers); });
  Project project;
  return run_single_tool(project, std::format("tools: {{fetch: {{http: {{url: '{}'}}, {}}}}}", server.url("/"), keys));
}

std::string run_command_tool(const std::string& keys, const std::string& bytes,
                             const std::string& script = "cat data") {
  Project project;
  project.directory.write("data", bytes);
  return run_single_tool(project, std::format("tools: {{fetch: {{command: [sh, -c, '{}'], {}}}}}", script, keys));
}

const Responder::Headers latin9_headers{{"Content-Type", "text/plain; charset=ISO-8859-15"}};

TEST_CASE("an HTTP response is decoded as it declares") {
  CHECK(run_http_tool("", "M\xFCller \xA4", latin9_headers) == "succeeded: Müller €");
  CHECK(run_http_tool("output: {name: string}", "{\"name\": \"M\xFCller\"}", latin9_headers) ==
        R"(succeeded: {"name":"Müller"})");
  CHECK(run_http_tool("output: string", "\xEF\xBB\xBF\"Müller\"", {}) == "succeeded: Müller");
  CHECK(run_http_tool("", compress_text("Müller"), {{"Content-Encoding", "gzip"}}) == "succeeded: Müller");
  CHECK(run_http_tool("encoding: windows-1252", "M\xFCller \x80", {}) == "succeeded: Müller €");
  CHECK_THAT(run_http_tool("", "no M\xFCller", latin9_headers, 404), Has("HTTP 404: no Müller"));
}

TEST_CASE("a response's charset is a WHATWG label") {
  CHECK(run_http_tool("", "\x80", {{"Content-Type", "text/plain; charset=iso-8859-1"}}) == "succeeded: €");
  CHECK(run_http_tool("output: string", R"("a\n~")", {{"Content-Type", "application/json; charset=Shift_JIS"}}) ==
        "succeeded: a\n~");
  CHECK(run_command_tool("encoding: Shift_JIS, output: string", R"("a\n~")") == "succeeded: a\n~");
}

TEST_CASE("a tool's encoding overrides the charset of a response") {
  CHECK(run_http_tool("encoding: UTF-8", "Müller", latin9_headers) == "succeeded: Müller");
  CHECK_THAT(run_http_tool("encoding: UTF-8", "no Müller", latin9_headers, 404), Has("HTTP 404: no Müller"));
}

TEST_CASE("an HTTP response that cannot be decoded is not a result") {
  CHECK_THAT(run_http_tool("", "M\xFCller", {}), Has("waiting: in_doubt") && Has("byte offset 1") && Has("`encoding`"));
  CHECK_THAT(run_http_tool("", "abc", {{"Content-Encoding", "br"}}), Has("waiting: in_doubt") && Has("'br'"));
  const Responder::Headers unsupported{{"Content-Type", "text/plain; charset=unknown-9"}};
  CHECK_THAT(run_http_tool("", "abc", unsupported), Has("waiting: in_doubt") && Has("'unknown-9'"));
  CHECK(run_http_tool("encoding: UTF-8", "Müller", unsupported) == "succeeded: Müller");
}

TEST_CASE("a command's output is decoded by its encoding key") {
  CHECK(run_command_tool("encoding: windows-1252", "M\xFCller \x80\r\n") == "succeeded: Müller €");
  CHECK(run_command_tool("", "\xEF\xBB\xBFMüller") == "succeeded: Müller");
  CHECK(run_command_tool("encoding: UTF-16LE", std::string("\xFC\0\n\0", 4)) == "succeeded: ü");
  CHECK_THAT(run_command_tool("", "M\xFCller"), Has("waiting: in_doubt") && Has("byte offset 1") && Has("`encoding`"));
  const std::string reject_script = GENERATE("cat data; exit 65", "cat data >&2; exit 65");
  CHECK_THAT(run_command_tool("encoding: windows-1252", "M\xFCller", reject_script), Has("Müller"));
  CHECK_THAT(run_command_tool("", "M\xFCller", reject_script), Has(R"(M\xFCller)") && !Has("\uFFFD"));
}

struct Customer {
  std::vector<std::string> names;
};
BOOST_DESCRIBE_STRUCT(Customer, (), (names))

TEST_CASE("a C++ tool must return UTF-8") {
  Project project;
  project.tools.add({.name = "text"}, [] { return std::string("M\xFCller"); });
  project.tools.add({.name = "nested"}, [] { return Customer{{"Meier", "M\xFCller"}}; });
  CHECK_THAT(run_single_tool(project, "", GENERATE("text", "nested")),
             Has("waiting: in_doubt") && Has("byte offset 1") && Has("return UTF-8"));
}

/// Calls a tool of an MCP server over HTTP, whose result is `text`. Every response is compressed.
std::string run_mcp_http_tool(const std::string& text, const std::string& content_type) {
  const HttpTestServer server([&](const ReceivedRequest& request, Responder& responder) {
    const Json message = Json::parse(request.body);
    std::string body = std::format(R"({{"jsonrpc": "2.0", "id": {}, "result": {{"supportedVersions": ["2026-07-28"], )"
                                   R"("tools": [{{"name": "fetch", "inputSchema": {{"type": "object"}}}}], )"
                                   R"("content": [{{"type": "text", "text": "{}"}}]}}}})",
                                   message["id"].dump(), message["method"] == "tools/call" ? text : "");
    if (content_type == "text/event-stream") body = "data: " + body + "\n\n";
    responder.reply(200, compress_text(body), {{"Content-Type", content_type}, {"Content-Encoding", "gzip"}});
  });
  Project project;
  return run_single_tool(project, std::format("mcp: {{server: {{url: '{}'}}}}", server.url("/")), "server.fetch");
}

TEST_CASE("an MCP response over HTTP is decoded as it declares") {
  CHECK(run_mcp_http_tool("M\xFCller", "application/json; charset=ISO-8859-15") == "succeeded: Müller");
  const std::string content_type = GENERATE("application/json", "text/event-stream");
  CHECK(run_mcp_http_tool("Müller", content_type) == "succeeded: Müller");
  CHECK_THAT(run_mcp_http_tool("M\xFCller", content_type), Has("waiting: in_doubt") && Has("UTF-8 at byte offset"));
}

TEST_CASE("an MCP response on stdio that is not UTF-8 is not a result") {
  if (find_python().empty()) return;
  Project project;
  project.substitutions = {{"PYTHON", find_python()}, {"SERVER", test_source_directory + "faulty_mcp_server.py"}};
  const RunState run = project.run(R"(
mcp:
  server: {command: [sh, -c, '"$PYTHON" "$SERVER" stateless | LC_ALL=C sed -u "s/Mueller/M\o374ller/"']}
steps:
  call: {tool: server.say, with: {text: Mueller}}
)");
  CHECK(format_state(run) == "waiting: in_doubt");
  CHECK(std::ranges::any_of(project.engine->events(run.id), [](const Event& event) {
    return event.to_json().dump().contains("invalid UTF-8 at byte offset");
  }));
}

}  // namespace
}  // namespace stepwell::test
