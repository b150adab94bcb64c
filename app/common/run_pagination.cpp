#include "common/run_pagination.hpp"

#include <algorithm>

namespace stepwell::app {
namespace {

void for_each_page(Engine& engine, RunFilter filter, const std::function<bool(std::span<const RunState>)>& visit) {
  filter.limit = 500;
  while (true) {
    const std::vector<RunState> page = engine.list(filter);
    if (!visit(page) || page.size() < filter.limit) return;
    filter.before = page.back().number;
  }
}

/// Visits a whole page on the engine's executor, because a thread switch for each run costs more than the read.
Task<bool> visit_journals(Engine& engine, std::span<const RunState> page, Time since, const JournalVisitor& visit) {
  for (const RunState& state : page) {
    if (state.status != Status::running && state.status != Status::interrupted && state.updated < since) continue;
    const std::vector<Event> events = co_await engine.async_events(state);
    if (!events.empty() && !visit(state, events)) co_return false;
  }
  co_return true;
}

}  // namespace

void for_each_run(Engine& engine, const RunFilter& filter, const std::function<bool(const RunState&)>& visit) {
  for_each_page(engine, filter, [&visit](std::span<const RunState> page) { return std::ranges::all_of(page, visit); });
}

void for_each_journal(Engine& engine, const RunFilter& filter, Time since, const JournalVisitor& visit) {
  for_each_page(engine, filter, [&](std::span<const RunState> page) {
    return engine.sync_wait(visit_journals(engine, page, since, visit));
  });
}

}  // namespace stepwell::app
