#include "builder/workflow_format.hpp"

#include <algorithm>
#include <map>
#include <string>
#include <vector>

#include <stepwell/workflows/compile.hpp>

#include "source/diagnostics.hpp"

namespace stepwell::workflows {
namespace {

using Table = std::vector<Key>;

Table operator+(Table first, const Table& second) {
  for (const Key& key : second) {
    if (!std::ranges::contains(first, key.name, &Key::name)) first.push_back(key);
  }
  return first;
}

constexpr Key description{"description", "text", "What it is for. A model reads that of a tool or an agent."};
constexpr Key with{"with", "value", "The arguments."};
constexpr Key output{"output", "type", "The type of what it yields."};
constexpr Key limits{"limits", "limits", "Bounds on turns, tool calls, tokens and cost."};
constexpr Key model{"model", "[]text", "provider:model, a list to fall back along, or an expression."};
constexpr Key headers{"headers", "{}text", "HTTP headers. They may read env and secrets."};
constexpr Key checks{"checks", "[]check", "Rules or tools that may refuse the value."};
constexpr Key cache{"cache", "duration", "How long a result is reused for the same arguments and context."};
constexpr Key tool{"tool", "text", "The tool to call."};
constexpr Key steps{"steps", "{}step", "The steps, by name. References between them give the order."};
constexpr Key result{"result", "value", "What it yields; by default, every step's output."};

void add_step_tables(std::map<std::string_view, Table>& tables) {
  const Table agent = tables["agent"] = {
      description,
      {"instructions", "text", "What the model is told before the conversation."},
      {"prompt", "text", "The first message; by default, args as JSON."},
      {"input", "type", "The type of args."},
      output,
      {"output_mode", "tool|native|prompted", "How the model is asked for a typed answer."},
      model,
      {"settings", "settings", "Settings of each request."},
      {"tools", "[]text", "The tools that the model may call: a name, an agent, SERVER.TOOL or SERVER.*."},
      {"require", "[]text", "Tools that must have succeeded before an answer is taken."},
      checks,
      {"retries", "retries", "How many invalid turns in a row are allowed."},
      limits,
      {"on_limit", "fail|answer", "Whether the last turn may only answer."},
      {"history", "history", "Bounds what is sent to the model."},
      cache,
      {"session", "boolean", "Continues the conversation that the run's session names."}};
  const Table any = {description,
                     {"needs", "[]text", "Steps that must settle first. Write NAME? for one that may not have run."},
                     {"on_error", "fail|continue|rollback", "What a failure of the step does to the run."},
                     {"timeout", "duration", "The wall-clock timeout of the step."},
                     {"if", "condition", "The step is skipped unless this holds."},
                     {"for_each", "value", "A list. The step runs for each item and yields a list."},
                     {"as", "text", "The name of the item; by default, item."},
                     {"concurrency", "count", "How many items run at once; by default, 8."},
                     {"on_item_error", "fail|continue", "Whether the other items still run after one fails."},
                     {"repeat", "repeat", "Runs the step in rounds."}};
  const Table kinds[] = {
      tables["agent step"] = any + agent + Table{with, {"agent", "text", "An entry of agents."}},
      tables["tool step"] = any + Table{tool, with},
      tables["block"] = any + Table{steps, result},
      tables["workflow step"] = any + Table{{"workflow", "text", "Another workflow file."}, with},
      tables["ask step"] = any + Table{{"ask", "text", "A question for a person or a system."}, output},
      tables["sleep step"] = any + Table{{"sleep", "text", "How long to wait, such as 2h."}}};
  for (const Table& kind : kinds) tables["step"] = tables["step"] + kind;
  tables["repeat"] = {{"until", "condition", "Ends the rounds. It sees output, previous and round."},
                      {"max", "count", "The most rounds."},
                      {"on_max", "fail|keep", "Whether the last output is kept if until never held."}};
  tables["check"] = {{"if", "condition", "The check applies only if this holds."},
                     {"that", "condition", "What must hold."},
                     {"else", "text", "What the model is told when the check fails."},
                     tool,
                     with,
                     {"replace", "boolean", "The tool's result becomes the value."}};
  tables["settings"] = {{"temperature", "amount", "How freely the model samples."},
                        {"max_tokens", "count", "The longest reply."},
                        {"tool_choice", "text", "auto, none, required, or the name of a tool."},
                        {"reasoning", "text", "none, minimal, low, medium, high, xhigh, max, or a number of tokens."},
                        {"extra", "{}value", "Members added to the request as they stand."}};
  tables["retries"] = {{"output", "count", "For answers; by default, 2."},
                       {"tools", "count", "For tool arguments; by default, 2."}};
  tables["history"] = {{"turns", "count", "The most turns that are sent."},
                       {"tokens", "count", "The most tokens that are sent."},
                       {"summarize", "boolean", "Sends a summary of what is left out."}};
}

void add_tool_tables(std::map<std::string_view, Table>& tables) {
  const Table call_policy = {
      {"timeout", "duration", "The timeout of one attempt."},
      {"attempts", "count", "The most attempts; by default, 3. A 429 spends none."},
      {"retry_for", "duration", "How long a call waits out rate limits and outages; by default, 15m."},
      {"concurrency", "count", "The concurrency limit."},
      {"rate", "text", "The rate limit, such as 10/s."}};
  const Table process = {{"command", "arguments", "The program and its arguments. No shell reads them."},
                         {"env", "{}value", "Environment variables of the process."},
                         {"cwd", "text", "Its working directory; by default, the file's."},
                         {"sandbox", "sandbox", "Runs it with no network and a read-only file system."}};
  const Table policy = tables["tool policy"] =
      call_policy + Table{description,
                          {"effect", "none|idempotent|once", "Its side effect; by default, once."},
                          {"key", "value", "A business key that holds across turns and runs."},
                          {"key_ttl", "duration", "How long its target honours a key; by default, 24h."},
                          {"approve", "approve", "When a person must approve the call."},
                          {"roles", "[]text", "It is offered and run only if context.roles has one of these."},
                          checks,
                          cache,
                          {"reconcile", "use", "A tool that finds out whether a call in doubt happened."},
                          {"undo", "use", "The call that a rollback makes."},
                          {"poll", "boolean", "Repeated calls are not a loop."}};
  const Table signature = {
      {"input", "type", "The type of its arguments."},
      output,
      {"encoding", "text", "The character encoding of its output, such as windows-1252; by default, UTF-8."}};
  tables["command tool"] =
      policy + signature + process + Table{{"refusal_exits", "[]count", "Exit codes that mean nothing happened."}};
  tables["http tool"] = policy + signature + Table{{"http", "http", "The request that it makes."}};
  tables["tool"] = tables["command tool"] + tables["http tool"];
  tables["http"] = {{"method", "text", "By default POST, or GET for a tool with no effect."},
                    {"url", "text", "Values in it are escaped, and cannot choose the host."},
                    headers,
                    {"body", "value", "By default args, unless the method is GET, HEAD or DELETE."}};
  tables["sandbox"] = {
      {"writable", "[]text", "Directories that it may write to."},
      {"readable", "[]text", "Paths that it may read, besides system directories and its working directory."},
      {"memory", "size", "The memory limit, such as 2GiB."},
      {"processes", "count", "The limit on the number of processes."},
      {"tmp", "size", "The size limit of /tmp, such as 256MiB."}};
  tables["approve"] = {{"if", "condition", "When approval is needed; by default, always."},
                       {"expires", "duration", "How long the approval is waited for."}};
  tables["use"] = {tool, with};

  const Table trust = {{"trust_hints", "boolean", "Trusts the effect hints of the server's tools."}};
  tables["command server"] = process + trust;
  tables["url server"] = trust + Table{{"url", "text", "Its Streamable HTTP endpoint."}, headers};
  tables["server"] = tables["command server"] + tables["url server"];
  tables["provider"] = call_policy + Table{{"api", "openai-chat|openai-responses|anthropic|gemini", "The API dialect."},
                                           {"base_url", "text", "The base URL of the API."},
                                           {"key_env", "text", "The environment variable that holds its key."},
                                           {"stream", "boolean", "Whether replies are streamed."},
                                           headers,
                                           {"models", "[]text", "The only models that may be used."},
                                           {"prices", "{}price", "The price of a million tokens, by model."}};
  tables["price"] = {{"input", "amount", "Of input."},
                     {"output", "amount", "Of output."},
                     {"cached_input", "amount", "Of input read from the cache."},
                     {"cache_write", "amount", "Of input written to the cache."}};
}

const std::map<std::string_view, Table>& get_tables() {
  static const auto tables = [] {
    std::map<std::string_view, Table> tables_by_name;
    tables_by_name["workflow"] = {
        {"$schema", "text", "Tells an editor where this schema is."},
        {"name", "text", "By default, the file's name without its extension."},
        description,
        {"version", "text", "Recorded with every run."},
        {"priority", "duration", "A head start in the queue, over the other runs of the same tenant."},
        model,
        {"types", "{}type", "Types, by name."},
        {"input", "type", "The type of the run's input."},
        {"context", "type", "The type of the run's context."},
        limits,
        {"providers", "{}provider", "Model providers, or settings for built-in ones."},
        {"mcp", "{}server", "MCP servers."},
        {"tools", "{}tool", "Command and HTTP tools, and policy for any tool."},
        {"agents", "{}agent", "Agents that steps and other agents can use."},
        steps,
        result};
    tables_by_name["limits"] = {{"turns", "count", "Model replies; by default, 15 a step."},
                                {"tool_calls", "count", "Calls of tools."},
                                {"tokens", "count", "Input and output tokens."},
                                {"cost", "amount", "In the currency of the providers' prices."}};
    add_step_tables(tables_by_name);
    add_tool_tables(tables_by_name);
    return tables_by_name;
  }();
  return tables;
}

/// The value types that are not key tables, and the short forms of those that are.
constexpr std::string_view other_definitions = R"({
  "value": {},
  "text": {"type": ["string", "number", "boolean"]},
  "boolean": {"type": "boolean"},
  "count": {"type": "integer", "minimum": 0},
  "amount": {"type": "number", "minimum": 0},
  "duration": {"type": "string", "pattern": "^ *([0-9.]+ *(ms|s|m|h|d) *)+$"},
  "size": {"type": ["integer", "string"], "minimum": 1, "pattern": "^[0-9]+(\\.[0-9]+)? *([KMG]i?B)?$"},
  "condition": {"type": ["string", "boolean"]},
  "arguments": {"type": "array", "minItems": 1, "items": {"type": ["string", "number", "boolean", "null"]}},
  "type": {"anyOf": [{"enum": ["string", "integer", "number", "boolean", "any"]}, {"type": ["string", "object"]}]},
  "retries": {"type": "integer", "minimum": 0},
  "sandbox": {"type": "boolean"},
  "approve": {"type": ["string", "boolean"]},
  "tool": {"type": "null"}
})";

class FormatSchemaWriter {
 public:
  Json write_schema() {
    const Json workflow = make_table_schema(get_key_table("workflow"));
    Json::Members root{{"$schema", "https://json-schema.org/draft/2020-12/schema"}, {"title", "Stepwell workflow"}};
    root.insert(root.end(), workflow.members().begin(), workflow.members().end());
    root.push_back({"$defs", definitions_});
    return Json::object(std::move(root));
  }

 private:
  static Json make_any_of(const Json& first, const Json& second) {
    return Json::object({{"anyOf", Json::array({first, second})}});
  }

  Json make_table_schema(KeyTable table) {
    Json::Members properties;
    for (const Key& key : table) {
      properties.push_back(
          {std::string(key.name), make_value_schema(key.value_type).with("description", key.description)});
    }
    return Json::object({{"type", "object"},
                         {"properties", Json::object(std::move(properties))},
                         {"patternProperties", extensions_},
                         {"additionalProperties", false}});
  }

  Json make_value_schema(std::string_view value_type) {
    if (value_type.starts_with("[]")) {
      const Json item = make_value_schema(value_type.substr(2));
      return make_any_of(Json::object({{"type", Json::array({"array", "null"})}, {"items", item}}), item);
    }
    if (value_type.starts_with("{}")) {
      return Json::object({{"type", Json::array({"object", "null"})},
                           {"patternProperties", extensions_},
                           {"additionalProperties", make_value_schema(value_type.substr(2))}});
    }
    if (const auto choices = split_choices(value_type); choices.size() > 1) {
      return Json::object({{"enum", Json::array({choices.begin(), choices.end()})}});
    }
    if (definitions_.find(value_type) == nullptr) add_definition(value_type);
    return Json::object({{"$ref", "#/$defs/" + std::string(value_type)}});
  }

  void add_definition(std::string_view name) {
    const Json& other = others_[name];
    definitions_ = definitions_.with(name, other);
    if (!get_tables().contains(name)) return;
    const Json map = make_table_schema(get_key_table(name));
    definitions_ = definitions_.with(name, other.is_null() ? map : make_any_of(map, other));
  }

  const Json others_ = Json::parse(other_definitions);
  const Json extensions_ = Json::object({{"^x-", true}});
  Json definitions_;
};

}  // namespace

KeyTable get_key_table(std::string_view table) { return get_tables().at(table); }

Json get_format_schema() { return FormatSchemaWriter().write_schema(); }

}  // namespace stepwell::workflows
