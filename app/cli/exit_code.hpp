#pragma once

#include <stepwell/base/error.hpp>
#include <stepwell/engine/run_state.hpp>

namespace stepwell::app {

namespace exit_code {
inline constexpr int succeeded = 0;
inline constexpr int failed = 1;
inline constexpr int bad_request = 2;
inline constexpr int waiting = 3;
inline constexpr int owned = 4;
inline constexpr int interrupted = 130;
}  // namespace exit_code

int get_exit_code(Status status);
int get_exit_code(const Error& error);
/// Returns the more severe of two exit codes.
int combine_exit_codes(int first, int second);

}  // namespace stepwell::app
