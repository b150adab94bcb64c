#pragma once

#include <cstddef>
#include <cstdint>

#include <stepwell/storage/store.hpp>

namespace stepwell::engine {

/// How much of a run's journal and inbox a projection reflects.
struct JournalPosition {
  static std::size_t estimate_bytes(const storage::EventRow& row) {
    constexpr std::size_t overhead_bytes = 256;
    return row.text.size() + row.data.size() + overhead_bytes;
  }
  void advance(std::size_t event_bytes) {
    ++event_count;
    byte_count += event_bytes;
  }

  std::int64_t event_count = 0;
  std::size_t inbox_offset = 0;
  std::size_t byte_count = 0;  ///< an estimate of the projection's memory
};

}  // namespace stepwell::engine
