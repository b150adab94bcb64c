#include <algorithm>
#include <bitset>
#include <cctype>
#include <format>
#include <functional>
#include <utility>

#include <boost/algorithm/string/predicate.hpp>

#include <stepwell/base/json.hpp>
#include <stepwell/models/secrets.hpp>

namespace stepwell::models {
namespace secret_matching {
namespace {

bool is_digit(unsigned char c) { return std::isdigit(c) != 0; }
bool is_letter(unsigned char c) { return std::isalpha(c) != 0; }
bool is_upper(unsigned char c) { return std::isupper(c) != 0; }
bool is_lower(unsigned char c) { return std::islower(c) != 0; }
bool is_alphanumeric(unsigned char c) { return std::isalnum(c) != 0; }

/// The features that distinguish a generated value from words and numbers.
struct CharacterCounts {
  explicit CharacterCounts(std::string_view value) {
    std::size_t consonant_run = 0;
    unsigned char previous = ' ';
    unsigned char before_previous = ' ';
    for (const unsigned char c : value) {
      distinct.set(c);
      code_points += (c & 0xC0) != 0x80 ? 1 : 0;
      digits += is_digit(c) ? 1 : 0;
      letters += is_letter(c) ? 1 : 0;
      const bool is_vowel = std::string_view("aeiouyAEIOUY").contains(static_cast<char>(c));
      vowels += is_vowel ? 1 : 0;
      consonant_run = is_letter(c) && !is_vowel && !(is_upper(c) && is_lower(previous)) ? consonant_run + 1 : 0;
      max_consonant_run = std::max(max_consonant_run, consonant_run);
      const bool changes_case =
          (is_upper(c) && is_lower(previous)) || (is_lower(c) && is_upper(previous) && is_upper(before_previous));
      const bool changes_class = is_alphanumeric(c) && is_alphanumeric(previous) && is_digit(c) != is_digit(previous);
      const bool is_symbol = std::ispunct(c) != 0 && !std::string_view("-_.,:/@'").contains(static_cast<char>(c));
      classes |= (is_lower(c) ? 1 : 0) | (is_upper(c) ? 2 : 0) | (is_digit(c) ? 4 : 0) | (is_symbol ? 8 : 0);
      transitions += changes_case || changes_class || is_symbol ? 1 : 0;
      before_previous = std::exchange(previous, c);
    }
  }

  std::bitset<256> distinct;
  std::bitset<4> classes;  ///< which of lower case, upper case, digits and symbols occur
  std::size_t code_points = 0;
  std::size_t digits = 0;
  std::size_t letters = 0;
  std::size_t vowels = 0;
  std::size_t max_consonant_run = 0;
  std::size_t transitions = 0;  ///< symbols, and changes of case or character class within a word
};

/// Percent-encodes `value`, except for unreserved characters and those in `safe`.
std::string encode_url(std::string_view value, std::string_view safe, bool is_lowercase, std::string_view space) {
  std::string encoded;
  for (const char c : value) {
    const auto byte = static_cast<unsigned char>(c);
    if (is_alphanumeric(byte) || std::string_view("-._~").contains(c) || safe.contains(c)) {
      encoded += c;
    } else if (c == ' ') {
      encoded += space;
    } else {
      encoded += is_lowercase ? std::format("%{:02x}", byte) : std::format("%{:02X}", byte);
    }
  }
  return encoded;
}

std::string escape_json(std::string_view value) {
  const std::string quoted = Json(value).dump();
  return quoted.substr(1, quoted.size() - 2);
}

/// Escapes the characters that JSON allows verbatim, but that PHP (`/`) or Go (`<`, `>` and `&`) escapes.
std::string escape_optional(std::string_view json, std::string_view characters) {
  std::string escaped;
  for (const char c : json) {
    if (!characters.contains(c)) {
      escaped += c;
    } else {
      escaped += c == '/' ? "\\/" : std::format("\\u{:04x}", static_cast<int>(c));
    }
  }
  return escaped;
}

std::vector<std::string> list_encodings(std::string_view value) {
  if (value.size() < min_secret_bytes) return {};
  if (std::ranges::all_of(value, [](char c) { return is_alphanumeric(c) || c == '-' || c == '_' || c == '.'; })) {
    return {std::string(value)};
  }
  const std::string json = escape_json(value);
  std::vector<std::string> encodings{std::string(value), json, escape_json(json), escape_optional(json, "/"),
                                     escape_optional(json, "<>&")};
  for (const std::string_view safe : {"", "/", "!*'()"}) {
    for (const std::string_view space : {"%20", "+"}) {
      for (const bool is_lowercase : {false, true}) encodings.push_back(encode_url(value, safe, is_lowercase, space));
    }
  }
  std::ranges::sort(encodings);
  encodings.erase(std::ranges::unique(encodings).begin(), encodings.end());
  std::ranges::stable_sort(encodings, std::greater(), &std::string::size);
  return encodings;
}

/// The lead byte of a two-byte UTF-8 letter: accented Latin, Greek, Cyrillic, Hebrew or Arabic.
bool is_letter_lead_byte(unsigned char c) { return c >= 0xC3 && c <= 0xDF; }

/// Whether a token whose outermost byte is `edge` continues into the adjacent byte `next`, beyond which is `beyond`.
bool continues_token(char edge, char next, char beyond) {
  if (is_alphanumeric(next) || next == '_') return true;
  if (next == '-' || next == '.') return is_alphanumeric(beyond);
  return (next == '/' || next == ':' || next == ',') && is_digit(edge) && is_digit(beyond);
}

bool is_whole_token(std::string_view text, std::size_t begin, std::size_t end) {
  // An index before the start wraps around, so it is out of range too.
  const auto get_byte = [text](std::size_t index) { return index < text.size() ? text[index] : ' '; };
  const bool follows_escape =
      (get_byte(begin - 2) == '\\' && std::string_view("nrt").contains(get_byte(begin - 1))) ||
      (get_byte(begin - 3) == '%' && is_digit(get_byte(begin - 2)) && is_alphanumeric(get_byte(begin - 1)));
  const bool continues_left = continues_token(text[begin], get_byte(begin - 1), get_byte(begin - 2)) ||
                              is_letter_lead_byte(get_byte(begin - 2));
  const bool continues_right =
      continues_token(text[end - 1], get_byte(end), get_byte(end + 1)) || is_letter_lead_byte(get_byte(end));
  return (follows_escape || !continues_left) && !continues_right;
}

}  // namespace
}  // namespace secret_matching

bool is_high_entropy(std::string_view value) {
  if (value.size() < 12) return false;
  const secret_matching::CharacterCounts counts(value);
  // A placeholder such as `sk-xxxxxxxxxxxx`.
  if (counts.distinct.count() < 6) return false;
  // Every 64-bit integer, timestamp and phone number has fewer digits.
  if (counts.letters == 0 && counts.code_points == value.size()) return counts.digits > 20;
  // A passphrase. Single words are shorter, but a placeholder such as `your-openai-api-key-here` is not.
  const bool is_placeholder =
      counts.digits == 0 && (boost::icontains(value, "api-key") || boost::icontains(value, "api_key"));
  if (counts.code_points > (is_placeholder ? 31 : 20)) return true;
  // A password that was chosen to satisfy a complexity rule.
  if (counts.classes.count() >= (value.size() >= 16 ? 3 : 4)) return true;
  // Words with a year or a counter, such as `invoice-2027`, are ordinary data unless they have an API key's prefix.
  if (counts.digits > 4 || (counts.digits > 0 && (value.starts_with("sk-") || value.starts_with("sk_")))) return true;
  const bool is_unpronounceable =
      counts.max_consonant_run > 5 || (counts.letters >= 12 && counts.vowels * 4 < counts.letters);
  return is_unpronounceable || counts.transitions * 4 >= value.size();
}

SecretMatcher::SecretMatcher(std::string_view value)
    : has_high_entropy_(is_high_entropy(value)), encodings_(secret_matching::list_encodings(value)) {}

std::size_t SecretMatcher::find_match(std::string_view text, std::string_view encoding, std::size_t offset) const {
  for (; (offset = text.find(encoding, offset)) != std::string_view::npos; ++offset) {
    if (has_high_entropy_ || secret_matching::is_whole_token(text, offset, offset + encoding.size())) break;
  }
  return offset;
}

bool SecretMatcher::occurs_in(std::string_view text) const {
  return std::ranges::any_of(
      encodings_, [&](const std::string& encoding) { return find_match(text, encoding, 0) != std::string_view::npos; });
}

bool SecretMatcher::redact(std::string& text) const {
  bool has_match = false;
  for (const std::string& encoding : encodings_) {
    std::string redacted;
    std::size_t copied_bytes = 0;
    for (std::size_t index = 0; (index = find_match(text, encoding, copied_bytes)) != std::string_view::npos;) {
      redacted.append(text, copied_bytes, index - copied_bytes).append(redaction_marker);
      copied_bytes = index + encoding.size();
    }
    if (copied_bytes == 0) continue;
    text = std::move(redacted.append(text, copied_bytes));
    has_match = true;
  }
  return has_match;
}

}  // namespace stepwell::models
