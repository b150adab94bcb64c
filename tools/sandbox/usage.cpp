#include "sandbox/usage.hpp"

#include <cerrno>
#include <cstdlib>
#include <filesystem>
#include <format>
#include <fstream>
#include <vector>

#include <fcntl.h>
#include <sys/stat.h>

namespace stepwell::tools {
namespace {

namespace fs = std::filesystem;

constexpr int max_proc_denials = 20;

/// The numeric `Name: value` lines of a file in /proc. It is empty if the process has ended.
class ProcFields {
 public:
  explicit ProcFields(const fs::path& file) {
    std::ifstream stream(file);
    std::getline(stream, text_, '\0');
  }

  /// Returns nothing if any of `names` is missing.
  std::optional<std::int64_t> sum_fields(std::initializer_list<std::string_view> names) const {
    std::int64_t sum = 0;
    for (const std::string_view name : names) {
      const std::string label = std::format("\n{}:", name);
      const std::size_t offset = text_.find(label);
      if (offset == std::string::npos) return std::nullopt;
      sum += std::strtoll(text_.c_str() + offset + label.size(), nullptr, 10);
    }
    return sum;
  }

 private:
  std::string text_;
};

/// Excludes the pages of files, which the kernel can evict.
std::int64_t get_resident_kib(const ProcFields& status) {
  return status.sum_fields({"RssAnon", "RssShmem", "VmSwap"}).value_or(0);
}

/// Returns the directory of a running thread of `process`. Once the main thread has exited, only the directories of the
/// others show the process's memory.
fs::path find_running_thread(const fs::path& process) {
  std::error_code error;
  for (fs::directory_iterator task(process / "task", error), end; !error && task != end; task.increment(error)) {
    if (ProcFields(task->path() / "status").sum_fields({"RssAnon"})) return task->path();
  }
  return process;
}

}  // namespace

bool UsageMeter::open_proc() {
  if (proc_.get() >= 0) return true;
  const int descriptor = open(std::format("/proc/{}/root/proc", init_pid_).c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC);
  if (descriptor < 0) {
    if (errno == EACCES || errno == EPERM) ++denial_count_;
    return false;
  }
  Descriptor proc(descriptor, "open");
  // Until bubblewrap changes its root, that path leads to the host's /proc.
  struct stat inner{};
  struct stat outer{};
  if (fstat(descriptor, &inner) != 0 || stat("/proc", &outer) != 0 || inner.st_dev == outer.st_dev) return false;
  proc_ = std::move(proc);
  return true;
}

std::optional<std::string> UsageMeter::find_exceeded_limit(const SandboxLimits& limits) {
  if (!open_proc()) {
    if (denial_count_ < max_proc_denials) return std::nullopt;
    return "it was killed because access to the sandbox's /proc was denied, so its limits could not be enforced";
  }
  std::int64_t thread_count = 0;
  std::int64_t resident_kib = 0;
  std::vector<fs::path> processes;
  std::error_code error;
  for (fs::directory_iterator entry(std::format("/proc/self/fd/{}", proc_.get()), error), end; !error && entry != end;
       entry.increment(error)) {
    if (std::strtol(entry->path().filename().c_str(), nullptr, 10) <= 1) continue;
    const ProcFields status(entry->path() / "status");
    thread_count += status.sum_fields({"Threads"}).value_or(0);
    if (thread_count > limits.max_processes) {
      return std::format("it was killed for running more than {} processes and threads (`sandbox.processes`)",
                         limits.max_processes);
    }
    const bool has_main_thread = status.sum_fields({"RssAnon"}).has_value();
    processes.push_back(has_main_thread ? entry->path() : find_running_thread(entry->path()));
    resident_kib += get_resident_kib(has_main_thread ? status : ProcFields(processes.back() / "status"));
  }
  const std::int64_t limit_kib = limits.memory_bytes / 1024;
  if (resident_kib <= limit_kib) return std::nullopt;

  // That sum counts a page once for each process that shares it after a fork. The exact one is slower to read.
  std::int64_t proportional_kib = 0;
  for (const fs::path& process : processes) {
    const auto share = ProcFields(process / "smaps_rollup").sum_fields({"Pss_Anon", "Pss_Shmem", "SwapPss"});
    // The file of a process that is not dumpable cannot be read. One that has ended has no status either.
    proportional_kib += share ? *share : get_resident_kib(ProcFields(process / "status"));
  }
  if (proportional_kib <= limit_kib) return std::nullopt;
  return std::format("it was killed for using more than {} bytes of memory (`sandbox.memory`)", limits.memory_bytes);
}

}  // namespace stepwell::tools
