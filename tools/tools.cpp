#include <algorithm>
#include <cctype>
#include <format>
#include <memory>

#include <stepwell/base/text.hpp>
#include <stepwell/tools/tools.hpp>

#include "registered_function.hpp"

namespace stepwell {
namespace {

/// Throws `invalid_tool` if `is_duplicate`, or unless every provider accepts `name`.
void check_name(const std::string& name, bool is_duplicate) {
  const auto is_allowed = [](unsigned char c) { return std::isalnum(c) != 0 || c == '_' || c == '-'; };
  if (name.empty() || name.size() > 64 || !std::ranges::all_of(name, is_allowed) ||
      (std::isalpha(static_cast<unsigned char>(name.front())) == 0 && name.front() != '_')) {
    throw Error("invalid_tool",
                quote(name) + " is not a usable name: use up to 64 letters, digits, _ and -, starting with a letter");
  }
  if (is_duplicate) throw Error("invalid_tool", quote(name) + " is registered twice");
}

}  // namespace

ToolParameter::ToolParameter(const char* name, std::string_view description, const Json& keywords)
    : name(name), keywords(description.empty() ? keywords : keywords.with("description", description)) {}

void Tools::add_erased(ToolSpec spec, detail::ErasedFunction function, std::span<const ToolParameter> parameters) {
  const bool is_coroutine = function.call_coroutine != nullptr;
  const auto registered = std::make_shared<const detail::RegisteredFunction>(spec, std::move(function), parameters);
  ToolFunction tool;
  tool.signature = {std::move(spec.name), std::move(spec.description), spec.effect, registered->make_input_schema(),
                    registered->make_output_schema()};
  if (is_coroutine) {
    tool.coroutine = [registered](const Json& args, Call& call) { return registered->call_coroutine(args, call); };
  } else {
    tool.plain = [registered](const Json& args, Call& call) { return registered->call_plain(args, call); };
  }
  add(std::move(tool));
}

void Tools::throw_null_object(std::string_view tool_name) {
  throw Error("invalid_tool", std::format("the object of the tool {} is a null pointer", quote(tool_name)));
}

Tools& Tools::add(ToolFunction tool) {
  const std::string name = tool.signature.name;
  check_name(name, functions_.contains(name));
  functions_.emplace(name, std::move(tool));
  return *this;
}

Tools& Tools::type(std::string name, Json schema) {
  check_name(name, types_.contains(name));
  types_.emplace(std::move(name), std::move(schema));
  return *this;
}

}  // namespace stepwell
