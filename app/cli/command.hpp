// The interface of a subcommand, independent of the argument parser.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "cli/command_context.hpp"
#include "cli/exit_code.hpp"

namespace stepwell::app {

struct Flag {
  std::string name;  ///< `--option`, or the upper-case name of a positional argument
  std::string help;
  /// The destination. An integer must be positive. A vector receives a repeated option or the remaining positionals.
  std::variant<bool*, std::int64_t*, std::string*, std::optional<std::string>*, std::vector<std::string>*> value;
  std::string placeholder;  ///< the value's name in the help text
  bool required = false;
};

struct CommandHelp {
  std::string group;
  std::string name;
  std::string summary;
  std::string details;  ///< printed after the options
};

class Command {
 public:
  virtual ~Command() = default;
  virtual CommandHelp get_help() const = 0;
  virtual std::vector<Flag> get_flags() { return {}; }
  /// Returns the exit code. If it throws an `Error`, the caller prints it and derives the exit code from it.
  virtual int execute(CommandContext& context) = 0;
};

using Commands = std::vector<std::unique_ptr<Command>>;

// Defined in commands/.
void register_init_command(Commands& commands);
void register_check_command(Commands& commands);
void register_graph_command(Commands& commands);
void register_schema_command(Commands& commands);
void register_run_command(Commands& commands);
void register_resume_command(Commands& commands);
void register_fork_command(Commands& commands);
void register_decision_commands(Commands& commands);
void register_stop_commands(Commands& commands);
void register_list_command(Commands& commands);
void register_show_command(Commands& commands);
void register_history_command(Commands& commands);
void register_audit_command(Commands& commands);
void register_worker_command(Commands& commands);
void register_prune_command(Commands& commands);
void register_copy_command(Commands& commands);
void register_serve_command(Commands& commands);
void register_mcp_command(Commands& commands);
void register_eval_command(Commands& commands);
void register_stats_command(Commands& commands);
void register_export_command(Commands& commands);

}  // namespace stepwell::app
