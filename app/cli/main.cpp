// Parses the command line and executes one command. The only file that uses CLI11.
#include <csignal>
#include <cstdlib>

#include <CLI/CLI.hpp>
#include <sys/resource.h>

#include <stepwell/base/text.hpp>

#include "cli/argument_parsing.hpp"
#include "cli/command.hpp"
#include "cli/error_output.hpp"
#include "cli/terminal.hpp"
#include "common/exception_conversion.hpp"

namespace stepwell {
namespace app {
namespace {

constexpr const char* exit_code_help =
    "Exit: 0 succeeded, 1 failed or cancelled, 2 bad usage, file, input or configuration, 3 waiting,\n"
    "4 owned by another live process, 130 interrupted.";

void declare_flag(CLI::App& parser, const Flag& flag) {
  const auto add_single_value_option = [&](auto assign) {
    return parser.add_option_function<std::string>(flag.name, assign, flag.help);
  };
  CLI::Option* option = nullptr;
  if (auto* const* boolean = std::get_if<bool*>(&flag.value)) {
    parser.add_flag(flag.name, **boolean, flag.help);
    return;
  }
  if (auto* const* number = std::get_if<std::int64_t*>(&flag.value)) {
    option = add_single_value_option(
        [number = *number, name = flag.name](const std::string& text) { *number = parse_count(name, text); });
  } else if (auto* const* text = std::get_if<std::string*>(&flag.value)) {
    option = add_single_value_option([text = *text, name = flag.name](const std::string& value) {
      // An empty value usually comes from an unset shell variable.
      if (value.empty()) throw Error("invalid_usage", name + " is empty");
      *text = value;
    });
  } else if (auto* const* optional_text = std::get_if<std::optional<std::string>*>(&flag.value)) {
    option =
        add_single_value_option([optional_text = *optional_text](const std::string& value) { *optional_text = value; });
  } else {
    // Takes each argument verbatim: CLI11's vector options would split one that is in brackets.
    auto* list = std::get<std::vector<std::string>*>(flag.value);
    option = parser.add_option(
        flag.name, [list](const CLI::results_t& arguments) { return *list = arguments, true; }, flag.help);
    option->take_all();
    if (!flag.name.starts_with('-')) option->expected(1, -1)->allow_extra_args();
  }
  option->type_name(flag.placeholder)->required(flag.required);
}

/// The options that every command accepts, before or after its name.
struct GlobalOptions {
  std::vector<Flag> get_flags(CommandContext& context) {
    return {
        {"--db", "The store: a SQLite file or postgresql://… (default: $STEPWELL_DB, else stepwell.db)", &db, "STORE"},
        {"--json", "Print JSON on stdout", &context.json},
        {"--log-level", "debug, info, warn, error or off", &level, "LEVEL"},
        {"--log-format", "text or json", &format, "FORMAT"},
        {"--log-file", "Append the log to a file, in place of stderr", &context.options.log.file, "FILE"},
        {"--log-content", "Put prompts, arguments and results in the log", &context.options.log.content}};
  }

  void apply_options(CommandContext& context) const {
    const char* environment_db = std::getenv("STEPWELL_DB");
    context.has_db_option = !db.empty();
    if (environment_db != nullptr && *environment_db != '\0') context.options.db = environment_db;
    if (context.has_db_option) context.options.db = db;

    LogOptions& log = context.options.log;
    if (!format.empty() && format != "text" && format != "json")
      throw Error("invalid_usage", "--log-format is text or json");
    log.json = format == "json";
    if (!format.empty() || !log.file.empty()) log.level = "info";
    if (log.content) log.level = "debug";
    if (!level.empty()) log.level = level;
    context.has_log_level_option = !level.empty() || log.level != "off";
  }

  std::string db;
  std::string level;
  std::string format;
};

Commands make_commands() {
  Commands commands;
  // In the order of the help text.
  for (const auto register_commands :
       {register_init_command,  register_check_command,  register_graph_command, register_schema_command,
        register_run_command,   register_resume_command, register_fork_command,  register_decision_commands,
        register_stop_commands, register_list_command,   register_show_command,  register_history_command,
        register_audit_command, register_worker_command, register_prune_command, register_copy_command,
        register_serve_command, register_mcp_command,    register_eval_command,  register_stats_command,
        register_export_command})
    register_commands(commands);
  return commands;
}

std::string format_parse_error(const CLI::ParseError& error, CLI::App& parser, const CommandContext& context,
                               const Commands& commands) {
  const auto selected = parser.get_subcommands();
  if (!selected.empty()) {
    return std::string(error.what()) + "\nSee " + context.format_command_line({selected.front()->get_name(), "--help"});
  }
  std::string message = error.what();
  if (const auto arguments = parser.remaining(); !arguments.empty() && !arguments.front().starts_with('-')) {
    std::vector<std::string> names;
    for (const auto& command : commands) names.push_back(command->get_help().name);
    const auto suggestion = find_closest_match(arguments.front(), names);
    message = quote(arguments.front()) + " is not a command" +
              (suggestion ? "; did you mean " + quote(*suggestion) + "?" : "");
  }
  return message + "\nSee " + context.format_command_line({"--help"});
}

int parse_and_run(CommandContext& context, int argc, const char* const* argv) {
  const Commands commands = make_commands();
  GlobalOptions global_options;
  CLI::App parser("Durable, typed, tool-calling agent workflows.",
                  std::filesystem::path(context.program_name).filename());
  parser.set_version_flag("--version", "stepwell " STEPWELL_VERSION);
  parser.require_subcommand(0, 1);
  parser.get_formatter()->column_width(28);
  parser.get_formatter()->label("SUBCOMMAND", "COMMAND");
  for (const Flag& flag : global_options.get_flags(context)) declare_flag(parser, flag);

  Command* selected = nullptr;
  for (const auto& command : commands) {
    const CommandHelp help = command->get_help();
    CLI::App* subcommand = parser.add_subcommand(help.name, help.summary)->group(help.group)->footer(help.details);
    // Only the selected command's options are declared, to reduce startup time.
    subcommand->preparse_callback([&, subcommand, candidate = command.get()](std::size_t) {
      selected = candidate;
      for (const Flag& flag : candidate->get_flags()) declare_flag(*subcommand, flag);
      for (const Flag& flag : global_options.get_flags(context)) declare_flag(*subcommand, flag);
    });
  }
  parser.footer(exit_code_help);

  try {
    parser.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    if (error.get_exit_code() == 0) return parser.exit(error);
    throw Error("invalid_usage", format_parse_error(error, parser, context, commands));
  }
  if (selected == nullptr) {
    print_stderr(parser.help());
    return exit_code::bad_request;
  }
  global_options.apply_options(context);
  return selected->execute(context);
}

void prepare_process() {
  // A closed pipe or a full disk must be an error, not a signal that kills the process during an effect.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  // Each request in flight holds a connection.
  if (rlimit file_limit{}; getrlimit(RLIMIT_NOFILE, &file_limit) == 0 && file_limit.rlim_cur < 65536) {
    file_limit.rlim_cur = std::min<rlim_t>(file_limit.rlim_max, 65536);
    setrlimit(RLIMIT_NOFILE, &file_limit);
  }
}

}  // namespace
}  // namespace app

int main(int argc, const char* const* argv, Tools tools, EngineOptions options) {
  app::prepare_process();
  app::CommandContext context;
  context.program_name = argc > 0 ? argv[0] : "stepwell";
  context.tools = std::move(tools);
  context.options = std::move(options);
  int code = app::exit_code::failed;
  try {
    code = app::parse_and_run(context, argc, argv);
  } catch (const Error& error) {
    code = app::print_error(error, context.json);
  } catch (const std::exception& error) {
    code = app::print_error(app::make_internal_error(error), context.json);
  }
  context.shut_down(code);
  return code;
}

}  // namespace stepwell
