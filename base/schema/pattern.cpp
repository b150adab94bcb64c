#include "schema/pattern.hpp"

#include <algorithm>
#include <format>
#include <map>
#include <stdexcept>
#include <string>

#include <re2/re2.h>

namespace stepwell::schema {
namespace {

// ECMA-262's white space, and all else. Each ends in a range, so that a `-` after it stays a character.
constexpr std::string_view spaces = R"(\p{Z}\x{FEFF}\t-\r)";
constexpr std::string_view non_spaces =
    R"(\x00-\x08\x0E-\x1F!-\x9F\xA1-\x{167F}\x{1681}-\x{1FFF}\x{200B}-\x{2027}\x{202A}-\x{202E}\x{2030}-\x{205E})"
    R"(\x{2060}-\x{2FFF}\x{3001}-\x{FEFE}\x{FF00}-\x{10FFFF})";
constexpr std::string_view all_code_points = R"(\x00-\x{10FFFF})";

/// Unicode properties that RE2 lacks or knows by another name, as the inside of a class.
const std::map<std::string_view, std::string_view> unicode_properties = {
    {"Letter", R"(\pL)"},
    {"Lowercase_Letter", R"(\p{Ll})"},
    {"Uppercase_Letter", R"(\p{Lu})"},
    {"Titlecase_Letter", R"(\p{Lt})"},
    {"Mark", R"(\pM)"},
    {"Number", R"(\pN)"},
    {"Decimal_Number", R"(\p{Nd})"},
    {"digit", R"(\p{Nd})"},
    {"Punctuation", R"(\pP)"},
    {"Symbol", R"(\pS)"},
    {"Currency_Symbol", R"(\p{Sc})"},
    {"Separator", R"(\pZ)"},
    {"Space_Separator", R"(\p{Zs})"},
    {"Control", R"(\p{Cc})"},
    {"ASCII", R"(\x00-\x7F)"},
    // From the emoji data of Unicode 17.0.
    {"Regional_Indicator", R"(\x{1F1E6}-\x{1F1FF})"},
    {"Emoji_Component",
     R"(\x{23}\x{2A}\x{30}-\x{39}\x{200D}\x{20E3}\x{FE0F}\x{1F1E6}-\x{1F1FF}\x{1F3FB}-\x{1F3FF}\x{1F9B0}-\x{1F9B3})"
     R"(\x{E0020}-\x{E007F})"},
    {"Extended_Pictographic",
     R"(\x{A9}\x{AE}\x{203C}\x{2049}\x{2122}\x{2139}\x{2194}-\x{2199}\x{21A9}-\x{21AA}\x{231A}-\x{231B}\x{2328})"
     R"(\x{23CF}\x{23E9}-\x{23F3}\x{23F8}-\x{23FA}\x{24C2}\x{25AA}-\x{25AB}\x{25B6}\x{25C0}\x{25FB}-\x{25FE})"
     R"(\x{2600}-\x{2604}\x{260E}\x{2611}\x{2614}-\x{2615}\x{2618}\x{261D}\x{2620}\x{2622}-\x{2623}\x{2626}\x{262A})"
     R"(\x{262E}-\x{262F}\x{2638}-\x{263A}\x{2640}\x{2642}\x{2648}-\x{2653}\x{265F}-\x{2660}\x{2663})"
     R"(\x{2665}-\x{2666}\x{2668}\x{267B}\x{267E}-\x{267F}\x{2692}-\x{2697}\x{2699}\x{269B}-\x{269C})"
     R"(\x{26A0}-\x{26A1}\x{26A7}\x{26AA}-\x{26AB}\x{26B0}-\x{26B1}\x{26BD}-\x{26BE}\x{26C4}-\x{26C5}\x{26C8})"
     R"(\x{26CE}-\x{26CF}\x{26D1}\x{26D3}-\x{26D4}\x{26E9}-\x{26EA}\x{26F0}-\x{26F5}\x{26F7}-\x{26FA}\x{26FD})"
     R"(\x{2702}\x{2705}\x{2708}-\x{270D}\x{270F}\x{2712}\x{2714}\x{2716}\x{271D}\x{2721}\x{2728}\x{2733}-\x{2734})"
     R"(\x{2744}\x{2747}\x{274C}\x{274E}\x{2753}-\x{2755}\x{2757}\x{2763}-\x{2764}\x{2795}-\x{2797}\x{27A1}\x{27B0})"
     R"(\x{27BF}\x{2934}-\x{2935}\x{2B05}-\x{2B07}\x{2B1B}-\x{2B1C}\x{2B50}\x{2B55}\x{3030}\x{303D}\x{3297}\x{3299})"
     R"(\x{1F004}\x{1F02C}-\x{1F02F}\x{1F094}-\x{1F09F}\x{1F0AF}-\x{1F0B0}\x{1F0C0}\x{1F0CF}-\x{1F0D0})"
     R"(\x{1F0F6}-\x{1F0FF}\x{1F170}-\x{1F171}\x{1F17E}-\x{1F17F}\x{1F18E}\x{1F191}-\x{1F19A}\x{1F1AE}-\x{1F1E5})"
     R"(\x{1F201}-\x{1F20F}\x{1F21A}\x{1F22F}\x{1F232}-\x{1F23A}\x{1F23C}-\x{1F23F}\x{1F249}-\x{1F25F})"
     R"(\x{1F266}-\x{1F321}\x{1F324}-\x{1F393}\x{1F396}-\x{1F397}\x{1F399}-\x{1F39B}\x{1F39E}-\x{1F3F0})"
     R"(\x{1F3F3}-\x{1F3F5}\x{1F3F7}-\x{1F3FA}\x{1F400}-\x{1F4FD}\x{1F4FF}-\x{1F53D}\x{1F549}-\x{1F54E})"
     R"(\x{1F550}-\x{1F567}\x{1F56F}-\x{1F570}\x{1F573}-\x{1F57A}\x{1F587}\x{1F58A}-\x{1F58D}\x{1F590})"
     R"(\x{1F595}-\x{1F596}\x{1F5A4}-\x{1F5A5}\x{1F5A8}\x{1F5B1}-\x{1F5B2}\x{1F5BC}\x{1F5C2}-\x{1F5C4})"
     R"(\x{1F5D1}-\x{1F5D3}\x{1F5DC}-\x{1F5DE}\x{1F5E1}\x{1F5E3}\x{1F5E8}\x{1F5EF}\x{1F5F3}\x{1F5FA}-\x{1F64F})"
     R"(\x{1F680}-\x{1F6C5}\x{1F6CB}-\x{1F6D2}\x{1F6D5}-\x{1F6E5}\x{1F6E9}\x{1F6EB}-\x{1F6F0}\x{1F6F3}-\x{1F6FF})"
     R"(\x{1F7DA}-\x{1F7FF}\x{1F80C}-\x{1F80F}\x{1F848}-\x{1F84F}\x{1F85A}-\x{1F85F}\x{1F888}-\x{1F88F})"
     R"(\x{1F8AE}-\x{1F8AF}\x{1F8BC}-\x{1F8BF}\x{1F8C2}-\x{1F8CF}\x{1F8D9}-\x{1F8FF}\x{1F90C}-\x{1F93A})"
     R"(\x{1F93C}-\x{1F945}\x{1F947}-\x{1F9FF}\x{1FA58}-\x{1FA5F}\x{1FA6E}-\x{1FAFF}\x{1FC00}-\x{1FFFD})"},
};

/// Rewrites the lookaheads that Zod and Pydantic put where `Translator` cannot take them, with the same meaning.
std::string rewrite_known_lookaheads(std::string source) {
  if (!source.contains("(?=")) return source;
  if (source == R"(^P(?:(\d+W)|(?!.*W)(?=\d|T\d)(\d+Y)?(\d+M)?(\d+D)?(T(?=\d)(\d+H)?(\d+M)?(\d+([.,]\d+)?S)?)?)$)") {
    return R"(^(?!P$|.*T$)P(\d+W|(\d+Y)?(\d+M)?(\d+D)?(T(\d+H)?(\d+M)?(\d+([.,]\d+)?S)?)?)$)";
  }
  // A decimal with a maximum length, ignoring trailing zeros: enumerate the positions of its decimal point.
  static const RE2 decimal(
      R"(\(\?=\[\\d\.\]\{1,(\d\d?)\}0\*\$\)\\d(?:\*|\{0,(\d\d?)\})\\\.\\d(?:\*|\{0,(\d\d?)\})0\*\$)");
  int width = 0;
  std::string whole_digits;
  std::string fraction_digits;
  if (!RE2::PartialMatch(source, decimal, &width, &whole_digits, &fraction_digits)) return source;
  const auto clamp_to_limit = [](const std::string& limit, int remaining) {
    return limit.empty() ? remaining : std::min(remaining, std::stoi(limit));
  };
  std::string alternatives;
  for (int before = 0; before <= clamp_to_limit(whole_digits, width - 1); ++before) {
    alternatives += std::format("{}[0-9]{{{}}}[.][0-9]{{0,{}}}", before == 0 ? "" : "|", before,
                                clamp_to_limit(fraction_digits, width - 1 - before));
  }
  RE2::Replace(&source, decimal, "(?:" + alternatives + ")0*$");
  return source;
}

/// Translates a pattern to RE2 syntax, and extracts its lookaheads.
class Translator {
 public:
  struct Lookahead {
    std::string expression;
    bool is_positive;
  };

  explicit Translator(const std::string& source) : rest_(source) {}

  std::string translate() {
    // At a fixed offset from `^`, a lookahead is equivalent to a search for the prefix followed by the lookahead.
    bool is_at_fixed_offset = next_is("^");
    std::string out;
    while (!rest_.empty()) {
      if (is_at_fixed_offset && (next_is("(?=") || next_is("(?!"))) {
        const bool is_positive = rest_[2] == '=';
        rest_.remove_prefix(3);
        lookaheads.push_back({out + "(?:" + translate_group_body(1), is_positive});
        if (!rest_.empty() && std::string_view("*+?{").contains(rest_[0])) throw_unsupported_lookaround();
        continue;
      }
      if (next_is("|") && !lookaheads.empty()) throw_unsupported_lookaround();
      const std::string part = translate_token(0);
      const bool varies = part[0] == '{' ? part.contains(',') : part.find_first_of("(|*+?") == 0;
      is_at_fixed_offset = is_at_fixed_offset && !varies;
      out += part;
    }
    return out;
  }

  std::vector<Lookahead> lookaheads;

 private:
  [[noreturn]] static void throw_unsupported_lookaround() {
    throw std::invalid_argument(
        "lookbehind is not supported, and lookahead only at a fixed distance from a leading ^, outside groups and "
        "alternatives");
  }

  bool next_is(std::string_view text) const { return rest_.starts_with({text.data(), text.size()}); }

  bool consume_text(std::string_view text) {
    const bool found = next_is(text);
    if (found) rest_.remove_prefix(text.size());
    return found;
  }

  std::string consume_byte() {
    if (rest_.empty()) throw std::invalid_argument("it ends inside a group, a class or an escape");
    std::string byte(1, rest_[0]);
    rest_.remove_prefix(1);
    return byte;
  }

  std::string translate_token(int depth) {
    static const RE2 count(R"((\{\d+(?:,\d*)?\}))");
    if (consume_text("(")) return translate_group(depth + 1);
    if (consume_text("[")) return translate_class();
    if (consume_text("\\")) return translate_escape(false);
    if (!is_dot_all_ && consume_text(".")) return R"([^\n\r\x{2028}\x{2029}])";
    if (std::string text; next_is("{") && RE2::Consume(&rest_, count, &text)) return text;
    return consume_byte();
  }

  std::string translate_group(int depth) {
    static const RE2 name(R"(\?P?<[^>]*>)");
    static const RE2 flags(R"(\?([a-zA-Z-]*:?))");
    if (next_is("?=") || next_is("?!") || next_is("?<=") || next_is("?<!")) throw_unsupported_lookaround();
    std::string opening = "(";
    if (std::string letters; next_is("?") && !RE2::Consume(&rest_, name) && RE2::Consume(&rest_, flags, &letters)) {
      // Python and Rust have these flags.
      if (letters.contains('m') && !lookaheads.empty()) throw_unsupported_lookaround();
      is_dot_all_ = is_dot_all_ || letters.contains('s');
      opening += "?" + letters;
    }
    return opening + translate_group_body(depth);
  }

  std::string translate_group_body(int depth) {
    if (depth > 100) throw std::invalid_argument("its groups are nested more than 100 deep");
    std::string out;
    while (!consume_text(")")) out += translate_token(depth);
    return out + ")";
  }

  std::string translate_class() {
    static const RE2 posix_class(R"((\[:[a-z]+:\]))");
    static const RE2 dash_before_set(R"(^-\\[dDwWsSpP])");
    if (consume_text("]")) return format_set(all_code_points, true, false);
    if (consume_text("^]")) return format_set(all_code_points, false, false);
    std::string out = "[";
    while (!consume_text("]")) {
      if (std::string text; next_is("[:") && RE2::Consume(&rest_, posix_class, &text)) {
        out += text;
      } else if (consume_text("\\")) {
        out += translate_escape(true);
      } else {
        if (next_is("[") || (next_is("-\\") && RE2::PartialMatch(rest_, dash_before_set))) out += '\\';
        out += consume_byte();
      }
    }
    return out + "]";
  }

  static std::string format_set(std::string_view members, bool negated, bool in_class) {
    if (!in_class) return std::format("[{}{}]", negated ? "^" : "", members);
    if (!negated) return std::string(members);
    if (members.starts_with("\\p")) return std::format("\\P{}", members.substr(2));
    throw std::invalid_argument("this Unicode property cannot be negated inside a class");
  }

  std::string translate_escape(bool in_class) {
    static const RE2 property(R"(([pP])\{(?:(?:General_Category|gc|Script|sc)=)?(\w+)\})");
    static const RE2 control("c([a-zA-Z])");
    if (consume_text("s")) return format_set(spaces, false, in_class);
    if (consume_text("S")) return format_set(non_spaces, false, in_class);
    if (consume_text("Z")) return "\\z";
    if (in_class && consume_text("b")) return "\\x08";
    if (next_is("u")) return std::format("\\x{{{:X}}}", parse_code_point());
    if (char letter = 0; next_is("c") && RE2::Consume(&rest_, control, &letter)) {
      return std::format("\\x{:02X}", letter % 32);
    }
    if (std::string p, name; (next_is("p") || next_is("P")) && RE2::Consume(&rest_, property, &p, &name)) {
      const auto known = unicode_properties.find(name);
      if (known != unicode_properties.end()) return format_set(known->second, p == "P", in_class);
      return std::format("\\{}{{{}}}", p, name);
    }
    const std::string byte = consume_byte();
    if (byte == "k" || (byte >= "1" && byte <= "9")) throw std::invalid_argument("back-references are not supported");
    return byte >= "\x80" ? byte : "\\" + byte;
  }

  unsigned parse_code_point() {
    static const RE2 surrogates(R"((?i)u(d[89ab][0-9a-f]{2})\\u(d[c-f][0-9a-f]{2}))");
    static const RE2 four_digits("u([[:xdigit:]]{4})");
    static const RE2 braces(R"(u\{([[:xdigit:]]{1,6})\})");
    unsigned code = 0;
    if (unsigned low = 0; RE2::Consume(&rest_, surrogates, RE2::Hex(&code), RE2::Hex(&low))) {
      return 0x10000 + ((code - 0xD800) << 10) + (low - 0xDC00);
    }
    if (RE2::Consume(&rest_, four_digits, RE2::Hex(&code)) || RE2::Consume(&rest_, braces, RE2::Hex(&code)))
      return code;
    throw std::invalid_argument("\\u needs four hexadecimal digits");
  }

  re2::StringPiece rest_;
  bool is_dot_all_ = false;
};

}  // namespace

Pattern::Pattern(std::string_view source) : source_(source) {
  const std::string prepared = rewrite_known_lookaheads(std::string(source));
  Translator translator(prepared);
  add_search(translator.translate(), true);
  for (const auto& [expression, is_positive] : translator.lookaheads) add_search(expression, is_positive);
}

void Pattern::add_search(const std::string& expression, bool is_positive) {
  RE2::Options options(RE2::Quiet);
  options.set_never_capture(true);
  auto compiled = std::make_shared<const RE2>(expression, options);
  if (compiled->error_code() == RE2::ErrorRepeatSize) {
    throw std::invalid_argument("a count in braces, times those around it, may be at most 1000; use maxLength");
  }
  if (!compiled->ok()) throw std::invalid_argument(compiled->error());
  searches_.push_back({std::move(compiled), is_positive});
}

bool Pattern::matches_text(std::string_view text) const {
  return std::ranges::all_of(searches_, [text](const Search& search) {
    return search.expression->Match({text.data(), text.size()}, 0, text.size(), RE2::UNANCHORED, nullptr, 0) ==
           search.is_positive;
  });
}

}  // namespace stepwell::schema
