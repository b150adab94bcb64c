#include "runtime/definition_cache.hpp"

#include <algorithm>

namespace stepwell::engine {

std::shared_ptr<LoadedDefinition> DefinitionCache::add_definition(std::shared_ptr<const Definition> definition) {
  Entry& entry = entries_[definition->hash];
  entry.last_use = ++use_count_;
  if (entry.loaded) return entry.loaded;

  auto loaded = entry.loaded = std::make_shared<LoadedDefinition>(std::move(definition));
  const auto is_in_use = [](const auto& each) { return each.second.loaded.use_count() > 1; };
  const auto get_rank = [&](const auto& each) { return std::pair(is_in_use(each), each.second.last_use); };
  while (entries_.size() > capacity) {
    const auto oldest = std::ranges::min_element(entries_, {}, get_rank);
    if (is_in_use(*oldest)) break;
    entries_.erase(oldest);
  }
  return loaded;
}

Task<std::shared_ptr<LoadedDefinition>> DefinitionCache::load_definition(storage::Store& store, std::string hash) {
  if (const auto found = entries_.find(hash); found != entries_.end())
    co_return add_definition(found->second.loaded->definition);
  auto restored = Definition::restore(co_await store.read_definition(hash));
  if (restored->hash != hash) throw StoreError("the run's definition is damaged");
  co_return add_definition(std::move(restored));
}

}  // namespace stepwell::engine
