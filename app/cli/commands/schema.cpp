#include "cli/command.hpp"
#include "cli/terminal.hpp"

namespace stepwell::app {
namespace {

class SchemaCommand final : public Command {
 public:
  CommandHelp get_help() const override {
    return {"Write", "schema", "Print the JSON Schema of workflow files, for editors",
            "  stepwell schema > stepwell.schema.json\n\nThen start a workflow with:\n\n"
            "  # yaml-language-server: $schema=stepwell.schema.json"};
  }

  int execute(CommandContext& context) override {
    print_stdout(context.json ? workflows::get_format_schema().dump() : workflows::get_format_schema().pretty());
    return exit_code::succeeded;
  }
};

}  // namespace

void register_schema_command(Commands& commands) { commands.push_back(std::make_unique<SchemaCommand>()); }

}  // namespace stepwell::app
