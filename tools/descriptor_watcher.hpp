#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>

#include <boost/asio/posix/stream_descriptor.hpp>

#include "process.hpp"

namespace stepwell::tools {

/// Owns a descriptor, and calls `on_ready` when it is readable or writable, but never after destruction.
class DescriptorWatcher {
 public:
  enum class Direction : std::uint8_t { reading, writing };

  DescriptorWatcher(const Executor& executor, Descriptor descriptor, Direction direction,
                    std::function<void()> on_ready);

  /// Schedules one call of `on_ready`, unless one is pending.
  void watch();
  /// Leaves no operation pending.
  void cancel_wait();

  int get() { return stream_.native_handle(); }
  bool is_open() const { return stream_.is_open(); }
  void close();
  /// Appends the available bytes to `text`, up to the capacity of a pipe. Closes the descriptor at end of file.
  void read_into(std::string& text);

 private:
  struct Callback {
    std::function<void()> on_ready;
    bool is_pending = false;
  };

  boost::asio::posix::stream_descriptor stream_;
  Direction direction_;
  std::shared_ptr<Callback> callback_;
};

}  // namespace stepwell::tools
