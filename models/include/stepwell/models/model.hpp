#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <stop_token>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include <stepwell/base/names.hpp>
#include <stepwell/base/task.hpp>
#include <stepwell/base/time.hpp>
#include <stepwell/models/message.hpp>

namespace stepwell::models {

/// The name of the tool through which an agent answers.
inline constexpr std::string_view answer_tool = "final_answer";

struct ToolDeclaration {
  std::string name;
  std::string description;
  Json parameters;  ///< a self-contained JSON Schema of an object
};

/// The tools and answer schema of an agent. Runs share it, so that it is adapted and serialized once.
struct ToolDeclarations {
  std::vector<ToolDeclaration> tools;
  Json answer_schema;  ///< a self-contained JSON Schema of an object, for `Format::schema`

  mutable WireCache tools_wire;
  mutable WireCache answer_wire;
};

enum class ToolChoice : std::uint8_t { automatic, none, required, named };
enum class Format : std::uint8_t { text, json, schema };

struct Request {
  std::string_view instructions;
  /// Starts with a user message. Each call is followed by exactly one result, in call order.
  std::vector<MessagePtr> messages;
  const ToolDeclarations* declarations = nullptr;
  /// `tool_choice` and `format` are downgraded if the provider does not support them.
  ToolChoice tool_choice = ToolChoice::automatic;
  std::string named_tool;
  Format format = Format::text;

  std::optional<double> temperature;
  std::optional<std::int64_t> max_tokens;
  Json reasoning;  ///< null, an effort such as "low", or a number of tokens
  Json extra;      ///< null, or an object that is merged into the body

  std::string traceparent;  ///< sent as a header, unless empty
  std::string_view path;    ///< of the agent in its run
  std::int64_t turn = 0;    ///< the number of replies that this agent has received in its run

  Duration timeout{600'000};
  /// Optional. Receives the visible text of the reply as it arrives.
  std::function<void(std::string_view)> on_text;
};

struct TokenUsage {
  std::int64_t input = 0;   ///< includes `cached` and `cache_write`
  std::int64_t output = 0;  ///< includes `reasoning`
  std::int64_t cached = 0;
  std::int64_t cache_write = 0;
  std::int64_t reasoning = 0;
};

enum class FinishReason : std::uint8_t {
  complete,
  truncated,  ///< the output token limit was reached
  refused,    ///< the model or a filter declined
  malformed,  ///< the provider could not parse the model's tool call
  paused,     ///< the provider requires the conversation to be sent again
};

constexpr auto list_enum_names(FinishReason /*tag*/) {
  using enum FinishReason;
  return std::to_array<EnumName<FinishReason>>({{complete, "complete"},
                                                {truncated, "truncated"},
                                                {refused, "refused"},
                                                {malformed, "malformed"},
                                                {paused, "paused"}});
}

struct Reply {
  Message message;
  FinishReason finish_reason = FinishReason::complete;
  TokenUsage tokens;
  std::string request_id;
};

/// Why an attempt gave no reply.
struct ModelError {
  enum class Kind : std::uint8_t {
    unavailable,         ///< a connection failure, timeout, incomplete stream or server error; retryable
    malformed_response,  ///< not a valid response in this dialect; retryable
    rate_limited,        ///< retryable after a delay
    quota,               ///< the account's quota or credit is exhausted
    context_overflow,    ///< the request is too long for the model
    filtered,            ///< the provider's content filter refused the request
    too_large,           ///< the reply exceeded the size limit
    rejected,            ///< an invalid key, model, certificate or request; not retryable
    stopped,             ///< a stop was requested
  };

  Kind kind = Kind::unavailable;
  std::string message;  ///< one printable line, without API keys or reply content
  std::optional<Duration> retry_after;
  std::string request_id;
  bool out_of_file_descriptors = false;  ///< the cause of `unavailable` is this process, not the provider
};

constexpr auto list_enum_names(ModelError::Kind /*tag*/) {
  using enum ModelError::Kind;
  return std::to_array<EnumName<ModelError::Kind>>({{unavailable, "unavailable"},
                                                    {malformed_response, "garbled"},
                                                    {rate_limited, "rate_limited"},
                                                    {quota, "quota"},
                                                    {context_overflow, "context_overflow"},
                                                    {filtered, "filtered"},
                                                    {too_large, "too_large"},
                                                    {rejected, "rejected"},
                                                    {stopped, "stopped"}});
}

using AttemptResult = std::variant<Reply, ModelError>;

/// One model of one provider. Not thread-safe: use it, and request stops, only on the engine's executor.
class Model {
 public:
  virtual ~Model() = default;

  /// Sends `request`, which must outlive the task, and never retries. A server or network failure is returned as a
  /// `ModelError`, not thrown; a request on `stop` gives `Kind::stopped`.
  virtual Task<AttemptResult> attempt(const Request& request, std::stop_token stop) = 0;
};

}  // namespace stepwell::models
