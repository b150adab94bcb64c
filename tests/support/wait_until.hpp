#pragma once

#include <chrono>
#include <functional>
#include <thread>

#include "support/text_files.hpp"

namespace stepwell::test {

/// Polls `condition` until it is true. Returns false if `timeout` expires first.
inline bool wait_until(const std::function<bool()>& condition,
                       std::chrono::seconds timeout = std::chrono::seconds(60)) {
  const auto deadline = std::chrono::steady_clock::now() + timeout;
  while (!condition()) {
    if (std::chrono::steady_clock::now() > deadline) return false;
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
  }
  return true;
}

}  // namespace stepwell::test
