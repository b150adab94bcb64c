#include "common/secret_redactor.hpp"

#include <algorithm>
#include <cctype>
#include <cstdlib>
#include <functional>
#include <set>

#include <stepwell/base/text.hpp>
#include <stepwell/models/providers.hpp>

namespace stepwell::engine {
namespace {

constexpr std::string_view ellipsis = "…";
/// Bounds the schema validations of one result.
constexpr std::size_t max_validated_members = 32;

std::vector<std::string> list_declared_keys(const workflows::Plan& plan) {
  std::vector<std::string> variables;
  for (const workflows::WorkflowFile& file : plan.files) {
    for (const auto& [name, provider] : file.providers) variables.push_back(provider.key_env);
  }
  return variables;
}

/// The name after each `word`, as in `secrets.NAME`, `secrets['NAME']` and `key_env: NAME`.
std::vector<std::string> find_names_after(std::string_view word, std::string_view text) {
  std::vector<std::string> names;
  for (std::size_t at = 0; (at = text.find(word)) != std::string_view::npos;) {
    text.remove_prefix(std::min(text.find_first_not_of(" .:['\"\\", at + word.size()), text.size()));
    const auto end = std::ranges::find_if(text, [](unsigned char c) { return std::isalnum(c) == 0 && c != '_'; });
    text.remove_prefix(names.emplace_back(text.begin(), end).size());
  }
  return names;
}

/// How many bytes at the end of `left` are the start of `right`, if they are at least `least`.
std::size_t count_overlap(std::string_view left, std::string_view right, std::size_t least = models::min_secret_bytes) {
  for (std::size_t size = std::min(left.size(), right.size()); size >= least; --size) {
    if (left.ends_with(right.substr(0, size))) return size;
  }
  return 0;
}

/// Redacts the prefix of a secret before each ellipsis in `text`, and the suffix of one after it.
std::string redact_truncated(std::string_view text, std::span<const models::SecretMatcher* const> matchers) {
  std::string redacted;
  for (std::size_t index = 0; (index = text.find(ellipsis)) != std::string_view::npos;) {
    const std::string_view before = text.substr(0, index);
    text.remove_prefix(index + ellipsis.size());
    std::size_t prefix_bytes = 0;
    std::size_t suffix_bytes = 0;
    for (const models::SecretMatcher* matcher : matchers) {
      for (const std::string& encoding : matcher->get_encodings()) {
        prefix_bytes = std::max(prefix_bytes, count_overlap(before, encoding));
        suffix_bytes = std::max(suffix_bytes, count_overlap(encoding, text));
      }
    }
    redacted.append(before.substr(0, index - prefix_bytes)).append(prefix_bytes > 0 ? models::redaction_marker : "");
    redacted.append(ellipsis).append(suffix_bytes > 0 ? models::redaction_marker : "");
    text.remove_prefix(suffix_bytes);
  }
  return redacted.append(text);
}

/// Redacts the strings and integers of a JSON value that match, where `is_selected` accepts the key of the innermost
/// enclosing member. Keys are structure, and are not redacted.
struct ValueRedactor {
  /// Returns nothing if `value` is unchanged.
  std::optional<Json> redact(const Json& value, std::string_view key = "") const {
    if (value.is_array()) return redact_items(value, key);
    if (value.is_object()) return redact_members(value);
    if (!value.is_string() && !(value.is_integer() && includes_integers)) return std::nullopt;
    std::string text = value.text();
    bool has_match = false;
    for (const models::SecretMatcher* matcher : matchers) has_match |= matcher->redact(text);
    const bool is_other_number = value.is_integer() && text != models::redaction_marker;
    if (!has_match || is_other_number || !is_selected(key)) return std::nullopt;
    return Json(text);
  }

  std::optional<Json> redact_items(const Json& array, std::string_view key) const {
    Json::Items items;
    for (std::size_t index = 0; index < array.size(); ++index) {
      auto redacted = redact(array[index], key);
      if (!redacted) continue;
      if (items.empty()) items.assign(array.items().begin(), array.items().end());
      items[index] = std::move(*redacted);
    }
    return items.empty() ? std::nullopt : std::optional(Json::array(std::move(items)));
  }

  std::optional<Json> redact_members(const Json& object) const {
    Json::Members members;
    for (std::size_t index = 0; index < object.size(); ++index) {
      auto redacted = redact(object.members()[index].value, object.members()[index].key);
      if (!redacted) continue;
      if (members.empty()) members.assign(object.members().begin(), object.members().end());
      members[index].value = std::move(*redacted);
    }
    return members.empty() ? std::nullopt : std::optional(Json::object(std::move(members)));
  }

  std::span<const models::SecretMatcher* const> matchers;
  std::function<bool(std::string_view key)> is_selected;
  bool includes_integers = true;
};

}  // namespace

SecretRedactor::SecretRedactor(const workflows::Plan& plan) : SecretRedactor(plan.secrets, list_declared_keys(plan)) {}

SecretRedactor SecretRedactor::from_source(std::string_view text) {
  return {find_names_after("secrets", text), find_names_after("key_env", text)};
}

SecretRedactor::SecretRedactor(const std::vector<std::string>& secrets, const std::vector<std::string>& keys) {
  static const std::vector<std::string> built_in = models::list_key_variables();
  for (const auto* variables : {&secrets, &built_in, &keys}) {
    for (const std::string& variable : *variables) add_secret(variable);
  }
  const auto get_size = [](const Secret& secret) { return secret.matcher.get_encodings().back().size(); };
  std::ranges::stable_sort(high_entropy_, std::greater(), get_size);
  std::ranges::stable_sort(low_entropy_, std::greater(), get_size);
}

void SecretRedactor::add_secret(const std::string& variable) {
  const char* value = std::getenv(variable.c_str());
  if (value == nullptr) return;
  models::SecretMatcher matcher(trim(value));
  std::vector<Secret>& secrets = matcher.has_high_entropy() ? high_entropy_ : low_entropy_;
  if (matcher.get_encodings().empty() || std::ranges::contains(secrets, variable, &Secret::variable)) return;
  secrets.push_back({variable, std::move(matcher)});
}

SecretRedactor::Matchers SecretRedactor::select_low_entropy(SecretNames given) const {
  Matchers matchers;
  for (const Secret& secret : low_entropy_) {
    if (std::ranges::contains(given, secret.variable)) matchers.push_back(&secret.matcher);
  }
  return matchers;
}

bool SecretRedactor::occurs_in(std::string_view text) const {
  return std::ranges::any_of(high_entropy_, [text](const Secret& secret) { return secret.matcher.occurs_in(text); });
}

bool SecretRedactor::redact(std::string& text) const {
  bool has_match = false;
  for (const Secret& secret : high_entropy_) has_match |= secret.matcher.redact(text);
  return has_match;
}

std::string SecretRedactor::apply(std::string text, SecretNames given) const {
  redact(text);
  Matchers matchers = select_low_entropy(given);
  for (const models::SecretMatcher* matcher : matchers) matcher->redact(text);
  for (const Secret& secret : high_entropy_) matchers.push_back(&secret.matcher);
  return redact_truncated(text, matchers);
}

bool SecretRedactor::contains_high_entropy_secret(const Json& value) const {
  if (high_entropy_.empty()) return false;
  if (value.is_string()) return occurs_in(value.as_string());
  return std::ranges::any_of(value.items(), [this](const Json& item) { return contains_high_entropy_secret(item); }) ||
         std::ranges::any_of(value.members(), [this](const Json::Member& member) {
           return occurs_in(member.key) || contains_high_entropy_secret(member.value);
         });
}

Json SecretRedactor::apply(const Json& value) const {
  if (!contains_high_entropy_secret(value)) return value;
  if (value.is_string()) {
    std::string text = value.text();
    redact(text);
    return text;
  }
  if (value.is_array()) {
    Json::Items items;
    for (const Json& item : value.items()) items.push_back(apply(item));
    return Json::array(std::move(items));
  }
  Json::Members members;
  for (auto [key, member] : value.members()) {
    // Two hidden keys must not become the same key.
    if (redact(key)) key += std::to_string(members.size());
    members.push_back({std::move(key), apply(member)});
  }
  return Json::object(std::move(members));
}

std::optional<Json> SecretRedactor::apply_low_entropy(const Json& value, SecretNames given,
                                                      const Schema& schema) const {
  const Matchers matchers = select_low_entropy(given);
  if (matchers.empty()) return std::nullopt;
  std::set<std::string, std::less<>> matched_keys;
  const auto select_all = [&](std::string_view key) {
    if (matched_keys.size() < max_validated_members) matched_keys.emplace(key);
    return true;
  };
  std::optional<Json> redacted = ValueRedactor{matchers, select_all}.redact(value);
  if (!redacted || schema.accepts(*redacted)) return redacted;

  // A redacted high-entropy secret may already have broken a constraint, and then only the types can be preserved.
  if (!schema.accepts(value)) return ValueRedactor{matchers, select_all, false}.redact(value);

  // A member that `schema` requires to be an integer, a date or an enum value is data that equals the secret.
  redacted.reset();
  for (const std::string& matched_key : matched_keys) {
    const auto select_one = [&](std::string_view key) { return key == matched_key; };
    auto candidate = ValueRedactor{matchers, select_one}.redact(redacted.value_or(value));
    if (candidate && schema.accepts(*candidate)) redacted = std::move(candidate);
  }
  return redacted;
}

Json SecretRedactor::apply_to_tool_list(const Json& tools, SecretNames given) const {
  const Json redacted = apply(tools);
  const Matchers matchers = select_low_entropy(given);
  const auto is_description = [](std::string_view key) { return key == "description"; };
  return ValueRedactor{matchers, is_description}.redact(redacted).value_or(redacted);
}

SecretRedactor::ReplyRedaction SecretRedactor::apply_to_reply(models::Message& message) const {
  if (high_entropy_.empty()) return {};
  ReplyRedaction redaction{.is_redacted = redact(message.text)};
  for (std::size_t index = 0; index < message.calls.size(); ++index) {
    models::ToolCall& call = message.calls[index];
    redact(call.id);
    redact(call.name);
    if (redact(call.arguments)) redaction.call_indexes.push_back(index);
  }
  redaction.is_redacted |= !redaction.call_indexes.empty();
  if (contains_high_entropy_secret(message.opaque)) {
    message.opaque = nullptr;
    message.origin.clear();
  }
  return redaction;
}

std::string SecretRedactor::apply_to_piece(std::string& held, std::string_view piece) const {
  std::string text = std::exchange(held, {}).append(piece);
  redact(text);
  std::size_t held_bytes = 0;
  for (const Secret& secret : high_entropy_) {
    for (const std::string& encoding : secret.matcher.get_encodings()) {
      held_bytes = std::max(held_bytes, count_overlap(text, encoding, 1));
    }
  }
  held = text.substr(text.size() - held_bytes);
  text.resize(text.size() - held_bytes);
  return text;
}

}  // namespace stepwell::engine
