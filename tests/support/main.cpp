// The entry point of every Catch2 test program.
#include <atomic>
#include <print>

#if __has_include(<catch2/catch_all.hpp>)
#include <catch2/catch_all.hpp>
#else
#define CATCH_CONFIG_RUNNER
#include <catch2/catch.hpp>
#endif

#include "skip.hpp"

namespace {

constexpr int skipped_exit_code = 77;
std::atomic<int> skip_count = 0;

}  // namespace

void stepwell::test::skip_test(std::string_view reason) {
  ++skip_count;
  std::println(stderr, "SKIPPED {}: {}", Catch::getResultCapture().getCurrentTestName(), reason);
}

int main(int argc, char** argv) {
  // Catch2 2 returns the number of failures, which could be mistaken for `skipped_exit_code`.
  if (Catch::Session().run(argc, argv) != 0) return 1;
  return skip_count > 0 ? skipped_exit_code : 0;
}
