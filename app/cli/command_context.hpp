#pragma once

#include <memory>
#include <string>
#include <vector>

#include <stepwell/stepwell.hpp>

#include "common/workflow_registry.hpp"

namespace stepwell::app {

/// The tools, global options and engine that every command receives. Not thread-safe.
class CommandContext {
 public:
  /// Constructs the engine on the first call, from the current `options`.
  Engine& get_engine();
  Workflow load_workflow(const std::string& file) const { return Workflow::load(file, tools, options.providers); }
  /// Throws `invalid_usage` if two of `files` have the same workflow name.
  WorkflowRegistry load_workflows(const std::vector<std::string>& files) const;

  /// Returns a shell-quoted command with this program's name, `arguments` and the `--db` option.
  std::string format_command_line(const std::vector<std::string>& arguments) const;

  bool has_temporary_store() const { return options.db == ":memory:"; }
  bool logs_to_stderr() const { return options.log.level != "off" && options.log.file.empty(); }
  bool logs_json_to_stderr() const { return logs_to_stderr() && options.log.json; }

  /// For unattended commands: defaults the log level to `warn`, and prints background errors.
  void enable_service_logging();

  /// Destroys the engine. If a timed-out tool is still running, exits the process with `code` instead.
  void shut_down(int code);

  std::string program_name;
  Tools tools;
  EngineOptions options;
  bool has_db_option = false;  ///< whether `--db` was given
  bool has_log_level_option = false;
  bool json = false;

 private:
  std::unique_ptr<Tracing> tracing_;
  std::unique_ptr<Engine> engine_;
};

}  // namespace stepwell::app
