#pragma once

#include <filesystem>
#include <memory>
#include <string>

#include <stepwell/engine/engine_options.hpp>
#include <stepwell/engine/options.hpp>
#include <stepwell/engine/scheduling.hpp>
#include <stepwell/models/providers.hpp>
#include <stepwell/storage/store.hpp>
#include <stepwell/tools/functions.hpp>
#include <stepwell/tools/mcp.hpp>

#include "common/cancellation_scope.hpp"
#include "journal/run_reader.hpp"
#include "runtime/definition_cache.hpp"
#include "traffic/file_descriptor_wait_queue.hpp"

namespace stepwell::engine {

/// What all the runs of one engine share. Use it only on `executor`.
class EngineServices {
 public:
  EngineServices(Executor engine_executor, Tools registered_tools, EngineOptions engine_options);

  /// The store is opened on demand, so that a request that is refused leaves no file behind.
  storage::Store& open_store(storage::IfMissing if_missing);
  /// Opens the store if it exists.
  bool has_store();
  /// Requires an open store.
  storage::Store& get_store() const { return *store_; }
  Task<std::shared_ptr<LoadedDefinition>> load_definition(std::string hash) {
    return definitions.load_definition(*store_, std::move(hash));
  }

  /// 32 hex digits.
  std::string generate_id() const;
  /// Reads `file` again if it has changed.
  std::shared_ptr<models::Model> load_scripted_model(const std::filesystem::path& file);
  /// Passes a committed event to the log and to `EngineOptions::on_event`.
  void publish_event(const RunInfo& run, const Event& event) const;

  const Executor executor;
  const Tools tools;
  const EngineOptions options;
  const std::shared_ptr<Clock> clock;
  std::weak_ptr<void> owner;  ///< of these services; work that nothing awaits keeps it alive
  CancellationScope shutdown;
  AsyncConditionVariable work_ended;  ///< notified when something that a shutdown waits for has ended
  BackgroundTasks background_tasks{executor, owner, work_ended};
  TrafficRegistry traffic{{*clock, store_, background_tasks, shutdown.get_drain_token()}};
  /// Gets each waiter that a commit of this engine has woken.
  std::function<void(const storage::Waiter&)> on_waiter_woken;
  RunReader reader;
  DefinitionCache definitions;
  FileDescriptorWaitQueue descriptor_queue;
  tools::FunctionRunner functions;
  http::Client http{executor};  ///< for tools
  tools::mcp::Client mcp{executor};
  models::ModelFactory providers;

 private:
  struct ScriptedModel {
    std::filesystem::file_time_type modified_at;
    std::shared_ptr<models::Model> model;
  };

  std::unique_ptr<storage::Store> store_;
  LruCache<std::filesystem::path, ScriptedModel> scripted_models_{DefinitionCache::capacity};
  std::function<void(const RunInfo&, const Event&)> log_event_;
};

}  // namespace stepwell::engine
