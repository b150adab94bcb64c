#include "process.hpp"

#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <format>
#include <span>

#include <fcntl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <stepwell/base/text.hpp>

#include "process_tree.hpp"
#include "sandbox/sandbox.hpp"

namespace stepwell::tools {
namespace {

/// The only variables that a child inherits. Keys and secrets reach it only through `Program::env`.
constexpr const char* inherited_variables[] = {"PATH",   "HOME",     "USER", "LOGNAME", "LANG",
                                               "LC_ALL", "LC_CTYPE", "TZ",   "TMPDIR"};

/// The Linux limit on one argument or environment variable.
constexpr std::size_t max_string_bytes = std::size_t{128} << 10;

void check_exec_string(const std::string& text) {
  if (text.contains('\0')) throw std::system_error(EILSEQ, std::generic_category());
  if (text.size() >= max_string_bytes) throw std::system_error(E2BIG, std::generic_category());
}

std::string require_executable(const std::string& path, const std::string& name, const std::filesystem::path& cwd) {
  if (const auto file = find_executable(path, name, cwd)) return *file;
  throw std::system_error(ENOENT, std::generic_category());
}

/// Returns `program` with its full environment, and its executable resolved unless that uses the engine's `PATH`.
Program resolve_program(Program program) {
  std::string& file = program.arguments.front();
  if (file.contains('/')) {
    file = program.base_directory / file;
  } else if (program.env.contains("PATH")) {
    file = require_executable(program.env["PATH"], file, program.cwd);
  }
  if (program.sandbox) program.env.emplace("TMPDIR", "/tmp");
  for (const char* name : inherited_variables) {
    if (const char* value = std::getenv(name)) program.env.emplace(name, value);
  }
  for (const std::string& argument : program.arguments) check_exec_string(argument);
  for (const auto& [name, value] : program.env) check_exec_string(std::format("{}={}", name, value));
  return program;
}

std::vector<char*> make_pointer_array(std::vector<std::string>& strings) {
  std::vector<char*> pointers;
  pointers.reserve(strings.size() + 1);
  for (std::string& item : strings) pointers.push_back(item.data());
  pointers.push_back(nullptr);
  return pointers;
}

/// The three standard streams, and bubblewrap's four.
constexpr int max_inherited_descriptors = 7;

struct ExecParameters {
  std::vector<char*> argv;
  std::vector<char*> envp;
  const char* file;
  const char* cwd;
  std::span<const int> descriptors;  // they become 0, 1, 2 and so on
  const Pipe& parent_death_pipe;
  int error_pipe;  // gets errno if the program cannot be started
};

/// Runs in the child, on its parent's memory, so it makes nothing but system calls.
[[noreturn]] void exec_child(const ExecParameters& parameters) {
  // A new session detaches the child from the terminal, and so from Ctrl-C.
  setsid();
  // When one end of a pipe closes, Linux signals the owner of the other. Only the engine keeps these two, so its exit,
  // even by SIGKILL, sends SIGKILL to this group. With posix_spawn, the program would start before this is set up.
  for (const int end : {parameters.parent_death_pipe.read_end.get(), parameters.parent_death_pipe.write_end.get()}) {
    fcntl(end, F_SETOWN, -getpid());
    fcntl(end, F_SETSIG, SIGKILL);
    fcntl(end, F_SETFL, O_ASYNC);
  }
  // A descriptor whose number is one of the targets is moved first, so that `dup2` does not overwrite it.
  const auto move_past_targets = [](int descriptor) {
    return descriptor < max_inherited_descriptors ? fcntl(descriptor, F_DUPFD, max_inherited_descriptors) : descriptor;
  };
  const int error_pipe = move_past_targets(parameters.error_pipe);
  int sources[max_inherited_descriptors];
  int target = 0;
  for (const int item : parameters.descriptors) sources[target++] = move_past_targets(item);
  bool is_ready = true;
  for (int index = 0; index < target; ++index) is_ready = is_ready && dup2(sources[index], index) >= 0;
  for (int signal_number = 1; signal_number < NSIG; ++signal_number) signal(signal_number, SIG_DFL);
  sigset_t empty_mask;
  sigemptyset(&empty_mask);
  sigprocmask(SIG_SETMASK, &empty_mask, nullptr);
  if (is_ready && close_range(0, ~0U, CLOSE_RANGE_CLOEXEC) == 0 && chdir(parameters.cwd) == 0) {
    while (target-- > 0) fcntl(target, F_SETFD, 0);
    execve(parameters.file, parameters.argv.data(), parameters.envp.data());
  }
  _exit(write(error_pipe, &errno, sizeof errno) > 0 ? 0 : 127);
}

[[gnu::noinline]] pid_t vfork_child(const ExecParameters& parameters) {
  const pid_t pid = vfork();  // NOLINT(bugprone-unsafe-functions): posix_spawn cannot run code in the child
  if (pid == 0) exec_child(parameters);
  return pid;
}

pid_t start_process(Program program, std::span<const int> descriptors, const Pipe& parent_death_pipe) {
  std::vector<std::string> environment;
  environment.reserve(program.env.size());
  for (const auto& [name, value] : program.env) environment.push_back(std::format("{}={}", name, value));
  const char* path = std::getenv("PATH");
  std::string file = program.arguments.front();
  if (!file.contains('/')) file = require_executable(path != nullptr ? path : "/usr/bin:/bin", file, program.cwd);
  Pipe error_pipe;
  const ExecParameters parameters{make_pointer_array(program.arguments),
                                  make_pointer_array(environment),
                                  file.c_str(),
                                  program.cwd.c_str(),
                                  descriptors,
                                  parent_death_pipe,
                                  error_pipe.write_end.get()};

  const SignalBlocker blocker;
  const pid_t pid = vfork_child(parameters);
  int error = errno;
  error_pipe.write_end = Descriptor();
  const bool has_failed = pid < 0 || read(error_pipe.read_end.get(), &error, sizeof error) > 0;
  if (has_failed && pid > 0) waitpid(pid, nullptr, 0);
  if (has_failed) throw std::system_error(error, std::generic_category());
  return pid;
}

}  // namespace

Process::Process(const Program& program, const SandboxLayout& layout, const std::array<int, 3>& streams) {
  Program resolved = resolve_program(program);
  std::vector<int> descriptors(streams.begin(), streams.end());
  if (program.sandbox) {
    sandbox_ = std::make_unique<Sandbox>(resolved, layout);
    descriptors.append_range(sandbox_->get_descriptors());
    resolved = Sandbox::wrap_arguments(std::move(resolved.arguments));
  }
  pid_ = start_process(std::move(resolved), descriptors, parent_death_pipe_);
}

Process::~Process() { finish(); }

Descriptor Process::open_pidfd() const { return {static_cast<int>(syscall(SYS_pidfd_open, pid_, 0)), "pidfd_open"}; }

void Process::send_signal(int signal_number) const {
  // Until the child is reaped, its pid cannot be reused by another group.
  if (pid_ != 0) kill(-pid_, signal_number);
}

const ExitStatus& Process::finish() {
  if (pid_ == 0) return exit_status_;
  siginfo_t exit_info{};
  const bool is_running = waitid(P_PID, pid_, &exit_info, WEXITED | WNOHANG | WNOWAIT) == 0 && exit_info.si_pid == 0;
  // A descendant in another group could otherwise complete the effect after the attempt has timed out.
  if (is_running && !sandbox_) kill_process_tree(pid_);
  send_signal(SIGKILL);
  int status = -1;
  while (waitpid(pid_, &status, 0) < 0 && errno == EINTR) continue;
  pid_ = 0;

  if (status == -1) {
    exit_status_ = {.description = "its exit status was lost (is SIGCHLD ignored?)"};
  } else if (WIFEXITED(status)) {
    exit_status_ = {WEXITSTATUS(status), std::format("exit {}", WEXITSTATUS(status))};
  } else {
    exit_status_ = {.description = std::format("ended by signal {}", WTERMSIG(status))};
  }
  if (sandbox_) sandbox_->finish(exit_status_);
  return exit_status_;
}

}  // namespace stepwell::tools
