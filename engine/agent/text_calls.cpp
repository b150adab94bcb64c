#include "agent/text_calls.hpp"

#include <algorithm>
#include <cctype>
#include <string>

#include <stepwell/base/text.hpp>

#include "agent/json_calls.hpp"
#include "agent/quoting.hpp"

namespace stepwell::engine {
namespace text_calls {
namespace {

// These bound every lookahead, which keeps the scan linear.
constexpr std::size_t max_tag_bytes = 160;
constexpr std::size_t max_name_bytes = 128;
constexpr std::size_t lookahead_bytes = 256;

/// A tag marks a call if its letters, in lower case, contain one of these. So `toolcall` covers `<tool_call>`,
/// `[TOOL_CALLS]`, `<｜tool▁calls▁begin｜>`, `<|tool_call_begin|>`, `<minimax:tool_call>` and their variants.
constexpr std::string_view tag_stems[] = {"toolcall",    "functioncall", "tooluse",     "toolcode",
                                          "toolrequest", "toolsep",      "toolsprefix", "pythontag",
                                          "pythonstart", "startaction",  "actionstart", "dsml"};
constexpr std::string_view fence_languages[] = {"tool_code", "tool_call", "tool_calls", "tool_use", "function_call"};
/// What a template may write before a tool's name, in order.
constexpr std::string_view name_prefixes[] = {"print(", "default_api.", "functions.", "call:", ">>>"};

bool is_name_character(unsigned char c) { return std::isalnum(c) != 0 || c == '_' || c == '-' || c == '.'; }

bool consume_prefix(std::string_view& text, std::string_view prefix) {
  if (!text.starts_with(prefix)) return false;
  text.remove_prefix(prefix.size());
  return true;
}

std::string_view consume_name(std::string_view& text) {
  const std::string_view head = text.substr(0, max_name_bytes);
  const std::string_view name(head.begin(), std::ranges::find_if_not(head, is_name_character));
  text.remove_prefix(name.size());
  return name;
}

std::string_view skip_whitespace(std::string_view text, std::string_view whitespace = " \t\r\n") {
  const std::string_view head = text.substr(0, lookahead_bytes);
  return text.substr(std::min(head.find_first_not_of(whitespace), head.size()));
}

bool starts_with_any(std::string_view text, std::string_view characters) {
  return !text.empty() && characters.contains(text.front());
}

bool has_call_stem(std::string_view tag) {
  std::string letters;
  for (const unsigned char c : tag) {
    if (std::isalpha(c) != 0) letters += static_cast<char>(std::tolower(c));
  }
  return std::ranges::any_of(tag_stems, [&](std::string_view stem) { return letters.contains(stem); });
}

/// Whether `text`, which follows a call's opening tag, is a call and not the rest of a sentence about the tag.
bool starts_with_payload(std::string_view text) {
  text = skip_whitespace(text);
  if (text.empty() || starts_with_any(text, "{[") || text.starts_with("```") || text.starts_with("]<]minimax"))
    return true;
  if (text.starts_with('<')) return !text.starts_with("</");
  if (consume_name(text).find_first_not_of('.') == std::string_view::npos) return false;
  return text.empty() || starts_with_any(text, "({[<:\r\n") || text.starts_with(" {");
}

class Scanner {
 public:
  /// `is_fenced` is set for the content of a code block, in which only a tool's name makes markup a call.
  Scanner(std::string_view text, const TextCallOptions& options, bool is_fenced)
      : text_(trim(text)), options_(options), is_fenced_(is_fenced), json_(options) {}

  bool find_call() {
    if (is_function_call(text_, true)) return true;
    while (index_ < text_.size()) {
      if (read_token()) return true;
    }
    return json_.has_truncated_call();
  }

 private:
  /// Advances `index_`, and returns whether the token at it completes a call.
  bool read_token() {
    const std::size_t start = index_++;
    switch (text_[start]) {
      case '`':
        return !is_fenced_ && read_code(start);
      case '\'':
        if (!json_.is_in_object()) return false;
        [[fallthrough]];
      case '"':
        read_string(start);
        return false;
      case '{':
        json_.open_object();
        return false;
      case '}':
        return json_.close_object();
      case '<':
        return is_call_tag(start, '>');
      case '[':
        return is_call_tag(start, ']') || is_call_list(start);
      case '=':
        // gpt-oss addresses a message to a tool.
        return text_.substr(0, start).ends_with("to") && is_recipient(start);
      case '\n':
        // Further down a code block, a function call is ordinary code.
        return !is_fenced_ && is_function_call(text_.substr(index_), true);
      default:
        return false;
    }
  }

  void read_string(std::size_t start) {
    const auto quoted = find_quoted_string(text_, start);
    if (!quoted) return;
    index_ = quoted->end;
    if (skip_whitespace(text_.substr(index_)).starts_with(':')) {
      json_.read_key(quoted->content);
    } else {
      json_.read_string_value(quoted->content);
    }
  }

  bool read_code(std::size_t start) {
    const CodeSpan code = find_code_span(text_, start);
    index_ = code.end;
    const bool is_whole_reply = start == 0 && code.end == text_.size();
    if (!code.is_fenced && !is_whole_reply) return false;
    std::string_view body = code.content;
    const std::string_view language = consume_name(body);
    if (std::ranges::contains(fence_languages, language)) return accepts_markup(body);
    return Scanner(starts_with_any(body, " \r\n") ? body : code.content, options_, true).find_call();
  }

  /// Whether markup that is followed by `payload` counts as a call.
  bool accepts_markup(std::string_view payload) const {
    if (options_.matches_unknown_tools && !is_fenced_) return true;
    for (payload = payload.substr(0, lookahead_bytes); !payload.empty();) {
      std::string_view name = consume_name(payload);
      if (name.empty()) payload.remove_prefix(1);
      consume_prefix(name, "functions.");
      if (!name.empty() && options_.is_tool(name)) return true;
    }
    return false;
  }

  bool is_call_tag(std::size_t start, char close) const {
    const std::string_view window = text_.substr(start + 1, max_tag_bytes);
    const std::string_view tag(window.begin(), std::ranges::find_if(window, [close](char c) {
                                 return c == close || c == '<' || c == '[' || c == '\n';
                               }));
    const std::size_t end = start + 1 + tag.size();
    const bool is_truncated = end == text_.size();
    if (tag.empty() || (!is_truncated && text_[end] != close)) return false;
    // A Markdown link is not a token.
    if (close == ']' && !std::ranges::all_of(tag, [](char c) { return (c >= 'A' && c <= 'Z') || c == '_'; }))
      return false;
    const std::string_view payload = text_.substr(std::min(end + 1, text_.size()));

    std::string_view rest = tag;
    if (consume_prefix(rest, "function=")) {
      return (starts_with_payload(payload) || payload.starts_with("</function>")) &&
             accepts_markup(text_.substr(start));
    }
    if (const std::size_t attribute = tag.find(" name="); attribute != std::string_view::npos) {
      const std::string_view element = tag.substr(0, attribute);
      rest = skip_whitespace(tag.substr(attribute + 6), "\"'");
      return (element.ends_with("invoke") || element == "function" || element == "tool" || has_call_stem(element)) &&
             options_.is_tool(consume_name(rest));
    }
    // Kimi K3 writes an element's name between two tokens.
    if (tag == "|open|") {
      return (payload.starts_with("tools<|sep|>") || payload.starts_with("call ")) && accepts_markup(payload);
    }
    if (!has_call_stem(tag)) return false;
    // The opening tag may have been in the prompt, or dropped by the server.
    if (tag.starts_with('/')) return trim(text_.substr(0, start)).ends_with('}') && accepts_markup("");
    const bool is_own_line = (start == 0 || text_[start - 1] == '\n') && starts_with_any(payload, "\r\n");
    // Llama's tags precede code, which can start in any way.
    const bool is_leading_token = start == 0 && tag.starts_with('|') && !payload.starts_with(' ');
    return (is_own_line || is_leading_token || starts_with_payload(payload)) && accepts_markup(payload);
  }

  bool is_call_list(std::size_t start) const {
    const std::string_view items = text_.substr(start + 1);
    if (text_.substr(0, start).ends_with("functools") && items.starts_with('{')) return accepts_markup(items);
    return (!is_fenced_ || start == 0) && is_function_call(skip_whitespace(items), false);
  }

  bool is_recipient(std::size_t equals_index) const {
    const std::string_view recipient = text_.substr(equals_index + 1);
    std::string_view rest = recipient;
    const std::string_view name = consume_name(rest);
    const std::string_view header = text_.substr(0, equals_index);
    const bool is_in_header =
        header.ends_with("<|channel|>commentary to") || header.ends_with("<|channel|>analysis to");
    return (is_in_header || (name.starts_with("functions.") && starts_with_payload(rest))) && accepts_markup(recipient);
  }

  /// Whether `text` starts with a tool's name and its arguments. If `must_fill_line`, no prose may follow them.
  bool is_function_call(std::string_view text, bool must_fill_line) const {
    text = skip_whitespace(text, " \t");
    if (consume_prefix(text, "Action: ")) {
      const std::string_view name = consume_name(text);
      return skip_whitespace(text).starts_with("Action Input:") && options_.is_tool(name);
    }
    for (const std::string_view prefix : name_prefixes) consume_prefix(text, prefix);
    const std::string_view name = consume_name(text);
    if (name.empty()) return false;

    // These remain of the formats of Mistral, Kimi, GLM and Gemma when the server drops special tokens.
    if (text.size() > 1 && text[0] == ':' && std::isdigit(static_cast<unsigned char>(text[1])) != 0)
      text.remove_prefix(2);
    if (text.starts_with('{') || text.starts_with("[ARGS]") || skip_whitespace(text).starts_with("{\"") ||
        skip_whitespace(text).starts_with("<arg_key>")) {
      return options_.is_tool(name);
    }

    if (!consume_prefix(text, "(")) return false;
    std::string_view arguments = skip_whitespace(text);
    const bool has_keyword = !consume_name(arguments).empty();
    const bool is_call = has_keyword ? skip_whitespace(arguments).starts_with('=')
                                     : arguments.empty() || starts_with_any(arguments, "){\"'");
    if (!is_call || !options_.is_tool(name)) return false;
    if (!must_fill_line) return true;
    const std::string_view line = trim(text.substr(0, text.find('\n')));
    return line.ends_with(')') || line.ends_with(");") || !line.contains(')');
  }

  std::string_view text_;
  const TextCallOptions& options_;
  bool is_fenced_;
  JsonCallMatcher json_;
  std::size_t index_ = 0;
};

}  // namespace
}  // namespace text_calls

bool contains_text_call(std::string_view text, const TextCallOptions& options) {
  return text_calls::Scanner(text, options, false).find_call();
}

}  // namespace stepwell::engine
