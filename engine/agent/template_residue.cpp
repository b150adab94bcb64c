#include "agent/template_residue.hpp"

#include <algorithm>
#include <cctype>
#include <optional>
#include <span>

#include <stepwell/base/text.hpp>

#include "agent/quoting.hpp"

namespace stepwell::engine {
namespace residue {
namespace {

struct ReasoningDelimiters {
  std::string_view open;
  std::string_view close;
  bool is_common_xml = false;  ///< prompts also ask for this element, as one of several
};

/// Ends any message of gpt-oss, so it denotes reasoning only after its opening delimiter.
constexpr std::string_view harmony_end = "<|end|>";

constexpr ReasoningDelimiters reasoning_delimiters[] = {
    {"<think>", "</think>"},
    {"<thinking>", "</thinking>", true},
    {"<thought>", "</thought>", true},
    {"<reasoning>", "</reasoning>", true},
    {"<seed:think>", "</seed:think>"},
    {"<mm:think>", "</mm:think>"},
    {"[THINK]", "[/THINK]"},                            // Magistral
    {"◁think▷", "◁/think▷"},                            // Kimi
    {"<|open|>think<|sep|>", "<|close|>think<|sep|>"},  // Kimi K3
    {"<|START_THINKING|>", "<|END_THINKING|>"},         // Command
    {"<|begin_of_thought|>", "<|end_of_thought|>"},     // OpenThinker
    {"<|inner_prefix|>", "<|inner_suffix|>"},           // Apertus
    {"<|channel>thought", "<channel|>"},                // Gemma
    {"<|channel|>analysis<|message|>", harmony_end},
};

/// Everything before one of these is reasoning.
constexpr std::string_view answer_markers[] = {"<|channel|>final<|message|>",
                                               "<|channel|>final <|constrain|>json<|message|>",
                                               "<|channel|>final <|constrain|>JSON<|message|>",
                                               "<|channel|>final json<|message|>",
                                               "<|START_RESPONSE|>",
                                               "<|open|>response<|sep|>",
                                               "<|begin_of_solution|>",
                                               "[BEGIN FINAL RESPONSE]"};

/// An answer that follows one of these was written as if the call had run, so the call must not be stripped.
constexpr std::string_view call_tokens[] = {"<|call|>", "<|START_ACTION|>"};

constexpr std::string_view assistant_headers[] = {"<|im_start|>assistant",
                                                  "<|start|>assistant",
                                                  "<|start_header_id|>assistant<|end_header_id|>",
                                                  "<|header_start|>assistant<|header_end|>",
                                                  "<|start_of_role|>assistant<|end_of_role|>",
                                                  "<start_of_turn>model",
                                                  "<|turn>model",
                                                  "<|assistant|>",
                                                  "<｜Assistant｜>"};

/// An end token that follows one of these is part of a transcript or of HTML that the model wrote on purpose.
constexpr std::string_view start_tokens[] = {"<|im_start|>",
                                             "<|start|>",
                                             "<|start_header_id|>",
                                             "<|header_start|>",
                                             "<|start_of_role|>",
                                             "<start_of_turn>",
                                             "<|turn>",
                                             "<|system|>",
                                             "<|user|>",
                                             "<｜User｜>",
                                             "[INST]",
                                             "<s>",
                                             "<bos>",
                                             "<s "};

constexpr std::string_view end_tokens[] = {"<|im_end|>",
                                           "<|endoftext|>",
                                           "<|end_of_text|>",
                                           "<|eot_id|>",
                                           "<|eom_id|>",
                                           "<|eot|>",
                                           "<|eom|>",
                                           "<|end|>",
                                           "<|return|>",
                                           "<end_of_turn>",
                                           "<turn|>",
                                           "<eos>",
                                           "</s>",
                                           "<｜end▁of▁sentence｜>",
                                           "<|END_RESPONSE|>",
                                           "<|close|>response<|sep|>",
                                           "<|close|>message<|sep|>",
                                           "<|end_of_msg|>",
                                           "<|END_OF_TURN_TOKEN|>",
                                           "<|end_of_turn|>",
                                           "<|end_of_solution|>",
                                           "<|assistant_end|>",
                                           "<seed:eos>",
                                           "[|endofturn|]",
                                           "[END FINAL RESPONSE]",
                                           "[e~["};

/// GLM ends its turn with the next role's token.
constexpr std::string_view trailing_role_tokens[] = {"<|user|>", "<|observation|>"};

/// The size of the token that `text` starts with, or 0.
std::size_t match_token(std::string_view text, std::span<const std::string_view> tokens) {
  const auto found = std::ranges::find_if(tokens, [text](std::string_view token) { return text.starts_with(token); });
  return found == tokens.end() ? 0 : found->size();
}

/// The next index from `index` at which a token could start, outside code and strings; or `text.size()`.
std::size_t find_token_start(std::string_view text, std::size_t index) {
  while (index < text.size()) {
    const char c = text[index];
    if (c == '<' || c == '[' || (c == "◁"[0] && text.substr(index).starts_with("◁"))) break;
    if (c == '`') {
      const CodeSpan code = find_code_span(text, index);
      // Reasoning may leave a block unclosed, so such a block hides nothing.
      index = code.is_closed ? code.end : code.end - code.content.size();
    } else if (const auto quoted = c == '"' ? find_quoted_string(text, index) : std::nullopt) {
      index = quoted->end;
    } else {
      ++index;
    }
  }
  return index;
}

/// Whether the token at `[begin, end)` is a word in a sentence or a list.
bool is_mentioned(std::string_view text, std::size_t begin, std::size_t end) {
  if (begin < 2 || end == text.size()) return false;
  const unsigned char before_space = text[begin - 2];
  if (text[begin - 1] != ' ' && !std::string_view("('*").contains(text[begin - 1])) return false;
  if (std::string_view(".,;:)'*").contains(text[end])) return true;
  const bool follows_word =
      std::isalpha(before_space) != 0 || std::string_view(",>-*").contains(static_cast<char>(before_space));
  return follows_word && text[end] == ' ' && end + 1 < text.size() &&
         std::islower(static_cast<unsigned char>(text[end + 1])) != 0;
}

/// Whether the end token at `[begin, end)` ends the turn. If text follows it, it must adjoin the answer.
bool ends_turn(std::string_view text, std::size_t begin, std::size_t end) {
  const std::string_view rest = trim(text.substr(end));
  if (rest.empty() || match_token(rest, end_tokens) > 0 || match_token(rest, start_tokens) > 0) return true;
  return begin == 0 || !std::string_view(" \t\n('*|").contains(text[begin - 1]);
}

/// The text after a header or a reasoning block with which `text` starts.
std::optional<std::string_view> skip_leading_block(std::string_view text) {
  if (const std::size_t size = match_token(text, assistant_headers)) return text.substr(size);
  // gpt-oss, when the server has dropped its special tokens.
  if (constexpr std::string_view marker = "assistantfinal"; text.starts_with("analysis")) {
    const std::size_t index = text.find(marker);
    if (index != text.npos && !text.substr(0, index).contains("to=functions."))
      return text.substr(index + marker.size());
  }
  for (const auto& [open, close, is_common_xml] : reasoning_delimiters) {
    if (!text.starts_with(open)) continue;
    const std::size_t index = text.find(close, open.size());
    if (index == text.npos) return "";
    const std::string_view rest = trim(text.substr(index + close.size()));
    const bool has_sibling = rest.size() > 1 && rest[0] == '<' && rest[1] != '|' && rest.contains("</");
    return is_common_xml && has_sibling ? std::nullopt : std::optional(rest);
  }
  return std::nullopt;
}

/// The text after reasoning whose opening delimiter was in the prompt, and so is missing from `text`.
std::optional<std::string_view> skip_unopened_block(std::string_view text) {
  for (std::size_t index = 0; (index = find_token_start(text, index)) < text.size(); ++index) {
    const std::string_view rest = text.substr(index);
    if (match_token(rest, call_tokens) > 0) break;
    std::size_t size = match_token(rest, answer_markers);
    for (const ReasoningDelimiters& delimiters : reasoning_delimiters) {
      if (delimiters.close == harmony_end) continue;
      if (rest.starts_with(delimiters.close)) size = delimiters.close.size();
      // A block that opens within the text is the model's own markup. An XML element may have attributes.
      const std::string_view open = delimiters.open;
      const bool has_attributes = rest.size() > open.size() && rest[open.size() - 1] == ' ' &&
                                  rest.starts_with(open.substr(0, open.size() - 1));
      if (rest.starts_with(open) || has_attributes) return std::nullopt;
    }
    if (size > 0 && !is_mentioned(text, index, index + size)) return rest.substr(size);
  }
  return std::nullopt;
}

}  // namespace
}  // namespace residue

std::string_view strip_reasoning(std::string_view text) {
  // Each pass may scan the whole text, so the number of passes is bounded.
  constexpr int max_block_count = 16;
  for (int block_count = 0; block_count < max_block_count; ++block_count) {
    auto rest = residue::skip_leading_block(trim(text));
    if (!rest) rest = residue::skip_unopened_block(text);
    if (!rest) return text;
    text = trim(*rest);
  }
  return "";
}

std::string_view strip_turn_tokens(std::string_view text) {
  const std::string_view trimmed = trim(text);
  for (std::size_t index = 0; (index = residue::find_token_start(trimmed, index)) < trimmed.size(); ++index) {
    const std::string_view rest = trimmed.substr(index);
    std::size_t size = residue::match_token(rest, residue::end_tokens);
    if (size == 0) {
      size = residue::match_token(rest, residue::trailing_role_tokens);
      if (size > 0 && !trim(rest.substr(size)).empty()) size = 0;
    }
    if (size > 0 && residue::ends_turn(trimmed, index, index + size)) return trim(trimmed.substr(0, index));
    if (residue::match_token(rest, residue::start_tokens) > 0) break;
  }
  return text;
}

}  // namespace stepwell::engine
