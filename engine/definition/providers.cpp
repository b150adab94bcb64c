#include <algorithm>
#include <cctype>

#include <stepwell/base/text.hpp>
#include <stepwell/engine/providers.hpp>

#include "definition/function_providers.hpp"

namespace stepwell {

ModelRequest ModelRequest::copy_from(const models::Request& request, std::string_view name) {
  ModelRequest copy{.model = std::string(name.substr(name.find(':') + 1)),
                    .instructions = std::string(request.instructions),
                    .tool_choice = request.tool_choice,
                    .named_tool = request.named_tool,
                    .format = request.format,
                    .temperature = request.temperature,
                    .max_tokens = request.max_tokens,
                    .reasoning = request.reasoning,
                    .extra = request.extra,
                    .path = std::string(request.path),
                    .turn = request.turn,
                    .traceparent = request.traceparent};
  copy.messages.reserve(request.messages.size());
  for (const models::MessagePtr& message : request.messages) {
    copy.messages.push_back(*message);
    if (message->origin != name) copy.messages.back().opaque = Json();
  }
  if (request.declarations != nullptr) {
    copy.tools = request.declarations->tools;
    copy.answer_schema = request.declarations->answer_schema;
  }
  return copy;
}

Providers& Providers::add(std::string name, ProviderFunction provider) {
  constexpr std::size_t max_name_bytes = 64;
  const auto require = [&name](bool condition, std::string_view reason) {
    if (!condition) throw Error("invalid_provider", std::format("the provider {} {}", quote(name), reason));
  };
  const auto is_allowed = [](unsigned char c) { return std::isalnum(c) != 0 || c == '_' || c == '-'; };
  require(!name.empty() && name.size() <= max_name_bytes && std::ranges::all_of(name, is_allowed) &&
              std::isalpha(static_cast<unsigned char>(name.front())) != 0,
          "has an invalid name: use up to 64 letters, digits, _ and -, starting with a letter");
  require(!engine::is_built_in_provider(name), "is built in: choose another name");
  require(!functions_.contains(name), "is registered twice");
  require(static_cast<bool>(provider.plain) != static_cast<bool>(provider.coroutine),
          "needs exactly one of `plain` and `coroutine`");
  functions_.emplace(std::move(name), std::move(provider));
  return *this;
}

Task<ModelReply> Providers::await_text(Task<std::string> text) {
  ModelReply reply;
  reply.text = co_await std::move(text);
  co_return reply;
}

}  // namespace stepwell
