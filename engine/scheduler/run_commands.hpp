#pragma once

#include <string>

#include "scheduler/worker.hpp"

namespace stepwell::engine {

/// Changes runs that another process may own, through their inboxes.
class RunCommands {
 public:
  RunCommands(EngineServices& services, RunManager& manager, Worker& worker)
      : services_(services), manager_(manager), worker_(worker) {}

  Task<RunState> submit_decision(std::string id, std::string path, Decision decision);
  /// Also executes the cancel or the rollback, unless the run's owner does.
  Task<RunState> stop_run(std::string id, StopMode mode, std::string author, CallerRoles roles);
  Task<std::int64_t> prune_runs(Duration older_than);
  Task<> set_tenant_limits(std::string tenant, TenantLimits limits);

 private:
  EngineServices& services_;
  RunManager& manager_;
  Worker& worker_;
  RunQueries queries_{services_};
};

}  // namespace stepwell::engine
