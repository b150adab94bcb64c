#pragma once

#include "scheduler/run_commands.hpp"
#include "scheduler/run_starter.hpp"

namespace stepwell::engine {

/// The parts of an engine. Use them only on its executor.
struct Scheduler {
  Scheduler(Executor executor, Tools tools, EngineOptions options)
      : services(std::move(executor), std::move(tools), std::move(options)) {
    services.on_waiter_woken = [this](const storage::Waiter& waiter) {
      if (!manager.get_poller().wake_waiter(waiter)) worker.wake_up();
    };
  }

  /// Interrupts every run, and completes when all have been released.
  Task<> shut_down() {
    services.shutdown.abort();
    while (!manager.get_locks().is_empty() || !worker.is_idle() || !services.background_tasks.is_idle())
      co_await services.work_ended.wait();
    services.background_tasks.close();
  }

  EngineServices services;
  RunQueries queries{services};
  RunManager manager{services};
  Worker worker{services, manager};
  RunStarter starter{services, manager, worker};
  RunCommands commands{services, manager, worker};
};

}  // namespace stepwell::engine
