#include "traffic/traffic_registry.hpp"

#include <format>
#include <ranges>

#include <stepwell/base/digest.hpp>

namespace stepwell::engine {
namespace {

constexpr std::size_t max_unused_entry_count = 1024;

/// Finds or adds the entry for `key`. Now and then an addition evicts the entries for which `is_unused` holds.
template <class T>
std::shared_ptr<T>& find_or_add_entry(std::map<std::string, std::shared_ptr<T>>& entries, const std::string& key,
                                      const auto& is_unused) {
  if (entries.size() % max_unused_entry_count == 0 && !entries.contains(key))
    std::erase_if(entries,
                  [&](const auto& entry) { return entry.second.use_count() == 1 && is_unused(*entry.second); });
  return entries[key];
}

}  // namespace

TrafficControl TrafficRegistry::get_tool_control(const workflows::Tool& tool) {
  const std::string& directory = tool.file->directory.native();
  return {get_target(tool.name, "", directory), get_throttle("tool " + tool.name, directory, tool.policy)};
}

TrafficControl TrafficRegistry::get_model_control(const std::string& model, const std::string& base_url,
                                                  const workflows::CallPolicy& policy) {
  return {get_target("", model, base_url),
          get_throttle("provider " + model.substr(0, model.find(':')), base_url, policy)};
}

std::shared_ptr<Target> TrafficRegistry::get_target(const std::string& tool, const std::string& model,
                                                    const std::string& location) {
  const std::string key = "pause/" + compute_digest({tool, model, location});
  auto& target = find_or_add_entry(targets_, key, [](const Target&) { return true; });
  if (!target) target = std::make_shared<Target>(tool, model, std::make_shared<Backpressure>(environment_, key));
  return target;
}

std::shared_ptr<Throttle> TrafficRegistry::get_throttle(const std::string& name, const std::string& location,
                                                        const workflows::CallPolicy& policy) {
  if (!policy.concurrency && !policy.rate) return nullptr;
  const workflows::Rate rate = policy.rate.value_or(workflows::Rate());
  const std::string limits = std::format("{} {}/{}", policy.concurrency.value_or(0), rate.count, rate.per.count());
  const std::string key = "permits/" + compute_digest({name, location, limits});
  auto& throttle = find_or_add_entry(throttles_, key, [](const Throttle& each) { return !each.is_active(); });
  if (!throttle) throttle = std::make_shared<Throttle>(environment_, key, policy);
  return throttle;
}

std::vector<CircuitState> TrafficRegistry::list_circuits() const {
  const Time now = environment_.clock.get_monotonic_time();
  std::map<std::pair<std::string, std::string>, CircuitState> by_name;
  for (const auto& [key, target] : targets_) {
    CircuitState& state = by_name.try_emplace({target->tool, target->model}, target->tool, target->model).first->second;
    state.waiting_call_count += target->waiting_call_count;
    if (target->breaker.has_open_circuit(now)) {
      state.mode = CircuitState::Mode::open;
    } else if (state.mode == CircuitState::Mode::closed &&
               target->backpressure->get_remaining_pause() > Duration::zero()) {
      state.mode = CircuitState::Mode::paused;
    }
  }
  return {std::from_range, by_name | std::views::values};
}

}  // namespace stepwell::engine
