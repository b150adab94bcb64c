#include "process_tree.hpp"

#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <set>
#include <sstream>
#include <string>

namespace stepwell::tools {
namespace {

/// Bounds the search if a process that cannot be signalled keeps forking.
constexpr int max_search_passes = 32;

/// Stops each process that belongs to the tree and is not yet in `members`, and adds it. Returns whether it found any.
bool stop_new_members(pid_t leader, std::set<pid_t>& members) {
  const std::size_t known_count = members.size();
  std::error_code error;
  for (std::filesystem::directory_iterator entry("/proc", error), end; !error && entry != end; entry.increment(error)) {
    const auto pid = static_cast<pid_t>(std::strtol(entry->path().filename().c_str(), nullptr, 10));
    if (pid <= 0 || members.contains(pid)) continue;
    std::string stat;
    std::getline(std::ifstream(entry->path() / "stat"), stat, '\0');
    // The fields follow the command's name, which is in parentheses and may contain any character.
    std::istringstream fields(stat.substr(stat.rfind(')') + 1));
    char state = 0;
    pid_t parent = 0;
    pid_t group = 0;
    pid_t session = 0;
    if (!(fields >> state >> parent >> group >> session) || (session != leader && !members.contains(parent))) continue;
    kill(pid, SIGSTOP);
    members.insert(pid);
  }
  return members.size() != known_count;
}

}  // namespace

void kill_process_tree(pid_t leader) {
  // A stopped process can neither fork nor exit, which would detach its children from the tree.
  std::set<pid_t> members;
  for (int pass = 0; pass < max_search_passes && stop_new_members(leader, members); ++pass) continue;
  for (const pid_t pid : members) kill(pid, SIGKILL);
}

}  // namespace stepwell::tools
