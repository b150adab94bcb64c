#include "runtime/engine_services.hpp"

#include <stepwell/base/digest.hpp>
#include <stepwell/base/file.hpp>
#include <stepwell/workflows/compile.hpp>

#include "runtime/event_logger.hpp"

namespace stepwell::engine {

EngineServices::EngineServices(Executor engine_executor, Tools registered_tools, EngineOptions engine_options)
    : executor(std::move(engine_executor)),
      tools(std::move(registered_tools)),
      options(std::move(engine_options)),
      clock(options.clock ? options.clock(executor) : make_real_clock(executor)),
      functions(executor, options.tool_threads),
      providers(executor),
      log_event_(make_event_logger(options.log)) {}

storage::Store& EngineServices::open_store(storage::IfMissing if_missing) {
  if (!store_) store_ = options.store ? options.store(executor) : storage::open_store(executor, options.db, if_missing);
  return *store_;
}

bool EngineServices::has_store() try {
  open_store(storage::IfMissing::fail);
  return true;
} catch (const Error& error) {
  if (error.code() != "no_store") throw;
  return false;
}

std::string EngineServices::generate_id() const { return options.random ? options.random() : generate_random_hex(16); }

std::shared_ptr<models::Model> EngineServices::load_scripted_model(const std::filesystem::path& file) {
  std::error_code ignored;
  const auto modified_at = std::filesystem::last_write_time(file, ignored);
  if (const ScriptedModel* entry = scripted_models_.find(file); entry != nullptr && entry->modified_at == modified_at)
    return entry->model;
  auto model = models::make_scripted_model(workflows::read_data(read_file(file), file), file);
  scripted_models_.insert(file, {modified_at, model});
  return model;
}

void EngineServices::publish_event(const RunInfo& run, const Event& event) const {
  if (log_event_) log_event_(run, event);
  if (options.on_event) options.on_event(run, event);
}

}  // namespace stepwell::engine
