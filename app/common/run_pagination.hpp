// Paginated iteration over runs, newest first. Both functions ignore `filter.limit`, and stop when `visit` returns
// false.
#pragma once

#include <functional>
#include <span>

#include <stepwell/engine/engine.hpp>

namespace stepwell::app {

void for_each_run(Engine& engine, const RunFilter& filter, const std::function<bool(const RunState&)>& visit);

using JournalVisitor = std::function<bool(const RunState&, std::span<const Event>)>;
/// Skips runs that last stopped before `since`. `visit` runs on the engine's executor, so it must not call the engine.
void for_each_journal(Engine& engine, const RunFilter& filter, Time since, const JournalVisitor& visit);

}  // namespace stepwell::app
