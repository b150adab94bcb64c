#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include <stepwell/base/time.hpp>

namespace stepwell::http {

/// An incremental, linear-time parser of server-sent events. Not thread-safe.
class SseReader {
 public:
  /// Called for each event that has data. `name` is empty if it has none. The views are valid only during the call.
  using Handler = std::function<void(std::string_view name, std::string_view data)>;

  explicit SseReader(Handler handler) : handler_(std::move(handler)) {}

  /// Parses the next `bytes`, which may end anywhere. Throws only what the handler throws.
  void feed(std::string_view bytes);
  /// Ends the pending event at the end of the stream, for servers that omit the last blank line.
  void finish();

  /// For a caller that limits memory use.
  std::size_t get_buffered_bytes() const noexcept { return line_.size() + data_.size() + unparsed_lines_.size(); }
  /// The lines that were neither fields nor comments. Some servers abort a stream with a bare JSON error.
  const std::string& get_unparsed_lines() const noexcept { return unparsed_lines_; }
  /// For reconnecting: the id as of the last complete event, and the delay that the server requested.
  const std::string& get_last_id() const noexcept { return last_id_; }
  std::optional<Duration> get_retry_delay() const noexcept { return retry_; }

 private:
  void read_line(std::string_view line);
  void dispatch_event();

  Handler handler_;
  std::string line_, name_, data_, unparsed_lines_, last_id_;
  std::optional<std::string> id_;
  std::optional<Duration> retry_;
  bool first_line_ = true;
  bool after_cr_ = false;
};

}  // namespace stepwell::http
