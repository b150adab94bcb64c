// Real child processes, for tests.
#pragma once

#include <chrono>
#include <csignal>
#include <format>
#include <map>
#include <string>
#include <vector>

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <stepwell/base/json.hpp>

#include "support/temporary_directory.hpp"
#include "support/text_files.hpp"
#include "support/wait_until.hpp"

namespace stepwell::test {

struct ProcessOptions {
  std::vector<std::string> arguments;
  std::string cwd = ".";
  /// Added to `PATH`, `HOME` and the sanitizers' options, which are the only inherited variables.
  std::map<std::string, std::string> env;
  std::string input;
  std::string terminal;  ///< if set, the path of the terminal device for stdin and stderr
};

struct ProcessResult {
  int code = 0;  ///< the exit code, or the negated signal number
  std::string out;
  std::string err;

  Json json() const { return Json::parse(out); }
};

/// The destructor kills the process if it is still running.
class ChildProcess {
 public:
  explicit ChildProcess(ProcessOptions options) {
    for (const char* name : {"PATH", "HOME", "ASAN_OPTIONS", "UBSAN_OPTIONS", "TSAN_OPTIONS"}) {
      if (const char* value = std::getenv(name)) options.env.emplace(name, value);
    }
    std::vector<std::string> variables;
    variables.reserve(options.env.size());
    for (const auto& [name, value] : options.env) variables.emplace_back(name).append("=").append(value);
    const std::string stdin_path =
        options.terminal.empty() ? stdio_directory_.write("in", options.input) : options.terminal;
    const std::string stderr_path = options.terminal.empty() ? stdio_directory_ / "err" : options.terminal;

    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addopen(&actions, 0, stdin_path.c_str(), O_RDONLY | O_NOCTTY, 0);
    posix_spawn_file_actions_addopen(&actions, 1, (stdio_directory_ / "out").c_str(), O_WRONLY | O_CREAT | O_APPEND,
                                     0600);
    posix_spawn_file_actions_addopen(&actions, 2, stderr_path.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_NOCTTY, 0600);
    posix_spawn_file_actions_addclosefrom_np(&actions, 3);
    posix_spawn_file_actions_addchdir_np(&actions, options.cwd.c_str());
    const int error = posix_spawnp(&pid_, options.arguments.front().c_str(), &actions, nullptr,
                                   make_pointer_array(options.arguments).data(), make_pointer_array(variables).data());
    posix_spawn_file_actions_destroy(&actions);
    if (error != 0) throw std::runtime_error("cannot start " + options.arguments.front());
  }
  ChildProcess(const ChildProcess&) = delete;
  ChildProcess& operator=(const ChildProcess&) = delete;
  ~ChildProcess() {
    signal(SIGKILL);
    if (pid_ != 0) waitpid(pid_, nullptr, 0);
  }

  pid_t pid() const { return pid_; }
  void signal(int signal_number) const {
    if (pid_ != 0) kill(pid_, signal_number);
  }
  /// The output so far.
  std::string out() const { return read_text(stdio_directory_ / "out"); }
  std::string err() const { return read_text(stdio_directory_ / "err"); }

  /// Waits for the process to exit. Throws `std::runtime_error` if `timeout` expires first.
  ProcessResult wait(std::chrono::seconds timeout = std::chrono::seconds(240)) {
    int status = 0;
    if (!wait_until([&] { return waitpid(pid_, &status, WNOHANG) == pid_; }, timeout)) {
      throw std::runtime_error(std::format("process {} did not exit within {}; stderr: {}", pid_, timeout, err()));
    }
    pid_ = 0;
    return {WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status), out(), err()};
  }

 private:
  static std::vector<char*> make_pointer_array(std::vector<std::string>& strings) {
    std::vector<char*> result(strings.size() + 1);
    for (std::size_t i = 0; i < strings.size(); ++i) result[i] = strings[i].data();
    return result;
  }

  TemporaryDirectory stdio_directory_;
  pid_t pid_ = 0;
};

inline ProcessResult run_child(ProcessOptions options) { return ChildProcess(std::move(options)).wait(); }

/// Runs `program` in a temporary directory. `STEPWELL_BIN` is the build's output directory for executables.
struct CliRunner : TemporaryDirectory {
  ProcessOptions launch(std::vector<std::string> arguments, std::string input = {}) const {
    arguments.insert(arguments.begin(), program);
    return {std::move(arguments), path().string(), env, std::move(input)};
  }
  ProcessResult operator()(std::vector<std::string> arguments, std::string input = {}) const {
    return run_child(launch(std::move(arguments), std::move(input)));
  }
  std::string read(std::string_view name) const { return read_text(*this / name); }

  std::string program = STEPWELL_BIN "/stepwell";
  std::map<std::string, std::string> env;
};

}  // namespace stepwell::test
