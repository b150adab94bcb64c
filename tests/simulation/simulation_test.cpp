// STEPWELL_SEEDS="FIRST COUNT" selects the seeds. With a count of 1, the trace is printed.
#include <format>
#include <iostream>
#include <sstream>

#include "scenarios.hpp"
#include "support/matchers.hpp"
#include "support/temporary_directory.hpp"

namespace stepwell::simulation {
namespace {

using Scenario = SimulationResult (*)(std::uint64_t seed, const std::filesystem::path& directory);

SimulationResult simulate_default_workflow(std::uint64_t seed, const std::filesystem::path& directory) {
  return simulate_workflow(seed, directory);
}

void check_no_violations(const SimulationResult& result) {
  CHECK_THAT(result.violations, Catch::Matchers::Equals(std::vector<std::string>()));
}

/// Unless fewer than `default_seed_count` seeds are selected, each of `expected_labels` must be tallied.
void check_seeds(Scenario scenario, std::uint64_t default_seed_count, const std::vector<std::string>& expected_labels) {
  std::uint64_t first_seed = 0;
  std::uint64_t seed_count = default_seed_count;
  if (const char* seed_range = std::getenv("STEPWELL_SEEDS")) {
    std::istringstream(seed_range) >> first_seed >> seed_count;
  }

  const test::TemporaryDirectory directory;
  std::map<std::string, std::int64_t> tally;
  for (std::uint64_t seed = first_seed; seed < first_seed + seed_count; ++seed) {
    CAPTURE(seed);
    const SimulationResult result = scenario(seed, directory.path());
    if (seed_count == 1) std::cout << result.trace;
    check_no_violations(result);
    for (const auto& [label, occurrence_count] : result.tally) tally[label] += occurrence_count;
  }
  std::cout << std::format("{}\n", tally);

  if (seed_count < default_seed_count) return;
  for (const std::string& label : expected_labels) {
    CAPTURE(label);
    CHECK(tally[label] > 0);
  }
}

TEST_CASE("no seed violates an invariant in a random workflow") {
  check_seeds(simulate_default_workflow, 300,
              {"crash", "partition", "fenced", "interrupt", "store_error", "effect", "undo", "succeeded", "failed",
               "cancelled", "wait for in_doubt", "wait for key", "wait for approval", "already_decided",
               "stale_decision", "expired", "wait reopened", "tool 429", "tool 5xx"});
}

TEST_CASE("no seed violates an invariant under load") {
  check_seeds(simulate_load, 60,
              {"crash",
               "partition",
               "fenced",
               "interrupt",
               "store_error",
               "cancelled",
               "clock step back",
               "clock step forward",
               "clock step during a request",
               "model 429",
               "model 429 with Retry-After",
               "model 503",
               "tool 429",
               "tool 429 with Retry-After",
               "tool 500",
               "tool 503",
               "fallback",
               "wait for key",
               "wait for permit",
               "wait for rate_limit",
               "wait for outage",
               "wait for timer",
               "outage outlasted 3 attempts",
               "failed after attempts",
               "failed after retry_for",
               "session continued",
               "business key passed on",
               "tenants competed",
               "priority applied",
               "a service's concurrency reached",
               "a service's rate reached",
               "a worker's concurrency reached",
               "a tenant's concurrency reached",
               "cost_per_day reached"});
}

// A change to the engine's store operations changes every schedule. These seeds still select the same workflows.
TEST_CASE("the workflows that exposed past bugs violate no invariant") {
  const test::TemporaryDirectory directory;
  const std::uint64_t seed = GENERATE(4951, 8353, 32688, 92330, 328940, 482422, 587052, 719065, 1028967);
  CAPTURE(seed);
  const Features features{.faulty_decisions = seed == 92330, .item_errors = seed == 92330, .service_faults = false};
  check_no_violations(simulate_workflow(seed, directory.path(), features));
}

TEST_CASE("a summary does not split a turn after an earlier part of the session has grown") {
  const test::TemporaryDirectory directory;
  const Features features{.faulty_decisions = false, .item_errors = false, .service_faults = false};
  check_no_violations(simulate_workflow(482422, directory.path(), features, 255));
}

TEST_CASE("a run that is claimed again holds no slot while it waits for its earlier claim to end") {
  const test::TemporaryDirectory directory;
  check_no_violations(simulate_load(GENERATE(11065, 18931), directory.path()));
}

TEST_CASE("a run past its crash limit still applies the resolution of a call in doubt") {
  const test::TemporaryDirectory directory;
  check_no_violations(simulate_default_workflow(GENERATE(11425, 24713), directory.path()));
}

TEST_CASE("the same seed gives the same trace") {
  const auto [scenario, seed_count] =
      GENERATE(table<Scenario, std::uint64_t>({{simulate_default_workflow, 15}, {simulate_load, 3}}));
  const test::TemporaryDirectory first_directory;
  const test::TemporaryDirectory second_directory;
  std::string previous_trace;
  for (std::uint64_t seed = 0; seed < seed_count; ++seed) {
    CAPTURE(seed);
    const std::string trace = scenario(seed, first_directory.path()).trace;
    CHECK(trace == scenario(seed, second_directory.path()).trace);
    CHECK(trace != std::exchange(previous_trace, trace));
  }
}

}  // namespace
}  // namespace stepwell::simulation
