// The interface of a wire dialect: a request encoder and a response decoder, neither of which does I/O.
#pragma once

#include <memory>
#include <string>
#include <string_view>

#include <stepwell/base/http.hpp>
#include <stepwell/models/model.hpp>

#include "reply_builder.hpp"
#include "target.hpp"

namespace stepwell::models {

/// Decodes one response into a `ReplyBuilder`: by `read_body`, or by `read_event` for each event and then
/// `finish_stream`. It gets only the errors that a dialect nests in a reply. Throws `Error` on input of another shape.
class Decoder {
 public:
  explicit Decoder(ReplyBuilder& builder) : builder_(builder) {}
  virtual ~Decoder() = default;

  virtual void read_body(const Json& body) = 0;
  virtual void read_event(const Json& event) = 0;
  virtual void finish_stream() = 0;

 protected:
  ReplyBuilder& builder_;
};

struct Dialect {
  std::string_view api;
  /// Returns the suffix to append to `base`, a URL without a query.
  std::string (*make_path)(std::string_view base, const Target& target, bool stream);
  /// Returns the API key header, unless `key` is empty, and any other that the dialect requires.
  http::Headers (*make_headers)(const Target& target, const std::string& key);
  std::string (*encode)(const Target& target, const Request& request, bool stream);
  std::unique_ptr<Decoder> (*create_decoder)(ReplyBuilder& builder);
  /// Optional. Returns whether the provider requires `request` to be streamed.
  bool (*requires_stream)(const Target& target, const Request& request) = nullptr;
};

template <class T>
std::unique_ptr<Decoder> make_decoder(ReplyBuilder& builder) {
  return std::make_unique<T>(builder);
}

extern const Dialect openai_chat;
extern const Dialect openai_responses;
extern const Dialect anthropic;
extern const Dialect gemini;

}  // namespace stepwell::models
