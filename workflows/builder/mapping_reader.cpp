#include "builder/mapping_reader.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <format>
#include <ranges>

#include <stepwell/base/text.hpp>

#include "expression/ast.hpp"
#include "expression/lexer.hpp"

namespace stepwell::workflows {
namespace {

/// The names that other workflow formats use, each with the equivalent key.
constexpr std::pair<std::string_view, std::string_view> synonyms[] = {
    {"depends_on", "needs"}, {"after", "needs"},         {"when", "if"},
    {"condition", "if"},     {"system", "instructions"}, {"system_prompt", "instructions"},
    {"args", "with"},        {"arguments", "with"},      {"params", "with"},
    {"schema", "output"},    {"returns", "output"},      {"output_type", "output"},
    {"output", "result"},    {"outputs", "result"},      {"jobs", "steps"},
    {"parameters", "input"}, {"run", "command"},         {"cmd", "command"},
    {"api_key", "key_env"},  {"url", "base_url"},        {"max_turns", "turns"},
    {"retries", "attempts"}, {"message", "else"},        {"mcp_servers", "mcp"}};

const Key* find_in_table(KeyTable table, std::string_view name) {
  const auto found = std::ranges::find(table, name, &Key::name);
  return found == table.end() ? nullptr : &*found;
}

std::nullopt_t report_unexpected(std::string_view expected, const Element& found, DiagnosticCollector& diagnostics,
                                 std::string hint = {}) {
  if (found.text.contains("${{")) hint = "this is fixed when the file is loaded: it takes no expression";
  diagnostics.report_error(found.range, std::format("expected {}, found {}", expected, found.describe()),
                           std::move(hint));
  return std::nullopt;
}

std::optional<std::int64_t> parse_byte_size(std::string_view text) {
  using Unit = std::pair<std::string_view, double>;
  constexpr Unit units[] = {{"", 1},         {"KB", 1e3},     {"MB", 1e6},    {"GB", 1e9},
                            {"KiB", 0x1p10}, {"MiB", 0x1p20}, {"GiB", 0x1p30}};
  double amount = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), amount, std::chars_format::fixed);
  const Unit* unit = std::ranges::find(units, trim(text.substr(end - text.data())), &Unit::first);
  if (error != std::errc() || unit == std::end(units)) return std::nullopt;
  const double bytes = amount * unit->second;
  const bool is_valid = bytes >= 1 && bytes < 0x1p63 && (!unit->first.empty() || bytes == std::floor(bytes));
  return is_valid ? std::optional<std::int64_t>(std::llround(bytes)) : std::nullopt;
}

}  // namespace

std::optional<std::string> read_scalar_text(const Element& element, DiagnosticCollector& diagnostics) {
  if (element.is_scalar() && !element.is_null()) return element.text;
  return report_unexpected("text", element, diagnostics,
                           element.is_map() ? std::string("if it is text, ") + quoting_hint : "");
}

bool check_name(const Element& name, DiagnosticCollector& diagnostics) {
  std::string candidate = name.text;
  std::ranges::replace(candidate, '-', '_');
  if (is_identifier(candidate) && !name.text.starts_with('-') && candidate.size() <= max_name_bytes) return true;
  diagnostics.report_error(
      name.range, quote(name.text) + " cannot be a name",
      std::format("use up to {} letters, digits, '_' and '-', and start with a letter or '_'", max_name_bytes));
  return false;
}

std::optional<std::int64_t> read_scalar_integer(const Element& element, std::int64_t minimum, std::int64_t maximum,
                                                DiagnosticCollector& diagnostics) {
  const auto count = element.parse_scalar().value_or(Json()).to_int();
  if (count && *count >= minimum && *count <= maximum) return count;
  return report_unexpected(maximum == INT64_MAX ? std::format("a whole number from {} up", minimum)
                                                : std::format("a whole number from {} to {}", minimum, maximum),
                           element, diagnostics);
}

std::optional<Duration> read_scalar_duration(const Element& element, DiagnosticCollector& diagnostics) {
  if (const auto duration = parse_duration(element.text)) return duration;
  return report_unexpected("a duration", element, diagnostics, "write it with a unit: 250ms, 30s, 5m, 2h or 7d");
}

MappingReader::MappingReader(const Element* map, SourceRange owner_range, std::string_view table,
                             DiagnosticCollector& diagnostics)
    : owner_range_(owner_range), diagnostics_(&diagnostics) {
  if (map == nullptr) return;
  const KeyTable keys = get_key_table(table);
  if (!map->is_map()) {
    report_unexpected("a map", *map, diagnostics, "write it as `KEY: VALUE` pairs");
    has_only_known_keys_ = false;
  }
  for (const Entry& entry : map->entries) {
    if (const Key* key = find_in_table(keys, entry.get_name())) known_entries_.push_back({key, entry});
  }
  for (const Entry& entry : map->entries) {
    if (find_in_table(keys, entry.get_name()) == nullptr && !entry.is_extension()) report_unknown_key(entry, keys);
  }
}

void MappingReader::report_unknown_key(const Entry& entry, KeyTable table) {
  const auto names = table | std::views::transform(&Key::name) | std::ranges::to<std::vector<std::string>>();
  std::string candidate = entry.get_name();
  for (const auto& [alias, key_name] : synonyms) {
    if (alias == entry.get_name() && find_in_table(table, key_name) != nullptr) candidate = key_name;
  }
  diagnostics_->report_error(entry.key->range, "unknown key " + quote(entry.get_name()),
                             suggest_choice(candidate, names));
  // Only a misspelled key, not a synonym, certainly has the value type of the known key.
  const auto closest = find_closest_match(entry.get_name(), names);
  if (closest && find(*closest) == nullptr) {
    known_entries_.push_back({find_in_table(table, *closest), entry});
  } else {
    has_only_known_keys_ = false;
  }
}

void MappingReader::restrict_to(std::string_view table, std::string_view reason) {
  const KeyTable keys = get_key_table(table);
  std::erase_if(known_entries_, [&](const KnownEntry& found) {
    if (find_in_table(keys, found.key->name) != nullptr) return false;
    diagnostics_->report_error(found.entry.key->range,
                               std::format("{} does not go with {}", quote(found.key->name), reason));
    has_only_known_keys_ = false;
    return true;
  });
}

const MappingReader::KnownEntry* MappingReader::find(std::string_view key) const {
  const auto found = std::ranges::find(known_entries_, key, [](const KnownEntry& each) { return each.key->name; });
  return found == known_entries_.end() ? nullptr : &*found;
}

const Element* MappingReader::operator[](std::string_view key) const {
  const KnownEntry* found = find(key);
  return found != nullptr ? found->entry.value : nullptr;
}

SourceRange MappingReader::get_key_range(std::string_view key) const {
  const KnownEntry* found = find(key);
  return found != nullptr ? found->entry.key->range : owner_range_;
}

const Element* MappingReader::require_key(std::string_view key, std::string hint) const {
  const Element* value = (*this)[key];
  if (value == nullptr && has_only_known_keys_)
    diagnostics_->report_error(owner_range_, "the key " + quote(key) + " is missing", std::move(hint));
  return value;
}

MappingReader MappingReader::read_nested(std::string_view key) const {
  const KnownEntry* found = find(key);
  if (found == nullptr) return {nullptr, owner_range_, "", *diagnostics_};
  return {found->entry.value, found->entry.key->range, found->key->value_type, *diagnostics_};
}

std::vector<const Element*> MappingReader::read_items(std::string_view key) const {
  const Element* value = (*this)[key];
  if (value == nullptr || value->is_null()) return {};
  return value->is_list() ? value->items : std::vector{value};
}

std::vector<std::string> MappingReader::read_texts(std::string_view key) const {
  std::vector<std::string> texts;
  for (const Element* item : read_items(key)) {
    if (auto text = read_scalar_text(*item, *diagnostics_)) texts.push_back(std::move(*text));
  }
  return texts;
}

std::span<const Entry> MappingReader::read_entries(std::string_view key) const {
  const Element* value = (*this)[key];
  if (value == nullptr || value->is_null()) return {};
  if (!value->is_map())
    report_unexpected("a map", *value, *diagnostics_, "write each entry as `NAME: …`, with no dash before it");
  return value->entries;
}

std::vector<Entry> MappingReader::read_named_entries(std::string_view key) const {
  return {std::from_range, read_entries(key) | std::views::filter(std::not_fn(&Entry::is_extension))};
}

std::optional<std::string> MappingReader::read_text(std::string_view key) const {
  const Element* value = (*this)[key];
  return value != nullptr ? read_scalar_text(*value, *diagnostics_) : std::nullopt;
}

std::optional<std::string> MappingReader::read_enum(std::string_view key) const {
  auto candidate = read_text(key);
  if (!candidate) return std::nullopt;
  const auto choices = split_choices(find(key)->key->value_type);
  if (std::ranges::contains(choices, *candidate)) return candidate;
  diagnostics_->report_error((*this)[key]->range, std::format("{} cannot be {}", quote(key), quote(*candidate)),
                             suggest_choice(*candidate, choices));
  return find_closest_match(*candidate, choices);
}

std::optional<bool> MappingReader::read_boolean(std::string_view key) const {
  const Element* value = (*this)[key];
  if (value == nullptr) return std::nullopt;
  const Json scalar = value->parse_scalar().value_or(Json());
  if (scalar.is_bool()) return scalar.as_bool();
  return report_unexpected("true or false", *value, *diagnostics_);
}

std::optional<std::int64_t> MappingReader::read_integer(std::string_view key, std::int64_t minimum,
                                                        std::int64_t maximum) const {
  const Element* value = (*this)[key];
  return value != nullptr ? read_scalar_integer(*value, minimum, maximum, *diagnostics_) : std::nullopt;
}

std::optional<double> MappingReader::read_number(std::string_view key) const {
  const Element* value = (*this)[key];
  if (value == nullptr) return std::nullopt;
  const Json scalar = value->parse_scalar().value_or(Json());
  if (scalar.is_number() && scalar.as_number() >= 0) return scalar.as_number();
  return report_unexpected("a number from 0 up", *value, *diagnostics_);
}

std::optional<Duration> MappingReader::read_duration(std::string_view key) const {
  const Element* value = (*this)[key];
  const auto duration = value != nullptr ? read_scalar_duration(*value, *diagnostics_) : std::nullopt;
  if (duration == Duration::zero()) return report_unexpected("a duration longer than zero", *value, *diagnostics_);
  return duration;
}

std::optional<std::int64_t> MappingReader::read_byte_size(std::string_view key) const {
  const Element* value = (*this)[key];
  if (value == nullptr) return std::nullopt;
  if (const auto bytes = parse_byte_size(value->text)) return bytes;
  return report_unexpected("a size of at least one byte", *value, *diagnostics_,
                           "write a number of bytes, or use a unit: KB, MB, GB, KiB, MiB or GiB");
}

}  // namespace stepwell::workflows
