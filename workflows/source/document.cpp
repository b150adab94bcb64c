#include "source/document.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <format>

#include <boost/locale/utf.hpp>

#include <stepwell/base/text.hpp>

namespace stepwell::workflows {
namespace {

namespace utf = boost::locale::utf;

constexpr std::string_view white_space = " \t\r\n";

bool is_space(char c) { return white_space.contains(c); }

bool is_one_of(std::string_view text, std::initializer_list<std::string_view> choices) {
  return std::ranges::contains(choices, text);
}

/// Parses `text` as a number of YAML 1.2's core schema, or else as a string. Returns `nullopt` if it is out of range.
std::optional<Json> parse_number_or_text(std::string_view text) {
  const int base = text.starts_with("0x") ? 16 : text.starts_with("0o") ? 8 : 10;
  const std::string_view number = text.substr(base != 10 ? 2 : text.starts_with('+') ? 1 : 0);
  const std::string_view digits = number.substr(text.starts_with('-') ? 1 : 0);
  if (base == 10 && is_one_of(digits, {".inf", ".Inf", ".INF", ".nan", ".NaN", ".NAN"})) return std::nullopt;
  const char* const last = text.data() + text.size();

  std::uint64_t magnitude = 0;
  if (const auto parsed = std::from_chars(digits.data(), last, magnitude, base);
      parsed.ptr == last && !digits.empty()) {
    if (parsed.ec != std::errc()) return std::nullopt;
    if (!text.starts_with('-')) return Json(magnitude);
    if (magnitude > std::uint64_t{1} << 63) return std::nullopt;
    return Json(static_cast<std::int64_t>(0 - magnitude));
  }
  if (base != 10 || digits.find_first_of(".0123456789") != 0) return Json(text);
  double real = 0;
  const auto parsed = std::from_chars(number.data(), last, real);
  if (parsed.ptr != last) return Json(text);
  return parsed.ec == std::errc() ? std::optional<Json>(real) : std::nullopt;
}

/// The offset of the content of `scalar`: after an anchor or tag, and after the quote or the line with `|` or `>`.
std::size_t find_content_start(const Element& scalar) {
  const std::string_view raw = scalar.range.get_text();
  std::size_t offset = 0;
  while (offset < raw.size() && (raw[offset] == '&' || raw[offset] == '!')) {
    offset = raw.find_first_not_of(white_space, raw.find_first_of(white_space, offset));
  }
  if (offset >= raw.size()) return raw.size();
  if (scalar.form == Element::Form::block) return std::min(raw.find('\n', offset), raw.size());
  return raw[offset] == '"' || raw[offset] == '\'' ? offset + 1 : offset;
}

/// The source representation of one character of a scalar.
struct RawCharacter {
  std::size_t size = 1;
  bool is_blank = false;  ///< it yields white space or nothing
};

RawCharacter measure_escape(std::string_view raw) {
  const char letter = raw.size() > 1 ? raw[1] : ' ';
  const std::size_t digits = letter == 'x' ? 2 : letter == 'u' ? 4 : letter == 'U' ? 8 : 0;
  if (digits == 0) return {2, is_space(letter) || letter == 'n' || letter == 'r' || letter == 't'};
  unsigned code = 0;
  std::from_chars(raw.data() + 2, raw.data() + std::min(raw.size(), 2 + digits), code, 16);
  const bool is_surrogate_pair = code >= 0xD800 && code < 0xDC00;
  return {is_surrogate_pair ? 12 : 2 + digits, code < 0x80 && is_space(static_cast<char>(code))};
}

std::size_t get_character_size(char lead) { return std::max(utf::utf_traits<char>::trail_length(lead), 0) + 1; }

std::string convert_from_utf16(std::string_view bytes, bool big_endian) {
  std::u16string units(bytes.size() / 2, 0);
  for (std::size_t i = 0; i < units.size(); ++i) {
    const auto first = static_cast<unsigned char>(bytes[2 * i]);
    const auto second = static_cast<unsigned char>(bytes[2 * i + 1]);
    units[i] = big_endian ? first << 8 | second : second << 8 | first;
  }
  std::string text;
  for (auto offset = units.begin(); offset != units.end();) {
    const auto character = utf::utf_traits<char16_t>::decode(offset, units.end());
    // Invalid UTF-16 becomes an invalid UTF-8 byte, so that one check detects both.
    if (!utf::is_valid_codepoint(character)) return text + '\xFF';
    utf::utf_traits<char>::encode(character, std::back_inserter(text));
  }
  return bytes.size() % 2 == 0 ? text : text + '\xFF';
}

SourceRange make_range(const Source& source, std::size_t begin, std::size_t end) {
  const auto clamp = [&](std::size_t offset) {
    return static_cast<std::uint32_t>(std::min(offset, source.text.size()));
  };
  return {&source, clamp(begin), clamp(end)};
}

/// Pairs a parsed JSON value with its spans.
struct JsonTreeBuilder {
  const Source& source;
  std::deque<Element>& elements;
  const Json::Span* span;

  const Element* add_element(const Json& value) {
    Element& element = elements.emplace_back();
    element.range = make_range(source, span->begin, span->end);
    ++span;
    if (value.is_array()) {
      element.form = Element::Form::list;
      for (const Json& item : value.items()) element.items.push_back(add_element(item));
    } else if (value.is_object()) {
      element.form = Element::Form::map;
      for (const auto& member : value.members())
        element.entries.push_back({add_element(member.key), add_element(member.value)});
    } else {
      element.form = value.is_string() ? Element::Form::string : Element::Form::literal;
      element.text = value.is_string() ? value.as_string() : element.range.get_text();
    }
    return &element;
  }
};

const Element* parse_json(const Source& source, std::deque<Element>& elements, DiagnosticCollector& diagnostics) {
  std::vector<Json::Span> spans;
  const Json value = Json::parse(source.text, spans);
  if (spans.size() <= max_elements) return JsonTreeBuilder{source, elements, spans.data()}.add_element(value);
  diagnostics.report_error(make_range(source, spans[max_elements].begin, spans[max_elements].end),
                           std::format("the file has more than {} keys and values", max_elements));
  return nullptr;
}

}  // namespace

bool Element::is_null() const {
  return (form == Form::plain || form == Form::literal) && is_one_of(text, {"", "~", "null", "Null", "NULL"});
}

std::optional<Json> Element::parse_scalar() const {
  if (form == Form::string || form == Form::block) return Json(text);
  if (!is_scalar() || is_null()) return Json();
  if (is_one_of(text, {"true", "True", "TRUE"})) return Json(true);
  if (is_one_of(text, {"false", "False", "FALSE"})) return Json(false);
  return parse_number_or_text(text);
}

const Element* Element::find(std::string_view key) const {
  const auto found = std::ranges::find(entries, key, &Entry::get_name);
  return found == entries.end() ? nullptr : found->value;
}

std::string Element::describe() const {
  if (!is_scalar()) return is_list() ? "a list" : "a map";
  return is_null() ? "nothing" : quote(text);
}

ScalarSourceMap::ScalarSourceMap(const Element& scalar) : content_range_(scalar.range) {
  const std::size_t start = find_content_start(scalar);
  const char quote_mark =
      start > 0 && scalar.form == Element::Form::string ? content_range_.get_text()[start - 1] : '\0';
  content_range_.begin += start;
  const std::string_view raw = content_range_.get_text();
  const std::string& text = scalar.text;
  if (raw.starts_with(text)) return;

  // Only white space is folded or dropped, so the other characters pair up in order.
  std::size_t after_last = 0;
  for (std::size_t offset = 0; offset < raw.size() && offsets_.size() < text.size();) {
    RawCharacter character{get_character_size(raw[offset]), is_space(raw[offset])};
    if (quote_mark == '"' && raw[offset] == '\\') character = measure_escape(raw.substr(offset));
    if (quote_mark == '\'' && raw[offset] == '\'') character.size = 2;
    if (!character.is_blank) {
      offsets_.resize(std::min(text.find_first_not_of(white_space, offsets_.size()), text.size()), after_last);
      if (offsets_.size() == text.size()) break;
      offsets_.resize(offsets_.size() + get_character_size(text[offsets_.size()]), offset);
      after_last = offset + character.size;
    }
    offset += character.size;
  }
  offsets_.resize(text.size() + 1, after_last);
}

SourceRange ScalarSourceMap::get_range(std::size_t begin, std::size_t end) const {
  const auto to_source_offset = [this](std::size_t offset) {
    return content_range_.begin + (offsets_.empty() ? offset : offsets_[std::min(offset, offsets_.size() - 1)]);
  };
  return make_range(*content_range_.source, to_source_offset(begin), to_source_offset(std::max(begin, end)));
}

std::shared_ptr<const Source> decode_source(std::string_view bytes, std::string name) {
  auto source = std::make_shared<Source>();
  source->name = std::move(name);
  if (bytes.starts_with("\xFF\xFE") || bytes.starts_with("\xFE\xFF")) {
    source->text = convert_from_utf16(bytes.substr(2), bytes.front() == '\xFE');
  } else {
    source->text = bytes.substr(bytes.starts_with("\xEF\xBB\xBF") ? 3 : 0);
  }
  return source;
}

Document::Document(std::shared_ptr<const Source> source, DiagnosticCollector& diagnostics)
    : source_(std::move(source)) {
  const std::string& text = source_->text;
  if (const std::size_t valid_bytes = get_valid_utf8_length(text); valid_bytes != text.size()) {
    diagnostics.report_error(make_range(*source_, valid_bytes, valid_bytes), "the file is not valid UTF-8 or UTF-16",
                             "save it as UTF-8");
    return;
  }
  const bool is_json_only = source_->name.ends_with(".json");
  try {
    // libyaml rejects some JSON, such as surrogate pairs.
    if (is_json_only || trim(text).starts_with('{')) {
      root_ = parse_json(*source_, elements_, diagnostics);
      return;
    }
  } catch (const JsonError& error) {
    // For a duplicate key, the JSON parser locates only the object. The YAML parser locates the key and continues.
    if (is_json_only && !std::string_view(error.what()).ends_with("appears twice")) {
      diagnostics.report_error(make_range(*source_, error.offset(), error.offset()),
                               std::string("this is not JSON: ") + error.what());
      return;
    }
  }
  root_ = parse_yaml(*source_, elements_, diagnostics);
}

}  // namespace stepwell::workflows
