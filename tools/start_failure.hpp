#pragma once

#include <system_error>

#include <stepwell/tools/command.hpp>

namespace stepwell::tools {

/// Returns the outcome of an attempt whose `Process` constructor threw `error`.
AttemptResult make_start_failure(const Program& program, const std::system_error& error);

}  // namespace stepwell::tools
