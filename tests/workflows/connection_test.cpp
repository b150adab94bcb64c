// The connection settings of tools, servers and providers.
#include "compiler_fixture.hpp"
#include "support/matchers.hpp"

using namespace stepwell;
using namespace stepwell::test;

namespace {

std::string make_tool_workflow(const std::string& keys) { return "tools: {t: {" + keys + "}}\nresult: 1"; }

/// The result's pointers into the plan are invalid.
workflows::Tool load_tool(const std::string& keys) {
  return load_workflow(make_tool_workflow(keys))->tools.begin()->second;
}

}  // namespace

TEST_CASE("a loop records whether its concurrency is explicit") {
  const auto plan =
      load_workflow("steps: {a: {for_each: '[1]', result: 1}, b: {for_each: '[1]', concurrency: 8, result: 1}}");
  CHECK(!plan->root().block.steps[0].for_each->is_concurrency_explicit);
  CHECK(plan->root().block.steps[1].for_each->is_concurrency_explicit);
}

TEST_CASE("an encoding is one that iconv supports") {
  CHECK(load_tool("command: [cat]").encoding.empty());
  CHECK(load_tool("command: [cat], encoding: windows-1252").encoding == "windows-1252");
  CHECK(load_tool("http: {url: 'http://localhost/'}, encoding: ISO-8859-15").encoding == "ISO-8859-15");
  for (const std::string name : {"klingon", "''", "UTF-8//IGNORE"}) {
    CHECK_THAT(get_load_errors(make_tool_workflow("command: [cat], encoding: " + name)), Has("unknown encoding"));
  }
}

TEST_CASE("a sandbox has readable paths and limits") {
  const auto command = std::get<workflows::Command>(
      load_tool("command: [cat], sandbox: {readable: [a, b], memory: 1.5GiB, processes: 4, tmp: 10MB}").body);
  CHECK(command.sandbox);
  REQUIRE(command.readable.size() == 2);
  CHECK(command.readable[1].evaluate(workflows::Scope()) == Json("b"));
  CHECK(command.memory_bytes == 1'610'612'736);
  CHECK(command.max_processes == 4);
  CHECK(command.tmp_bytes == 10'000'000);
  const auto defaults = std::get<workflows::Command>(load_tool("command: [cat], sandbox: true").body);
  CHECK((!defaults.memory_bytes && !defaults.max_processes && !defaults.tmp_bytes));
  for (const std::string size : {"0", "-1MB", "1.5", "2G", "nan", "[1]"}) {
    CHECK_THAT(get_load_errors(make_tool_workflow("command: [cat], sandbox: {memory: " + size + "}")),
               Has("expected a size"));
  }
  CHECK_THAT(get_load_errors(make_tool_workflow("command: [cat], sandbox: {readable: ['${{ args.path }}']}")),
             Has("'args' has no value here"));
}

TEST_CASE("an HTTP tool records the arguments that its URL names") {
  const auto load_http = [](const std::string& path) {
    return std::get<workflows::Http>(load_tool("http: {url: \"http://localhost/" + path + "\"}").body);
  };
  const workflows::Http named =
      load_http("${{ args.id }}?q=${{ args['a-b'].c }}${{ args.tags.map(args, args.x).join() }}");
  CHECK(named.url_arguments == std::set<std::string>{"a-b", "id", "tags"});
  CHECK(!named.url_reads_all_arguments);
  CHECK(load_http("${{ args[args.name] }}").url_reads_all_arguments);
}

TEST_CASE("a connection is the unevaluated transport keys of a tool, server or provider") {
  const workflows::Connection connection =
      load_tool("command: [pay, 01], env: {B: '${{ secrets.KEY }}', A: '${{ env.HOST }}${{ env.HOST }}'}").connection;
  CHECK(connection.source ==
        R"({"command":["pay","01"],"env":{"A":"${{ env.HOST }}${{ env.HOST }}","B":"${{ secrets.KEY }}"}})");
  CHECK(connection.env_names == std::vector<std::string>{"HOST"});
  CHECK(connection.secret_names == std::vector<std::string>{"KEY"});
  CHECK(load_tool("http: {url: 'http://localhost/', x-note: 1}, description: a, timeout: 1s").connection.source ==
        R"({"http":{"url":"http://localhost/"}})");

  const auto plan = load_workflow(R"(
providers: {openai: {base_url: "${{ env.URL }}"}}
mcp: {files: {url: "http://localhost/mcp", headers: {Authorization: "${{ secrets.TOKEN }}"}}}
steps: {a: {tool: files.stat, with: {path: a}}})");
  CHECK(plan->root().providers.at("openai").connection.env_names == std::vector<std::string>{"URL"});
  CHECK(plan->tools.begin()->second.connection.secret_names == std::vector<std::string>{"TOKEN"});
}
