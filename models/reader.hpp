#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include <stepwell/base/sse.hpp>

#include "dialect.hpp"

namespace stepwell::models {

inline constexpr std::size_t max_reply_bytes = std::size_t{16} << 20;
/// A stream wraps every token in a few hundred bytes, so its raw size has a higher limit.
inline constexpr std::size_t max_stream_bytes = 8 * max_reply_bytes;

/// Decodes one response body into a `Reply` or a `ModelError`, without I/O. The first byte, not the request or
/// `Content-Type`, decides whether the body is JSON or an event stream.
class ReplyReader {
 public:
  /// `on_text` may be empty, and outlives the reader.
  ReplyReader(const Dialect& dialect, const std::function<void(std::string_view)>& on_text);
  ReplyReader(const ReplyReader&) = delete;
  ReplyReader& operator=(const ReplyReader&) = delete;

  /// Consumes the next `bytes` of the body. Returns false once no more input is needed.
  bool feed(int status, std::string_view bytes);
  /// The message of a returned `ModelError` is not yet redacted or escaped.
  AttemptResult finish(const http::Response& head, const std::string& origin);
  /// Whether the bytes so far contain a refusal part or finish reason.
  bool has_refusal() const { return builder_.finish_reason == FinishReason::refused; }

 private:
  bool expects_more() const { return !error_ && !builder_.has_ended && builder_.error.is_null(); }
  void read_event(std::string_view name, std::string_view data);
  void read_body(int status);
  void close_stream();
  AttemptResult build_result(const http::Response& head, const std::string& origin);
  ModelError make_malformed_error(std::string_view reason) const;
  void emit_pending_text();

  const Dialect& dialect_;
  const std::function<void(std::string_view)>& on_text_;
  ReplyBuilder builder_;
  std::unique_ptr<Decoder> decoder_;
  std::optional<http::SseReader> stream_;
  std::string body_;
  std::size_t event_count_ = 0;
  bool has_emitted_text_ = false;
  std::optional<ModelError> error_;
};

}  // namespace stepwell::models
