#pragma once

#include <functional>
#include <string_view>

namespace stepwell::engine {

struct TextCallOptions {
  /// Whether the agent has a tool of this name.
  std::function<bool(std::string_view name)> is_tool;
  /// Whether template markup is a call whatever tool it names. JSON, function syntax and fenced blocks always need a
  /// name that `is_tool` accepts.
  bool matches_unknown_tools = false;
  /// If set, JSON that is as likely to be data as a call, such as `{"name": "search"}`, is data.
  bool is_answer_typed = false;
};

}  // namespace stepwell::engine
