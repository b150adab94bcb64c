#include "cli/command_context.hpp"

#include <cstdio>
#include <cstdlib>

#include <stepwell/base/text.hpp>

#include "cli/error_output.hpp"
#include "cli/terminal.hpp"
#include "common/event_listener.hpp"

namespace stepwell::app {
namespace {

/// Whether the store URL `db` may contain a password, and so must not be printed.
bool may_hold_password(const std::string& db) {
  const std::size_t scheme = db.find("://");
  return scheme != std::string::npos &&
         (db.contains("password") || (db.contains('@') && db.find(':', scheme + 1) < db.rfind('@')));
}

}  // namespace

Engine& CommandContext::get_engine() {
  if (engine_) return *engine_;
  tracing_ = std::make_unique<Tracing>(options, [json = logs_json_to_stderr()](const std::string& message) {
    print_stderr(json ? Json().with("level", "warning").with("message", message).dump() : "warning: " + message);
  });
  engine_ = std::make_unique<Engine>(tools, options);
  return *engine_;
}

WorkflowRegistry CommandContext::load_workflows(const std::vector<std::string>& files) const {
  WorkflowRegistry registry;
  for (const std::string& file : files) {
    const Workflow workflow = load_workflow(file);
    if (!registry.try_emplace(workflow.name(), workflow).second) {
      throw Error("invalid_usage",
                  "two workflows are called " + quote(workflow.name()) + "; give " + file + " a `name` of its own");
    }
  }
  return registry;
}

std::string CommandContext::format_command_line(const std::vector<std::string>& arguments) const {
  std::string line = quote_for_shell(program_name);
  for (const std::string& argument : arguments) line += ' ' + quote_for_shell(argument);
  if (has_db_option) line += " --db " + (may_hold_password(options.db) ? "URL" : quote_for_shell(options.db));
  return line;
}

void CommandContext::enable_service_logging() {
  if (!has_log_level_option) options.log.level = "warn";
  add_listener(options.on_error, [json = logs_json_to_stderr()](const std::string& run_id, const Error& error) {
    print_stderr(json ? Json().with("level", "error").with("run", run_id).with("error", error_to_json(error)).dump()
                      : (run_id.empty() ? "" : "run " + run_id + ": ") + format_error(error));
  });
}

void CommandContext::shut_down(int code) {
  if (engine_ && engine_->has_timed_out_tools()) {
    tracing_.reset();
    std::fflush(nullptr);
    std::_Exit(code);
  }
  engine_.reset();
  tracing_.reset();
}

}  // namespace stepwell::app
