// The simulations. Each runs the real engine in several processes, on one thread and a virtual clock, and writes its
// workflow files to `directory`.
#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "seeded_random.hpp"

namespace stepwell::simulation {

using Tally = std::map<std::string, int>;  ///< occurrences of each fault, error code, wait kind and final status

struct SimulationResult {
  std::vector<std::string> violations;
  std::string trace;  ///< the workflows, every event with its time, and every inbox message
  Tally tally;
};

/// Two runs of a random workflow. `seed` selects the workflow and the fault rates. It also selects the schedule, which
/// is every later random choice, unless `schedule_seed` is not 0.
SimulationResult simulate_workflow(std::uint64_t seed, const std::filesystem::path& directory, Features features = {},
                                   std::uint64_t schedule_seed = 0);

/// Many simple runs of several tenants, which compete for workers, keys and unreliable services.
SimulationResult simulate_load(std::uint64_t seed, const std::filesystem::path& directory);

}  // namespace stepwell::simulation
