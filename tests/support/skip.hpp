// Catch2 2 cannot skip a test case, so the test programs count skips themselves.
#pragma once

#include <string_view>

namespace stepwell::test {

/// Reports that all or part of the current test case cannot run, because of `reason`; the caller then returns. Unless
/// a test fails, the program exits with 77, which CTest reports as skipped. Thread-safe.
void skip_test(std::string_view reason);

}  // namespace stepwell::test
