#pragma once

#include <memory>
#include <stop_token>

#include <stepwell/storage/store.hpp>

#include "common/background_tasks.hpp"

namespace stepwell::engine {

/// What the limits that processes share need from their engine.
struct TrafficEnvironment {
  Clock& clock;
  const std::unique_ptr<storage::Store>& store;  ///< open by the time that a permit is requested
  BackgroundTasks& tasks;
  std::stop_token shutdown;
};

}  // namespace stepwell::engine
