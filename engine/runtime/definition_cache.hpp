#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>

#include <stepwell/storage/store.hpp>

#include "definition/definition.hpp"
#include "traffic/traffic_registry.hpp"

namespace stepwell::engine {

struct AgentToolset;

/// A definition, with what has been derived from its plan.
struct LoadedDefinition {
  std::shared_ptr<const Definition> definition;
  /// By agent, and by which of its tools are declared to the model.
  std::map<std::pair<const workflows::Agent*, std::string>, std::shared_ptr<const AgentToolset>> toolsets;
  std::map<const workflows::Tool*, TrafficControl> tool_controls;
};

/// Holds one copy of each definition that is in use, and of up to `capacity` recently used ones.
class DefinitionCache {
 public:
  static constexpr std::size_t capacity = 64;

  /// Returns the entry for the hash of `definition`, which may hold an earlier, equal definition.
  std::shared_ptr<LoadedDefinition> add_definition(std::shared_ptr<const Definition> definition);
  /// Reads and compiles the definition on a miss. Throws `StoreError`.
  Task<std::shared_ptr<LoadedDefinition>> load_definition(storage::Store& store, std::string hash);

 private:
  struct Entry {
    std::shared_ptr<LoadedDefinition> loaded;
    std::uint64_t last_use = 0;
  };

  std::map<std::string, Entry> entries_;
  std::uint64_t use_count_ = 0;
};

}  // namespace stepwell::engine
