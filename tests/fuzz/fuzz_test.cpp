// seeds.json has each target's initial corpus, and the inputs with which the fuzzer found a bug.
#include <stepwell/base/file.hpp>

#include "support/matchers.hpp"
#include "targets.hpp"

TEST_CASE("every fuzz target accepts its seeds, complete and truncated") {
  const auto seeds = stepwell::Json::parse(stepwell::read_file(STEPWELL_SOURCE_DIR "/tests/fuzz/seeds.json"));
  for (const auto& [name, target] : stepwell::fuzz::make_all_targets()) {
    INFO(name);
    CHECK(seeds[name].size() > 0);
    for (const stepwell::Json& seed : seeds[name].items()) {
      INFO(seed);
      const std::string_view bytes = seed.as_string();
      for (std::size_t eighths = 1; eighths <= 8; ++eighths)
        CHECK_NOTHROW(target(bytes.substr(0, bytes.size() * eighths / 8)));
    }
  }
}
