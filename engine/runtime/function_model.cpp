#include "runtime/function_model.hpp"

#include <algorithm>
#include <bit>
#include <format>

#include <stepwell/base/text.hpp>

#include "common/executor_mailbox.hpp"
#include "common/printable_line.hpp"

namespace stepwell::engine {
namespace {

/// Returns the length of `bytes` without a UTF-8 sequence that its end cuts short.
std::size_t get_complete_utf8_length(std::string_view bytes) {
  for (std::size_t tail_size = 1; tail_size <= std::min<std::size_t>(3, bytes.size()); ++tail_size) {
    const auto byte = static_cast<unsigned char>(bytes[bytes.size() - tail_size]);
    if ((byte & 0xC0) == 0x80) continue;
    return std::cmp_greater(std::countl_one(byte), tail_size) ? bytes.size() - tail_size : bytes.size();
  }
  return bytes.size();
}

/// Passes the deltas of one attempt, from any thread, to `on_text` on the executor, as whole UTF-8 characters.
class DeltaForwarder {
 public:
  DeltaForwarder(const Executor& executor, const std::function<void(std::string_view)>& on_text) : on_text_(on_text) {
    if (on_text) mailbox_ = std::make_shared<ExecutorMailbox<std::string>>(executor, [this] { forward_pending(); });
  }
  DeltaForwarder(const DeltaForwarder&) = delete;
  DeltaForwarder& operator=(const DeltaForwarder&) = delete;
  ~DeltaForwarder() {
    if (mailbox_) mailbox_->close();
  }

  std::function<void(std::string_view)> make_callback() const {
    if (!mailbox_) return {};
    return [mailbox = mailbox_](std::string_view delta) {
      mailbox->update([delta](std::string& pending) { pending += delta; });
    };
  }

  /// Forwards the remaining deltas, or `reply_text` if there were none.
  void finish(std::string_view reply_text) {
    if (!mailbox_) return;
    forward_pending();
    const std::string remainder = has_deltas_ ? to_valid_utf8(incomplete_tail_) : std::string(reply_text);
    if (!remainder.empty()) on_text_(remainder);
  }

 private:
  void forward_pending() {
    std::string text = std::exchange(incomplete_tail_, {}) + mailbox_->take().value_or("");
    has_deltas_ |= !text.empty();
    const std::size_t length = get_complete_utf8_length(text);
    incomplete_tail_ = text.substr(length);
    text.resize(length);
    if (!text.empty()) on_text_(to_valid_utf8(text));
  }

  const std::function<void(std::string_view)>& on_text_;
  std::shared_ptr<ExecutorMailbox<std::string>> mailbox_;
  std::string incomplete_tail_;
  bool has_deltas_ = false;
};

/// What one execution of a provider function reads and writes. It may outlive its attempt.
struct ProviderExchange {
  ModelRequest request;
  ModelCall call;
  ModelReply reply;
  std::optional<ProviderError> error;
};

Task<Json> await_provider(ProviderFunction function, std::shared_ptr<ProviderExchange> exchange) {
  try {
    exchange->reply = co_await function.coroutine(exchange->request, exchange->call);
  } catch (const ProviderError& error) {
    exchange->error = error;
  }
  co_return Json();
}

/// Adapts `function` to `FunctionRunner`, which classifies every exception other than `ProviderError`.
ToolFunction bind_provider(const ProviderFunction& function, const std::shared_ptr<ProviderExchange>& exchange) {
  if (function.coroutine)
    return {.coroutine = [function, exchange](const Json&, Call&) { return await_provider(function, exchange); }};
  return {.plain = [function, exchange](const Json&, Call&) {
    try {
      exchange->reply = function.plain(exchange->request, exchange->call);
    } catch (const ProviderError& error) {
      exchange->error = error;
    }
    return Json();
  }};
}

models::ModelError make_provider_error(ProviderError::Kind kind, std::string_view message,
                                       std::optional<Duration> retry_after = std::nullopt) {
  constexpr std::size_t max_message_bytes = 500;
  if (retry_after) retry_after = std::clamp<Duration>(*retry_after, Duration::zero(), std::chrono::days(365));
  return {kind, make_printable_line(message, max_message_bytes), retry_after};
}

class FunctionModel final : public models::Model {
 public:
  FunctionModel(EngineServices& services, ProviderFunction function, std::string name)
      : services_(services), function_(std::move(function)), name_(std::move(name)) {}

  Task<models::AttemptResult> attempt(const models::Request& request, std::stop_token stop) override {
    using enum ProviderError::Kind;
    std::stop_source attempt_stop;
    const auto request_stop = [&attempt_stop] { attempt_stop.request_stop(); };
    const std::stop_callback on_stop(stop, request_stop);
    const Clock::Timer timer = services_.clock->schedule_timer(request.timeout, request_stop);
    DeltaForwarder deltas(services_.executor, request.on_text);
    const auto exchange = std::make_shared<ProviderExchange>(
        ModelRequest::copy_from(request, name_), ModelCall(attempt_stop.get_token(), deltas.make_callback()));

    const tools::AttemptResult outcome =
        co_await services_.functions.run_once(bind_provider(function_, exchange), attempt_stop.get_token());
    // A function that returns after a stop may have cut its reply short.
    if (stop.stop_requested()) co_return make_provider_error(stopped, "it was stopped");
    if (attempt_stop.stop_requested())
      co_return make_provider_error(unavailable, "timed out after " + format_duration(request.timeout));
    if (outcome.kind != tools::AttemptResult::Kind::result) {
      co_return make_provider_error(outcome.kind == tools::AttemptResult::Kind::refusal ? filtered : unavailable,
                                    outcome.reason);
    }
    if (const auto& error = exchange->error) {
      co_return make_provider_error(error->get_kind() == stopped ? unavailable : error->get_kind(), error->what(),
                                    error->get_retry_after());
    }
    models::AttemptResult result = convert_reply(std::move(exchange->reply));
    if (const auto* reply = std::get_if<models::Reply>(&result)) deltas.finish(reply->message.text);
    co_return result;
  }

 private:
  models::AttemptResult convert_reply(ModelReply reply) const {
    constexpr std::size_t max_request_id_bytes = 200;
    std::size_t byte_count = reply.text.size();
    for (models::ToolCall& call : reply.calls) {
      byte_count += call.arguments.size();
      // Replacing the bytes would change the arguments of an effect.
      if (!is_utf8(call.id) || !is_utf8(call.name) || !is_utf8(call.arguments))
        return make_provider_error(ProviderError::Kind::malformed_response, "a call in the reply is not valid UTF-8");
    }
    if (byte_count > tools::max_result_bytes) {
      return make_provider_error(ProviderError::Kind::too_large,
                                 std::format("the reply is over {} MiB", tools::max_result_bytes >> 20));
    }
    if (reply.opaque.depth() > Json::max_depth)
      return make_provider_error(ProviderError::Kind::malformed_response, "the reply's `opaque` is nested too deeply");
    models::TokenUsage& tokens = reply.tokens;
    for (std::int64_t* count : {&tokens.input, &tokens.output, &tokens.cached, &tokens.cache_write, &tokens.reasoning})
      *count = std::clamp<std::int64_t>(*count, 0, INT32_MAX);
    return models::Reply{.message = {.role = models::Role::assistant,
                                     .text = to_valid_utf8(reply.text),
                                     .calls = std::move(reply.calls),
                                     .origin = reply.opaque.is_null() ? "" : name_,
                                     .opaque = reply.opaque},
                         .finish_reason = reply.finish_reason,
                         .tokens = tokens,
                         .request_id = make_printable_line(reply.request_id, max_request_id_bytes)};
  }

  EngineServices& services_;
  ProviderFunction function_;
  std::string name_;
};

}  // namespace

std::shared_ptr<models::Model> make_function_model(EngineServices& services, ProviderFunction function,
                                                   std::string name) {
  return std::make_shared<FunctionModel>(services, std::move(function), std::move(name));
}

}  // namespace stepwell::engine
