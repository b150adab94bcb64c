#include <filesystem>
#include <format>
#include <fstream>
#include <map>

#include "cli/command.hpp"
#include "cli/terminal.hpp"
#include "common/embedded_assets.hpp"

namespace stepwell::app {
namespace {

namespace fs = std::filesystem;

class InitCommand final : public Command {
 public:
  CommandHelp get_help() const override {
    return {"Write", "init", "Write a starter project", "It overwrites nothing."};
  }
  std::vector<Flag> get_flags() override {
    return {{"FOLDER", "The output directory (default: the current one)", &directory_}};
  }

  int execute(CommandContext& context) override {
    constexpr std::string_view prefix = "project_template/";
    const fs::path directory = directory_;
    std::map<fs::path, std::string> files{
        {directory / "stepwell.schema.json", workflows::get_format_schema().pretty() + '\n'}};
    for (const Asset& asset : get_assets()) {
      if (asset.name.starts_with(prefix)) files[directory / asset.name.substr(prefix.size())] = asset.text;
    }
    std::error_code error;
    for (const auto& [path, text] : files) {
      if (fs::exists(fs::symlink_status(path, error))) {
        throw Error("invalid_usage", path.string() + " exists already, so nothing was written; name another directory");
      }
    }

    fs::create_directories(directory, error);
    Json::Items written;
    for (const auto& [path, text] : files) {
      if (!(std::ofstream(path, std::ios::binary) << text << std::flush))
        throw Error("invalid_usage", "cannot write " + path.string());
      written.emplace_back(path.lexically_normal().string());
    }
    if (context.json) print_stdout(Json().with("files", Json::array(written)).dump());
    // CMake finds the package in the installation prefix or the build directory, which is the parent of bin/.
    const fs::path package_prefix = fs::read_symlink("/proc/self/exe", error).parent_path().parent_path();
    print_stderr(
        std::format("Wrote a workflow, a C++ tool and a script of replies. To build and run them:\n\n"
                    "  cd {}\n  cmake -B build -DCMAKE_PREFIX_PATH={}\n  cmake --build build\n"
                    "  build/starter run workflow.yaml --set city=Lisbon",
                    quote_for_shell(directory_), quote_for_shell(package_prefix)));
    return exit_code::succeeded;
  }

 private:
  std::string directory_ = ".";
};

}  // namespace

void register_init_command(Commands& commands) { commands.push_back(std::make_unique<InitCommand>()); }

}  // namespace stepwell::app
