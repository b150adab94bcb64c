#include "reader.hpp"

#include <algorithm>
#include <utility>

#include <stepwell/base/text.hpp>

#include "error_classifier.hpp"

namespace stepwell::models {
namespace {

bool is_error(const Json& value) {
  return value["error"].size() > 0 || !value["error"].string_or("").empty() || value["type"].string_or("") == "error" ||
         value["object"].string_or("") == "error";
}

/// Groq returns an error where other providers return the model's invalid output.
std::optional<Reply> parse_failed_generation(const Json& error) {
  const std::string_view code = error["code"].string_or("");
  if (code != "tool_use_failed" && code != "json_validate_failed") return std::nullopt;
  return Reply{.message = {.role = Role::assistant, .text = std::string(error["failed_generation"].string_or(""))},
               .finish_reason = code == "tool_use_failed" ? FinishReason::malformed : FinishReason::complete};
}

}  // namespace

ReplyReader::ReplyReader(const Dialect& dialect, const std::function<void(std::string_view)>& on_text)
    : dialect_(dialect), on_text_(on_text), decoder_(dialect.create_decoder(builder_)) {}

bool ReplyReader::feed(int status, std::string_view bytes) {
  if (!stream_ && body_.empty()) {
    // Some servers send whitespace to keep the connection alive until the reply is ready.
    bytes.remove_prefix(std::min(bytes.find_first_not_of(" \t\r\n"), bytes.size()));
    if (bytes.empty()) return true;
    if (status < 300 && bytes.front() != '{' && bytes.front() != '[') {
      stream_.emplace([this](std::string_view name, std::string_view data) { read_event(name, data); });
    }
  }
  if (stream_) {
    stream_->feed(bytes);
  } else {
    body_ += bytes;
  }
  if (std::max({body_.size(), builder_.get_buffered_bytes(), stream_ ? stream_->get_buffered_bytes() : 0}) >
      max_reply_bytes) {
    error_ = ModelError{ModelError::Kind::too_large, "the reply is larger than 16 MiB"};
  }
  emit_pending_text();
  return expects_more();
}

void ReplyReader::read_event(std::string_view name, std::string_view data) {
  data = trim(data);
  if (!expects_more() || data.empty()) return;
  ++event_count_;
  if (data == "[DONE]") {
    builder_.has_ended = true;
    return;
  }
  const auto event = Json::try_parse(data);
  if (name == "error" || (event && is_error(*event))) {
    builder_.error = event && event->size() > 0 ? extract_error(*event) : Json(data);
  } else if (event && event->is_object()) {
    try {
      decoder_->read_event(*event);
    } catch (const Error& error) {
      error_ = make_malformed_error(error.what());
    }
  } else if (name != "ping" && name != "keepalive") {
    error_ = make_malformed_error("an event is not a JSON object");
  }
}

void ReplyReader::read_body(int status) {
  const auto body = Json::try_parse(body_);
  if (status >= 300) {
    // An HTML error page adds nothing to the status.
    const bool is_plain_text = !body_.starts_with('<') && !body_.starts_with('{');
    builder_.error = body && body->size() > 0 ? extract_error(*body) : Json(is_plain_text ? trim(body_) : "");
    if (builder_.error.is_null()) builder_.error = "";
  } else if (!body) {
    error_ = make_malformed_error(body_.empty() ? "it is empty" : "it is not JSON");
  } else if (is_error(*body) || is_error((*body)[0])) {
    builder_.error = extract_error(*body);
  } else {
    decoder_->read_body(*body);
  }
}

void ReplyReader::close_stream() {
  const bool was_valid = !error_;
  stream_->finish();
  const bool is_event_truncated = was_valid && std::exchange(error_, std::nullopt);
  if (!was_valid || !builder_.error.is_null()) return;
  if (const auto unparsed = Json::try_parse(stream_->get_unparsed_lines()); unparsed && is_error(*unparsed)) {
    builder_.error = extract_error(*unparsed);
    return;
  }
  decoder_->finish_stream();
  if (event_count_ == 0 && !stream_->get_unparsed_lines().empty()) {
    error_ = make_malformed_error("it is neither JSON nor a stream of events");
  } else if (!builder_.is_complete || is_event_truncated) {
    error_ = ModelError{ModelError::Kind::unavailable, "the stream ended before the reply did"};
  }
}

AttemptResult ReplyReader::build_result(const http::Response& head, const std::string& origin) {
  try {
    if (stream_) {
      close_stream();
    } else if (!error_) {
      read_body(head.status);
    }
    if (!builder_.error.is_null()) {
      if (auto reply = parse_failed_generation(builder_.error)) return std::move(*reply);
      return classify_error(head, builder_.error);
    }
    if (error_) return std::move(*error_);
    return builder_.build_reply(origin);
  } catch (const Error& error) {
    return make_malformed_error(error.what());
  }
}

AttemptResult ReplyReader::finish(const http::Response& head, const std::string& origin) {
  AttemptResult attempt = build_result(head, origin);
  std::string& id = std::visit([](auto& outcome) -> std::string& { return outcome.request_id; }, attempt);
  for (const char* name : {"request-id", "x-request-id"}) {
    if (const std::string_view value = head.header(name); !value.empty()) id = value;
  }
  if (const auto* reply = std::get_if<Reply>(&attempt)) {
    if (!has_emitted_text_ && on_text_) builder_.pending_text = reply->message.text;
    emit_pending_text();
  }
  return attempt;
}

ModelError ReplyReader::make_malformed_error(std::string_view reason) const {
  return {ModelError::Kind::malformed_response,
          "the reply is not in the " + std::string(dialect_.api) + " dialect: " + std::string(reason)};
}

void ReplyReader::emit_pending_text() {
  if (builder_.pending_text.empty()) return;
  has_emitted_text_ = true;
  if (on_text_) on_text_(builder_.pending_text);
  builder_.pending_text.clear();
}

}  // namespace stepwell::models
