#include "schema/error_messages.hpp"

#include <algorithm>
#include <cctype>
#include <format>

#include <stepwell/base/text.hpp>

namespace stepwell {

std::string describe(std::span<const Fault> errors) {
  std::string text;
  for (const Fault& error : errors) {
    text +=
        std::format("{}- {}{}{}", text.empty() ? "" : "\n", error.path, error.path.empty() ? "" : ": ", error.message);
  }
  return text;
}

namespace schema {
namespace {

constexpr std::size_t max_shown_bytes = 80;
constexpr std::size_t max_listed_count = 30;

bool is_identifier(std::string_view key) {
  const auto plain = [](unsigned char c) { return std::isalnum(c) != 0 || c == '_' || c == '-' || c == '$'; };
  return !key.empty() && key.size() <= max_shown_bytes && std::ranges::all_of(key, plain);
}

/// "a, b or c"; a long list ends "… (40 in all)".
std::string join_phrases(std::span<const std::string> phrases, std::size_t total, std::string_view last_separator) {
  std::string text;
  for (std::size_t i = 0; i < phrases.size(); ++i) {
    if (i > 0) text += i + 1 == total ? last_separator : ", ";
    text += phrases[i];
  }
  return phrases.size() == total ? text : std::format("{}, … ({} in all)", text, total);
}

std::string format_values(std::span<const Json> values, std::string_view last_separator) {
  std::vector<std::string> phrases;
  for (const Json& value : values.first(std::min(values.size(), max_listed_count)))
    phrases.push_back(format_value(value));
  return join_phrases(phrases, values.size(), last_separator);
}

std::string suggest_value(std::string_view word, std::span<const Json> choices) {
  std::vector<std::string> texts;
  for (const Json& choice : choices) {
    if (choice.is_string()) texts.emplace_back(choice.as_string());
  }
  const auto closest = find_closest_match(word, texts);
  return closest ? std::format("; did you mean {}?", format_value(*closest)) : "";
}

/// `budget` bounds the nodes visited, as unions may share their branches many times over.
bool collect_values(const Node& node, Json::Items& values, int& budget) {
  const auto add = [&values](std::span<const Json> more) {
    values.append_range(more);
    return true;
  };
  const auto add_union = [&](const Nodes& branches) {
    const std::size_t before = values.size();
    const auto lists = [&](const Node* branch) { return collect_values(*branch, values, budget); };
    if (!branches.empty() && std::ranges::all_of(branches, lists)) return true;
    values.resize(before);
    return false;
  };
  if (--budget < 0) return false;
  if (node.nullable || node.possible_kinds == to_kind_mask(Json::Kind::null)) values.emplace_back();
  if (node.possible_kinds == to_kind_mask(Json::Kind::null)) return true;
  return nullptr != find_part(node, [&](const Node& part) {
           if (part.constant != nullptr) return add({part.constant, 1});
           if (part.choices) return add(part.choices->values());
           return part.logic && (add_union(part.logic->any_of) || add_union(part.logic->one_of));
         });
}

}  // namespace

std::string format_path(std::span<const PathSegment> steps) {
  std::string path;
  for (const PathSegment& step : steps) {
    if (const auto* index = std::get_if<std::size_t>(&step)) {
      path += std::format("[{}]", *index);
    } else if (const auto key = std::get<std::string_view>(step); is_identifier(key)) {
      path += std::format("{}{}", path.empty() ? "" : ".", key);
    } else {
      path += std::format("[{}]", format_value(key));
    }
  }
  return path;
}

std::string format_value(const Json& value) {
  if (value.is_string())
    return escape_control_characters(Json(truncate_with_ellipsis(value.as_string(), max_shown_bytes)).dump());
  if (value.depth() > Json::max_depth) return value.is_array() ? "[…]" : "{…}";
  return escape_control_characters(truncate_with_ellipsis(value.dump(), max_shown_bytes));
}

std::string format_mismatch(std::string_view expected, const Json& found) {
  const bool named = found.is_string() || found.is_array() || found.is_object();
  return std::format("expected {}, found {}{}", expected, named ? std::format("the {} ", found.kind_name()) : "",
                     format_value(found));
}

std::string format_suggestion(std::string_view word, std::span<const std::string> choices) {
  const auto closest = find_closest_match(word, choices);
  return closest ? std::format("; did you mean {}?", quote(*closest)) : "";
}

std::string format_kinds(Kinds kinds) {
  using enum Json::Kind;
  static constexpr std::pair<Json::Kind, const char*> names[] = {
      {object, "an object"}, {array, "an array"},    {string, "a string"}, {integer, "an integer"},
      {real, "a number"},    {boolean, "a boolean"}, {null, "null"}};
  if (kinds == any_kind) return "a value";
  if (kinds == 0) return "nothing here";
  if ((kinds & to_kind_mask(real)) != 0) kinds &= ~to_kind_mask(integer);
  std::vector<std::string> phrases;
  for (const auto& [kind, name] : names) {
    if ((kinds & to_kind_mask(kind)) != 0) phrases.emplace_back(name);
  }
  return join_phrases(phrases, phrases.size(), " or ");
}

std::string format_range(const Range& range, std::string_view unit) {
  const auto count = [unit](std::size_t n) { return std::format("{} {}{}", n, unit, n == 1 ? "" : "s"); };
  if (range.min == range.max) return "exactly " + count(range.min);
  if (range.max == Range::unbounded) return "at least " + count(range.min);
  if (range.min == 0) return "at most " + count(range.max);
  return std::format("{} to {}", range.min, count(range.max));
}

std::string format_bounds(const Node& node) {
  std::vector<std::string> phrases;
  for (const bool upper : {false, true}) {
    for (const Bound& bound : node.bounds) {
      if (bound.upper != upper) continue;
      const char* inclusive = upper ? "at most" : "at least";
      const char* exclusive = upper ? "less than" : "more than";
      phrases.push_back(std::format("{} {}", bound.exclusive ? exclusive : inclusive, bound.limit->dump()));
    }
  }
  return join_phrases(phrases, phrases.size(), " and ");
}

std::optional<Json::Items> list_allowed_values(const Node& node) {
  Json::Items values;
  int budget = 10'000;
  if (!collect_values(node, values, budget)) return std::nullopt;
  return values;
}

std::string format_allowed(const Node& node) {
  if (const auto values = list_allowed_values(node)) return format_choices(*values);
  if (node.possible_kinds == to_kind_mask(Json::Kind::string) && node.string && node.string->format != nullptr) {
    return std::string(node.string->format->description);
  }
  return format_kinds(node.possible_kinds) + (node.bounds.empty() ? "" : " (" + format_bounds(node) + ")");
}

std::string format_choices(std::span<const Json> choices) {
  if (choices.empty()) return format_kinds(0);
  return (choices.size() > 2 ? "one of " : "") + format_values(choices, " or ");
}

std::string format_choice_error(std::span<const Json> choices, const Json& found) {
  return format_mismatch(format_choices(choices), found) +
         (found.is_string() ? suggest_value(found.as_string(), choices) : "");
}

std::string format_unknown_key(const Node& node, const Json& object, std::string_view key) {
  Json::Items keys;
  Json::Items absent;
  std::string patterns;
  // `additionalProperties` sees only the node's own properties; `unevaluatedProperties` also those of its parts.
  find_part(node, [&](const Node& part) {
    if (!part.object) return false;
    for (const Property& property : part.object->properties) {
      if (property.node->possible_kinds == 0) continue;
      keys.emplace_back(property.name);
      if (object.find(property.name) == nullptr) absent.push_back(keys.back());
    }
    for (const auto& [pattern, ignored] : part.object->patterns) {
      patterns += std::format("; keys that match {} are allowed", quote(pattern.source()));
    }
    return node.object->additional != nullptr;
  });
  const std::string listed = keys.empty() ? "" : "; the keys are " + format_values(keys, " and ");
  return "this key is not allowed" + listed + patterns + suggest_value(key, absent);
}

}  // namespace schema
}  // namespace stepwell
