#pragma once

#include <limits>
#include <string>
#include <vector>

#include "runtime/engine_services.hpp"

namespace stepwell::engine {

/// Reads runs without owning them. A function that takes an id throws `unknown_run` or `pruned`.
class RunQueries {
 public:
  explicit RunQueries(EngineServices& services) : services_(services) {}

  Task<storage::RunRow> get_row(std::string id);
  /// True for a pruned run too. Throws neither of those errors.
  Task<bool> is_id_taken(const std::string& id);
  Task<RunState> get_state(std::string id, std::size_t max_wait_count = std::numeric_limits<std::size_t>::max());
  Task<std::vector<Event>> read_events(std::string id, std::int64_t first_seq);
  Task<std::vector<Event>> read_events(storage::RunKey run, std::int64_t first_seq);
  Task<std::shared_ptr<const Definition>> get_definition(std::string id);
  Task<std::vector<RunState>> list_runs(RunFilter filter);
  Task<SchedulerState> get_scheduler_state();
  Task<> check_health();

 private:
  EngineServices& services_;
};

}  // namespace stepwell::engine
