#include "agent/json_calls.hpp"

#include <algorithm>

namespace stepwell::engine {
namespace json_call_keys {
namespace {

constexpr std::string_view names[] = {"name",     "tool",          "tool_name",     "toolName",
                                      "function", "function_name", "recipient_name"};
constexpr std::string_view arguments[] = {"arguments", "parameters", "args",      "params",
                                          "input",     "tool_input", "tool_args", "action_input"};
/// As a key, each of these holds calls; as a `type`, it marks one.
constexpr std::string_view tags[] = {"function",  "function_call", "functionCall", "function_calls",
                                     "tool_call", "tool_calls",    "tool_use",     "tool_uses"};
/// The members of a chat response that enclose its calls.
constexpr std::string_view envelopes[] = {"choices", "message", "content", "parts", "tool", "action"};
constexpr std::string_view non_calls[] = {"description", "result", "output"};

}  // namespace
}  // namespace json_call_keys

void JsonCallMatcher::open_object() {
  if (objects_.size() == max_depth) {
    ++excess_depth_;
    return;
  }
  Object object;
  // A brace without a key is prose, not a parent.
  if (!objects_.empty() && !objects_.back().key.empty()) {
    const Object& parent = objects_.back();
    object.is_tagged = std::ranges::contains(json_call_keys::tags, parent.key);
    object.is_data =
        parent.is_data || !(object.is_tagged || std::ranges::contains(json_call_keys::envelopes, parent.key));
  }
  objects_.push_back(object);
}

void JsonCallMatcher::read_key(std::string_view key) {
  if (objects_.empty() || excess_depth_ > 0) return;
  Object& object = objects_.back();
  object.key = key;
  if (std::ranges::contains(json_call_keys::arguments, key)) {
    object.has_arguments = true;
  } else if (!std::ranges::contains(json_call_keys::names, key)) {
    object.has_other_key = true;
    object.is_data |= std::ranges::contains(json_call_keys::non_calls, key);
  }
}

void JsonCallMatcher::read_string_value(std::string_view value) {
  if (objects_.empty() || excess_depth_ > 0) return;
  Object& object = objects_.back();
  if (object.key == "type") object.is_tagged |= std::ranges::contains(json_call_keys::tags, value);
  if (std::ranges::contains(json_call_keys::names, object.key) ||
      (object.key == "action" && !options_.is_answer_typed)) {
    if (constexpr std::string_view prefix = "functions."; value.starts_with(prefix)) value.remove_prefix(prefix.size());
    object.has_tool_name |= options_.is_tool(value);
  }
}

bool JsonCallMatcher::is_call(const Object& object, bool is_truncated) const {
  if (!object.has_tool_name || object.is_data) return false;
  return object.has_arguments || object.is_tagged ||
         (!object.has_other_key && (is_truncated || !options_.is_answer_typed));
}

bool JsonCallMatcher::close_object() {
  if (objects_.empty()) return false;
  if (excess_depth_ > 0) {
    --excess_depth_;
    return false;
  }
  const bool result = is_call(objects_.back(), false);
  objects_.pop_back();
  return result;
}

bool JsonCallMatcher::has_truncated_call() const {
  return std::ranges::any_of(objects_, [this](const Object& object) { return is_call(object, true); });
}

}  // namespace stepwell::engine
