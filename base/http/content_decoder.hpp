// Decompresses a response body as it arrives.
#pragma once

#include <cstddef>
#include <expected>
#include <functional>
#include <memory>
#include <string_view>
#include <vector>

#include <stepwell/base/http.hpp>

namespace stepwell::http {

/// Reverses the `gzip` and `deflate` codings that `Content-Encoding` and `Transfer-Encoding` list.
class ContentDecoder {
 public:
  /// A failure's `message` is a predicate whose subject is the response, such as "is over 100 bytes when decompressed".
  using Status = std::expected<void, Failure>;
  using Sink = std::function<void(std::string_view bytes)>;

  /// `max_bytes` limits the output of each coding. `sink` receives the decoded bytes.
  ContentDecoder(const Headers& headers, std::size_t max_bytes, Sink sink);
  ~ContentDecoder();

  /// Decodes the next part of the body. Do not call it again after a failure.
  Status write(std::string_view bytes);
  /// Fails if the body ended inside a compressed stream.
  Status finish() const;

 private:
  struct Stage;
  Status write_stage(std::size_t index, std::string_view bytes);

  std::vector<std::unique_ptr<Stage>> stages_;  // in decoding order
  std::size_t max_bytes_;
  Sink sink_;
  Status header_status_;
};

}  // namespace stepwell::http
