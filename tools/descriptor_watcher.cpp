#include "descriptor_watcher.hpp"

#include <utility>

namespace stepwell::tools {

DescriptorWatcher::DescriptorWatcher(const Executor& executor, Descriptor descriptor, Direction direction,
                                     std::function<void()> on_ready)
    : stream_(executor, descriptor.release()),
      direction_(direction),
      callback_(std::make_shared<Callback>(Callback{std::move(on_ready)})) {
  stream_.non_blocking(true);
}

void DescriptorWatcher::watch() {
  if (!stream_.is_open() || std::exchange(callback_->is_pending, true)) return;
  using Stream = boost::asio::posix::stream_descriptor;
  stream_.async_wait(direction_ == Direction::reading ? Stream::wait_read : Stream::wait_write,
                     [weak = std::weak_ptr(callback_)](boost::system::error_code error) {
                       const auto callback = error == boost::asio::error::operation_aborted ? nullptr : weak.lock();
                       if (!callback) return;
                       callback->is_pending = false;
                       callback->on_ready();
                     });
}

void DescriptorWatcher::cancel_wait() {
  if (stream_.is_open()) stream_.cancel();
  callback_->is_pending = false;
}

void DescriptorWatcher::close() {
  boost::system::error_code ignored;
  stream_.close(ignored);
}

void DescriptorWatcher::read_into(std::string& text) {
  char block[1 << 16];
  boost::system::error_code error;
  for (int block_count = 0; block_count < 16 && stream_.is_open() && !error; ++block_count) {
    text.append(block, stream_.read_some(boost::asio::buffer(block), error));
  }
  if (error && error != boost::asio::error::would_block) close();
}

}  // namespace stepwell::tools
