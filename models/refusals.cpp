#include "refusals.hpp"

#include <algorithm>
#include <cctype>
#include <string>

namespace stepwell::models {
namespace {

/// In lower case, without separators. Any code that ends in `policyviolation` is a refusal too.
constexpr std::string_view refusal_codes[] = {
    // OpenAI, Azure, Anthropic and OpenRouter
    "biopolicy", "cyberpolicy", "contentfilter", "moderationblocked", "refusal",
    // Gemini
    "safety", "recitation", "language", "blocklist", "prohibitedcontent", "spii", "modelarmor", "jailbreak",
    "imagesafety", "imageprohibitedcontent", "imagerecitation", "escalation", "puplimiteddisabled",
    // Bedrock, Alibaba and Zhipu, through their OpenAI-compatible endpoints
    "contentfiltered", "guardrailintervened", "datainspectionfailed", "sensitive"};

/// Substrings of a message, in lower case.
constexpr std::string_view refusal_phrases[] = {
    // Codes of an embedded upstream error
    "policy_violation", "policyviolation", "bio_policy", "cyber_policy", "prohibited_content", "\"content_filter\"",
    "'content_filter'",
    // Refusals that have only a generic code
    "content management policy", "content filtering policy", "violating our usage polic", "violate our usage polic",
    "violates usage guidelines", "prohibited use policy", "our safety system", "content for safety reasons",
    "requires moderation", "input was flagged", "content was flagged", "blocked by guardrail",
    "prompt injection patterns", "content exists risk"};

}  // namespace

bool is_refusal_code(std::string_view code) {
  constexpr std::size_t max_code_bytes = 64;
  std::string normalized;
  for (const unsigned char c : code.substr(0, std::min(code.find(':'), max_code_bytes))) {
    if (std::isalnum(c) != 0) normalized += static_cast<char>(std::tolower(c));
  }
  return normalized.ends_with("policyviolation") || std::ranges::contains(refusal_codes, normalized);
}

bool is_refusal_error(const Json& error, std::string_view lowercase_message) {
  const auto is_code = [](const Json& label) { return is_refusal_code(label.string_or("")); };
  const Json& metadata = error["metadata"];
  const Json labels[] = {error["code"],
                         error["type"],
                         error["status"],
                         error["error"],
                         error["error_type"],
                         error["innererror"]["code"],
                         error["inner_error"]["code"],
                         error["details"]["error_code"],
                         metadata["error_type"],
                         metadata["provider_code"]};
  // OpenRouter's moderation and guardrail errors have a numeric code, and differ from others only in `metadata`.
  const bool is_flagged = metadata["flagged_input"].is_string() || metadata["reasons"].size() > 0 ||
                          metadata["patterns"].size() > 0 || error["misalignment"].is_object();
  return is_flagged || std::ranges::any_of(labels, is_code) ||
         std::ranges::any_of(error["details"].items(), [&](const Json& detail) { return is_code(detail["reason"]); }) ||
         std::ranges::any_of(refusal_phrases, [&](auto phrase) { return lowercase_message.contains(phrase); });
}

}  // namespace stepwell::models
