#include "calls/fork_lock.hpp"

#include <format>

#include <stepwell/base/text.hpp>

namespace stepwell::engine {
namespace {

/// The value of a lock that no run holds yet; a held lock has the holder's id. No id contains a line break.
constexpr const char* unheld_lock = "\n";

std::string make_fork_lock_name(const std::string& source_uid) { return "fork/" + source_uid; }

}  // namespace

void register_fork(RunContext& run) {
  const std::string& source_uid = run.get_projection().creation.fork_lock_uid;
  if (!source_uid.empty()) run.get_journal().write_keys({{make_fork_lock_name(source_uid), unheld_lock, ""}});
}

Task<Outcome> acquire_fork_lock(RunContext& run, const std::string& path) {
  const RunCreated& creation = run.get_projection().creation;
  std::vector<std::string> lock_names;
  if (!creation.fork_lock_uid.empty()) lock_names.push_back(make_fork_lock_name(creation.fork_lock_uid));
  // A run cannot be forked during its first claim.
  if (run.get_journal().get_claim().epoch > 1) lock_names.push_back(make_fork_lock_name(creation.uid));

  for (const std::string& name : lock_names) {
    std::string holder_id = co_await run.read_key(name);
    while (holder_id == unheld_lock && !run.get_release_scope().is_draining()) {
      co_await run.get_journal().compare_and_set_key({name, run.get_id(), unheld_lock}, std::nullopt);
      holder_id = co_await run.read_key(name);
    }
    if (holder_id == unheld_lock) co_return Outcome::stopped();
    if (holder_id.empty() || holder_id == run.get_id()) continue;
    co_return Failure{
        "would_repeat_effects",
        std::format(
            "this work was forked, and run {} has gone on with its effects. To repeat them, fork with --repeat-effects",
            quote(holder_id)),
        path};
  }
  run.holds_fork_lock = true;
  co_return Outcome();
}

}  // namespace stepwell::engine
