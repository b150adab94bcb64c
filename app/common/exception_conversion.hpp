#pragma once

#include <exception>
#include <new>

#include <stepwell/base/error.hpp>

namespace stepwell::app {

/// Converts an `exception` that is not an `Error` to an `internal_error`.
inline Error make_internal_error(const std::exception& exception) {
  const bool is_out_of_memory = dynamic_cast<const std::bad_alloc*>(&exception) != nullptr;
  return {"internal_error", is_out_of_memory
                                ? "the process ran out of memory; raise its memory limit, or use smaller values"
                                : exception.what()};
}

}  // namespace stepwell::app
