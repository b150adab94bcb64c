// C++ functions as model providers.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <stdexcept>
#include <stop_token>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include <stepwell/models/model.hpp>

namespace stepwell {

/// One turn's request to a model. It owns its data.
struct ModelRequest {
  std::string model;  ///< the part after the colon in `provider:model`
  std::string instructions;
  /// Starts with a user message. Each call is followed by exactly one result, in call order.
  std::vector<models::Message> messages;
  /// With `output_mode: tool`, these include `models::answer_tool`, whose arguments are the typed answer.
  std::vector<models::ToolDeclaration> tools;
  models::ToolChoice tool_choice = models::ToolChoice::automatic;
  std::string named_tool;  ///< for `ToolChoice::named`
  models::Format format = models::Format::text;
  Json answer_schema;  ///< null if the answer is text

  std::optional<double> temperature;
  std::optional<std::int64_t> max_tokens;
  Json reasoning;  ///< null, an effort such as "low", or a number of tokens
  Json extra;      ///< null, or the object in `settings.extra`

  std::string path;       ///< of the agent in its run
  std::int64_t turn = 0;  ///< the number of replies that this agent has received in its run
  std::string traceparent;

  /// Copies `request`, without the `opaque` data of messages that another `provider:model` than `name` wrote.
  static ModelRequest copy_from(const models::Request& request, std::string_view name);
};

struct ModelReply {
  std::string text;
  std::vector<models::ToolCall> calls;  ///< an empty `id` is generated
  models::FinishReason finish_reason = models::FinishReason::complete;
  models::TokenUsage tokens;  ///< estimated if `input` and `output` are zero
  Json opaque;                ///< stored, and returned to this model in the message's `opaque`
  std::string request_id;
};

/// One attempt at a request. Its functions are thread-safe, also after the attempt has ended.
class ModelCall {
 public:
  /// Public, so that a provider can be tested on its own.
  explicit ModelCall(std::stop_token stop = {}, std::function<void(std::string_view)> on_text = {})
      : stop_(std::move(stop)), on_text_(std::move(on_text)) {}

  /// A stop is requested when the attempt times out, or when its reply is no longer needed.
  std::stop_token stop_token() const { return stop_; }
  /// Shows `delta`, which may end inside a UTF-8 character, before the reply is complete. Only the reply is stored.
  void stream_text(std::string_view delta) const {
    if (on_text_) on_text_(delta);
  }

 private:
  std::stop_token stop_;
  std::function<void(std::string_view)> on_text_;
};

/// A provider function throws it to fail an attempt as `kind`.
class ProviderError : public std::runtime_error {
 public:
  using Kind = models::ModelError::Kind;

  ProviderError(Kind kind, const std::string& message, std::optional<Duration> retry_after = std::nullopt)
      : std::runtime_error(message), kind_(kind), retry_after_(retry_after) {}

  Kind get_kind() const { return kind_; }
  std::optional<Duration> get_retry_after() const { return retry_after_; }

 private:
  Kind kind_;
  std::optional<Duration> retry_after_;
};

/// A registered provider. Exactly one of `plain` and `coroutine` is set.
struct ProviderFunction {
  std::function<ModelReply(const ModelRequest& request, ModelCall& call)> plain;
  std::function<Task<ModelReply>(const ModelRequest& request, ModelCall& call)> coroutine;
};

/// The in-process models that a program provides to its workflows. Registration is not thread-safe.
class Providers {
 public:
  /// Registers `ModelReply function(const ModelRequest&, ModelCall&)` for the models `name:anything`. It may omit the
  /// `ModelCall&`, and may return just the text. A plain function runs on the tools' thread pool, possibly
  /// concurrently. One that returns a `Task` runs on the engine's executor, and must not block. Throws
  /// `invalid_provider` for an invalid, built-in or duplicate `name`.
  template <class Function>
  Providers& add(std::string name, Function function) {
    static_assert(std::is_invocable_v<Function&, const ModelRequest&, ModelCall&> ||
                      std::is_invocable_v<Function&, const ModelRequest&>,
                  "A provider takes a const stepwell::ModelRequest&, then optionally a stepwell::ModelCall&.");
    auto invoke = [shared = std::make_shared<Function>(std::move(function))](const ModelRequest& request,
                                                                             ModelCall& call) {
      if constexpr (std::is_invocable_v<Function&, const ModelRequest&, ModelCall&>) {
        return (*shared)(request, call);
      } else {
        return (*shared)(request);
      }
    };
    using Result = std::invoke_result_t<decltype(invoke), const ModelRequest&, ModelCall&>;
    ProviderFunction provider;
    if constexpr (std::is_same_v<Result, Task<ModelReply>>) {
      provider.coroutine = std::move(invoke);
    } else if constexpr (std::is_same_v<Result, Task<std::string>>) {
      provider.coroutine = [invoke](const ModelRequest& request, ModelCall& call) {
        return await_text(invoke(request, call));
      };
    } else if constexpr (std::is_same_v<Result, ModelReply>) {
      provider.plain = std::move(invoke);
    } else {
      static_assert(std::is_constructible_v<std::string, Result>,
                    "A provider returns a stepwell::ModelReply or a std::string, or a stepwell::Task of either.");
      provider.plain = [invoke](const ModelRequest& request, ModelCall& call) {
        return ModelReply{.text = std::string(invoke(request, call))};
      };
    }
    return add(std::move(name), std::move(provider));
  }
  Providers& add(std::string name, ProviderFunction provider);

  const std::map<std::string, ProviderFunction, std::less<>>& get_functions() const { return functions_; }

 private:
  static Task<ModelReply> await_text(Task<std::string> text);

  std::map<std::string, ProviderFunction, std::less<>> functions_;
};

}  // namespace stepwell
