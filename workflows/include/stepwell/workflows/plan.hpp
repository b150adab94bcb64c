// A compiled workflow: immutable data that any thread may read. Every pointer points into the same `Plan`.
#pragma once

#include <cstdint>
#include <deque>
#include <filesystem>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <variant>
#include <vector>

#include <stepwell/base/schema.hpp>
#include <stepwell/base/signature.hpp>
#include <stepwell/base/time.hpp>
#include <stepwell/workflows/expression.hpp>

namespace stepwell::workflows {

struct Agent;
struct WorkflowFile;
struct Step;
struct Tool;

struct Limits {
  std::optional<std::int64_t> turns;
  std::optional<std::int64_t> tool_calls;
  std::optional<std::int64_t> tokens;
  std::optional<double> cost;
};

/// `10/s`, `600/m`, `5/10s`.
struct Rate {
  std::int64_t count = 1;
  Duration per{1000};
};

/// The timeout, retry, concurrency and rate limits of a tool or a provider.
struct CallPolicy {
  Duration timeout{0};  ///< of one attempt; by default 60s for a tool and 10m for a provider
  int attempts = 3;
  Duration retry_for = std::chrono::minutes(15);  ///< how long a call waits out rate limits and outages
  bool is_attempts_explicit = false;
  bool is_retry_for_explicit = false;
  std::optional<std::int64_t> concurrency;
  std::optional<Rate> rate;
};

/// An invocation of a tool by `reconcile`, `undo`, a check or a step.
struct ToolInvocation {
  const Tool* tool = nullptr;
  /// If omitted: the value, for a check; the call's `args`, for `reconcile` and `undo`; `{}` for a step.
  Expression with;
};

/// A rule (`that`) or a tool. It can read `args`, and on an answer `output` too.
struct Check {
  Expression condition;  ///< `if`
  Expression that;
  Expression error_message;  ///< `else`: the message for the model. Always set for a rule
  ToolInvocation invocation;
  bool replace = false;
};

struct Command {
  std::vector<Expression> arguments;      ///< each yields a scalar; the first names the program
  std::map<std::string, Expression> env;  ///< may read `args`, `env` and `secrets`
  Expression cwd;                         ///< relative to the file's directory, which is also the default
  std::vector<int> refusal_exits;
  bool sandbox = false;              ///< `sandbox: true`, or `sandbox: {writable: […]}`
  std::vector<Expression> writable;  ///< directories, relative to the file's
  std::vector<Expression> readable;  ///< likewise
  // The sandbox's limits. Each is empty unless the file sets it.
  std::optional<std::int64_t> memory_bytes;
  std::optional<std::int64_t> max_processes;
  std::optional<std::int64_t> tmp_bytes;
};

/// A segment of a URL template.
struct UrlPart {
  Expression text;
  /// False for text from the file or the environment. True for any other value, which never precedes the path.
  bool escaped = false;
};

struct Http {
  std::string method;  ///< by default POST, or GET for a `none` tool
  std::vector<UrlPart> url;
  std::map<std::string, Expression> headers;  ///< they cannot read `args`
  Expression body;                            ///< if omitted: `args`, unless the method is GET, HEAD or DELETE
  std::set<std::string> url_arguments;        ///< the top-level members of `args` that `url` names
  bool url_reads_all_arguments = false;       ///< `url` reads `args` as a whole, or by a computed index
};

/// An entry of `mcp`: a `command` with its `env`, `cwd` and `sandbox`, or a `url` with its `headers`. Its expressions
/// can read `env` and `secrets`.
struct McpServer {
  std::string name;
  std::string id;  ///< unique in the plan, as a tool's
  std::filesystem::path directory;
  std::optional<Command> command;
  Expression url;
  std::map<std::string, Expression> headers;
  bool trust_hints = false;
  std::vector<std::string> secret_names;  ///< that it is given
};

/// A tool of an MCP server. Its `Tool::name` is `SERVER.TOOL`.
struct McpTool {
  const McpServer* server = nullptr;
  std::string tool;
};

/// The C++ function that is registered under the tool's name.
struct Function {};

/// A tool with its policy. Its expressions can read `input`, `context`, `run` and `args`; `undo` can read `output` too.
struct Tool {
  std::string name;
  std::string id;  ///< unique in the plan: the name, after `FILE#` in any file but the first
  std::string description;
  const WorkflowFile* file = nullptr;
  Schema input;
  Schema output;
  bool declares_output = false;  ///< if not, a command, a request or an MCP tool yields text
  Effect effect = Effect::once;
  /// For an entry of `agents`, the effect is `none`, as its own calls carry the effects.
  std::variant<Function, Command, Http, McpTool, const Agent*> body;
  std::vector<std::string> secret_names;  ///< that it is given; an MCP tool has its server's
  std::string encoding;  ///< of a command's output or a response body, as `iconv_open` names it; empty if not set

  CallPolicy policy;
  Expression key;
  Duration key_ttl = std::chrono::hours(24);
  Expression approve;  ///< `approve: COND`, or `approve: {if: COND, expires: 1h}`
  std::optional<Duration> approve_expires;
  std::vector<std::string> roles;
  std::vector<Check> checks;
  std::optional<Duration> cache;
  ToolInvocation reconcile;
  ToolInvocation undo;
  bool poll = false;
};

enum class OutputMode : std::uint8_t { tool, native, prompted };

struct Settings {
  std::optional<double> temperature;
  std::optional<std::int64_t> max_tokens;
  std::string tool_choice;  ///< empty, `auto`, `none`, `required`, or the name of one of the agent's tools
  Json reasoning;           ///< null, an effort (`none`, `minimal`, `low`, `medium`, `high`, `xhigh`, `max`), or tokens
  Json extra;               ///< null or an object
};

/// Limits the conversation history that is sent to the model.
struct History {
  std::optional<std::int64_t> turns;
  std::optional<std::int64_t> tokens;
  bool summarize = false;
};

/// Its expressions can read `args`. One written in a step can also read what the step can read; an entry of `agents`
/// can read only its file's `input`, `context` and `run`.
struct Agent {
  std::string name;  ///< of the entry or the step
  const WorkflowFile* file = nullptr;
  Expression instructions;
  Expression prompt;  ///< if omitted: `args` as JSON
  Schema input;
  std::optional<Schema> output;  ///< none for text
  OutputMode output_mode = OutputMode::tool;
  /// Yields `provider:model` or a list of them. The agent's own, else its file's, else that of the file that uses its
  /// file. Empty only if none has one; then a run needs `--model`.
  Expression model;
  const WorkflowFile* model_file = nullptr;  ///< where `model` is written: a `script:` path starts at its directory
  Settings settings;
  std::vector<const Tool*> tools;
  std::vector<const Tool*> require;
  std::vector<Check> checks;
  int output_retries = 2;
  int tool_retries = 2;
  Limits limits;  ///< as written: the engine applies the default
  bool answer_on_limit = false;
  History history;
  std::optional<Duration> cache;
  bool session = false;
};

struct Block {
  std::vector<Step> steps;
  Expression result;  ///< always set; by default, a map of every step's output
  /// The inferred JSON Schema of the result. Null for a block inside a step's block.
  Json result_schema;
};

/// An agent written in the step, or named by `agent:`.
struct AgentStep {
  const Agent* agent = nullptr;
  Expression with;  ///< `args`; if omitted, `{}`
};

struct WorkflowStep {
  const WorkflowFile* file = nullptr;
  Expression with;  ///< that file's `input`; if omitted, `{}`
};

struct Ask {
  Expression question;
  Schema output;  ///< a string by default
};

struct Sleep {
  Expression duration;  ///< yields text for `parse_duration`
};

struct ForEach {
  Expression items;
  std::string as = "item";
  std::int64_t concurrency = 8;
  bool is_concurrency_explicit = false;  ///< the file sets `concurrency`
  bool continue_on_item_error = false;   ///< `on_item_error: continue`
};

struct Repeat {
  Expression until;  ///< can read `output`, `previous` and `round`. If omitted, exactly `max` rounds run
  std::int64_t max = 1;
  bool keep_on_max = false;
};

enum class OnError : std::uint8_t { fail, continue_run, rollback };

struct Step {
  std::string name;  ///< `[A-Za-z_][A-Za-z0-9_-]*`
  /// The indexes, in this step's block, of the steps that must finish first: its `needs`, and the steps that it or a
  /// nested step refers to. They are unique and acyclic.
  std::vector<std::size_t> dependencies;
  OnError on_error = OnError::fail;
  std::optional<Duration> timeout;
  Expression condition;  ///< `if`
  std::optional<ForEach> for_each;
  std::optional<Repeat> repeat;
  std::variant<AgentStep, ToolInvocation, Block, WorkflowStep, Ask, Sleep> body;
};

/// The price of a million tokens.
struct Price {
  double input = 0;
  double output = 0;
  std::optional<double> cached_input;  ///< by default, as `input`
  std::optional<double> cache_write;   ///< likewise
};

/// An entry of `providers`: a new provider, or settings for a built-in one. Its expressions can read `env` and
/// `secrets`.
struct Provider {
  std::string api;  ///< empty for a built-in provider's own
  Expression base_url;
  std::string key_env;
  std::optional<bool> stream;
  std::map<std::string, Expression> headers;
  std::vector<std::string> models;  ///< an allowlist, unless empty
  std::map<std::string, Price, std::less<>> prices;
  CallPolicy policy;
  std::vector<std::string> secret_names;  ///< that it is given
};

/// One workflow file.
struct WorkflowFile {
  std::string name;
  std::string description;
  std::string version;              ///< empty if it has none
  std::filesystem::path directory;  ///< absolute
  std::filesystem::path path;       ///< of the file: absolute and lexically normal
  Schema input;                     ///< with no `input`, an object with no fields
  Schema context;                   ///< with no `context`, any object
  Limits limits;
  Duration priority{0};                                    ///< a head start in the queue
  std::map<std::string, Provider, std::less<>> providers;  ///< its own, and those of the file that uses it
  Block block;
  Json result_schema;  ///< a self-contained JSON Schema that every result meets; `{}` where nothing is known
};

struct Plan {
  Plan() = default;
  Plan(const Plan&) = delete;
  Plan& operator=(const Plan&) = delete;

  const WorkflowFile& root() const { return files.front(); }

  std::deque<WorkflowFile> files;
  std::deque<McpServer> servers;
  std::deque<Agent> agents;                        ///< all that a run can reach
  std::map<std::string, Tool, std::less<>> tools;  ///< by id; of the C++ tools, only those that the files name
  std::vector<std::string> secrets;                ///< every NAME of a `secrets.NAME`
  std::vector<std::string> required_secrets;       ///< those that neither `??` nor a condition makes optional
};

}  // namespace stepwell::workflows
