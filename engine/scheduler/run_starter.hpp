#pragma once

#include <memory>
#include <optional>
#include <string>

#include "scheduler/initial_events.hpp"
#include "scheduler/worker.hpp"

namespace stepwell::engine {

/// Creates runs and forks, and executes or queues them. An id that is taken resumes that run, if its request was the
/// same.
class RunStarter {
 public:
  RunStarter(EngineServices& services, RunManager& manager, Worker& worker)
      : services_(services), manager_(manager), worker_(worker) {}

  Task<RunState> start_run(std::shared_ptr<const Definition> definition, Json input, RunOptions options);
  Task<RunState> resume_run(std::string id, RunOptions options);
  /// A null `definition` stands for that of the source run.
  Task<RunState> fork_run(std::string source_id, Fork fork, std::shared_ptr<const Definition> definition,
                          RunOptions options);

 private:
  struct StartRequest {
    std::shared_ptr<const Definition> definition;
    RunOptions options;
    std::optional<Json> input;  ///< a fork has none, and comes with its `new_run`
    NewRun new_run;
  };
  struct CreatedRun {
    std::optional<RunLockTable::Lock> lock;
    std::shared_ptr<RunContext> run;  ///< null if the id is taken
    bool has_tenant_limits = false;
  };

  Task<RunState> process_request(std::unique_ptr<StartRequest> request);
  Task<CreatedRun> create_run(StartRequest& request);
  Task<RunState> resume_existing(StartRequest& request);

  EngineServices& services_;
  RunManager& manager_;
  Worker& worker_;
  RunQueries queries_{services_};
  std::weak_ptr<void> offloaded_creations_;  // alive while any is in progress
};

}  // namespace stepwell::engine
