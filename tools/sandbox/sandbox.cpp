#include "sandbox/sandbox.hpp"

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <csignal>
#include <cstdlib>
#include <mutex>
#include <system_error>

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "sandbox/paths.hpp"
#include "sandbox/syscall_filter.hpp"
#include "sandbox/usage.hpp"

namespace stepwell::tools {
namespace {

constexpr std::chrono::microseconds start_poll_interval{500};
constexpr std::chrono::milliseconds usage_poll_interval{10};

/// The environment is among the options, so that it neither acts on bubblewrap nor shows in a command line.
std::string format_options(const Program& program, const SandboxLayout& layout, std::string_view empty_file) {
  std::string options;
  const auto add = [&options](std::initializer_list<std::string_view> arguments) {
    for (const std::string_view argument : arguments) {
      if (argument.contains('\0')) throw std::system_error(EILSEQ, std::generic_category());
      options.append(argument).push_back('\0');
    }
  };
  // The death of the sandbox's first process ends all the others. It stays in our process group, which --new-session
  // would take it out of. As the first of its namespace it ignores the parent-death pipe's signal, hence the flag.
  add({"--unshare-all", "--die-with-parent", "--cap-drop", "ALL"});

  // Each becomes read-only once the mount points inside it exist. A writable tmpfs would have no size limit, and root
  // needs no capability to change the kernel's settings in /proc.
  std::vector<std::string_view> read_only_paths;
  if (!layout.mounts.contains("/")) read_only_paths.emplace_back("/");
  for (const auto& [destination, mount] : layout.mounts) {
    const std::string& path = destination.native();
    switch (mount.kind) {
      case Mount::Kind::system:
      case Mount::Kind::readable:
        add({"--ro-bind", path, path});
        break;
      case Mount::Kind::writable:
        add({"--bind", path, path});
        break;
      case Mount::Kind::symlink:
        add({"--symlink", mount.link_target.native(), path});
        break;
      case Mount::Kind::temporary:
        add({"--size", std::to_string(program.limits.tmp_bytes), "--tmpfs", path});
        break;
      case Mount::Kind::devices:
        add({"--dev", path});
        read_only_paths.push_back(path);
        break;
      case Mount::Kind::processes:
        add({"--proc", path});
        read_only_paths.push_back(path);
        break;
      case Mount::Kind::empty_directory:
        add({"--tmpfs", path});
        read_only_paths.push_back(path);
        break;
      case Mount::Kind::hidden_file:
        // /dev/null is only a fallback: it discards writes without an error, and `cp -r` cannot copy it.
        empty_file.empty() ? add({"--dev-bind", "/dev/null", path}) : add({"--ro-bind", empty_file, path});
        break;
    }
  }
  for (const std::string_view path : read_only_paths) add({"--remount-ro", path});
  add({"--chdir", resolve_path(program.cwd).canonical.native()});
  for (const auto& [name, value] : program.env) add({"--setenv", name, value});
  return options;
}

/// Never raises a limit. Returns false on failure.
bool lower_resource_limit(pid_t pid, decltype(RLIMIT_NPROC) resource, rlim_t value) {
  rlimit limit{};
  if (prlimit(pid, resource, nullptr, &limit) != 0) return false;
  limit = {std::min(limit.rlim_cur, value), std::min(limit.rlim_max, value)};
  return prlimit(pid, resource, &limit, nullptr) == 0;
}

/// `RLIMIT_NPROC` must be set after the user namespace exists, or it would count the user's other processes too.
bool apply_resource_limits(pid_t init_pid, const SandboxLimits& limits) {
  return lower_resource_limit(init_pid, RLIMIT_NPROC, static_cast<rlim_t>(limits.max_processes) + 1) &&
         lower_resource_limit(init_pid, RLIMIT_CORE, 0);
}

/// Returns false if a stop was requested.
bool sleep_unless_stopped(std::chrono::microseconds duration, const std::stop_token& stop) {
  std::mutex mutex;
  std::unique_lock lock(mutex);
  return !std::condition_variable_any().wait_for(lock, stop, duration, [&stop] { return stop.stop_requested(); });
}

}  // namespace

Sandbox::EmptyFile::EmptyFile() : path("/dev/shm/stepwell-empty-XXXXXX") {
  const int descriptor = mkostemp(path.data(), O_CLOEXEC);
  if (descriptor < 0) {
    path.clear();
    return;
  }
  fchmod(descriptor, S_IRUSR | S_IRGRP | S_IROTH);
  close(descriptor);
}

Sandbox::EmptyFile::~EmptyFile() {
  if (!path.empty()) unlink(path.c_str());
}

Sandbox::Sandbox(const Program& program, const SandboxLayout& layout)
    : limits_(program.limits), filter_file_(create_syscall_filter()) {
  const std::string options = format_options(program, layout, empty_file_.path);
  options_file_ = create_memory_file(options);
  report_offset_ = std::ssize(options);
  monitor_ = std::jthread([this](const std::stop_token& stop) { enforce_limits(stop); });
}

Program Sandbox::wrap_arguments(std::vector<std::string> arguments) {
  arguments.insert(arguments.begin(),
                   {"bwrap", "--args", "3", "--json-status-fd", "4", "--seccomp", "5", "--block-fd", "6", "--"});
  return {.arguments = std::move(arguments), .cwd = "/"};
}

std::array<int, 4> Sandbox::get_descriptors() const {
  return {options_file_.get(), options_file_.get(), filter_file_.get(), start_gate_.read_end.get()};
}

std::optional<std::string> Sandbox::read_report() const {
  std::array<char, 4096> report{};
  const ssize_t size = pread(options_file_.get(), report.data(), report.size(), report_offset_);
  if (size < 0) return std::nullopt;
  return std::string(report.data(), size);
}

void Sandbox::enforce_limits(const std::stop_token& stop) {
  pid_t init_pid = 0;
  while (init_pid <= 0) {
    if (!sleep_unless_stopped(start_poll_interval, stop)) return;
    const std::string report = read_report().value_or("");
    const Json first_line = Json::try_parse(report.substr(0, report.find('\n'))).value_or(Json());
    init_pid = static_cast<pid_t>(first_line["child-pid"].int_or(0));
  }
  if (!apply_resource_limits(init_pid, limits_) || write(start_gate_.write_end.get(), "", 1) != 1) {
    if (errno == ESRCH) return;  // Bubblewrap has failed, and reports why.
    kill_reason_ = "the sandbox's limits could not be set: " + std::generic_category().message(errno);
  }
  // The kernel exempts root from `RLIMIT_NPROC`. `RLIMIT_AS` and `RLIMIT_DATA` apply to each process alone, and count
  // address space that is never used: Node.js maps over 256 MiB for each thread that runs JavaScript.
  for (UsageMeter meter(init_pid); !kill_reason_; kill_reason_ = meter.find_exceeded_limit(limits_)) {
    if (!sleep_unless_stopped(usage_poll_interval, stop)) return;
  }
  kill(init_pid, SIGKILL);
}

void Sandbox::finish(ExitStatus& exit_status) {
  monitor_ = {};
  if (kill_reason_) {
    exit_status = {.description = *kill_reason_};
  } else if (exit_status.code > 0) {
    // Bubblewrap reports an exit code only for a program that it started.
    const std::optional<std::string> report = read_report();
    exit_status.has_run = !report || report->contains("\"exit-code\"");
  }
}

}  // namespace stepwell::tools
