#include <algorithm>
#include <cctype>
#include <cerrno>
#include <cstdint>
#include <format>
#include <memory>
#include <ranges>
#include <utility>

#include <iconv.h>

#include <stepwell/base/encoding.hpp>
#include <stepwell/base/text.hpp>

namespace stepwell {
namespace {

using Converter = std::unique_ptr<void, int (*)(iconv_t)>;

/// UTF-32LE comes before UTF-16LE, whose mark is a prefix of its own.
constexpr std::pair<std::string_view, std::string_view> byte_order_marks[] = {{"\xEF\xBB\xBF", "UTF-8"},
                                                                              {{"\xFF\xFE\0\0", 4}, "UTF-32LE"},
                                                                              {{"\0\0\xFE\xFF", 4}, "UTF-32BE"},
                                                                              {"\xFF\xFE", "UTF-16LE"},
                                                                              {"\xFE\xFF", "UTF-16BE"}};

/// An iconv name, and the labels that https://encoding.spec.whatwg.org/#names-and-labels gives to that encoding, plus
/// MySQL's names for UTF-8. A label that iconv already reads as the standard does may be omitted.
constexpr std::pair<std::string_view, std::string_view> charset_aliases[] = {
    {"UTF-8", "utf8 utf8mb3 utf8mb4 unicode-1-1-utf-8 unicode11utf8 unicode20utf8 x-unicode20utf8"},
    {"UTF-16LE", "utf-16 ucs-2 unicode unicodefeff csunicode iso-10646-ucs-2"},
    {"UTF-16BE", "unicodefffe"},
    {"windows-1252",
     "iso-8859-1 iso8859-1 iso88591 iso_8859-1 iso_8859-1:1987 iso-ir-100 latin1 l1 csisolatin1 cp819 ibm819 us-ascii "
     "ascii ansi_x3.4-1968 x-cp1252"},
    {"windows-1254",
     "iso-8859-9 iso8859-9 iso88599 iso_8859-9 iso_8859-9:1989 iso-ir-148 latin5 l5 csisolatin5 x-cp1254"},
    {"windows-874", "tis-620 iso-8859-11 iso8859-11 iso885911 dos-874"},
    {"windows-1250", "x-cp1250"},
    {"windows-1251", "x-cp1251"},
    {"windows-1253", "x-cp1253"},
    {"windows-1255", "x-cp1255"},
    {"windows-1256", "x-cp1256"},
    {"windows-1257", "x-cp1257"},
    {"windows-1258", "x-cp1258"},
    {"ISO-8859-6", "iso-8859-6-e iso-8859-6-i csiso88596e csiso88596i"},
    {"ISO-8859-7", "sun_eu_greek"},
    {"ISO-8859-8", "iso-8859-8-e iso-8859-8-i csiso88598e csiso88598i visual logical"},
    {"ISO-8859-15", "l9 csisolatin9"},
    {"KOI8-R", "koi koi8 koi8_r"},
    {"KOI8-U", "koi8-ru"},
    {"MACINTOSH", "x-mac-roman"},
    {"MAC-CYRILLIC", "x-mac-cyrillic x-mac-ukrainian"},
    // The standard decodes GBK as its superset GB18030.
    {"GB18030", "gbk x-gbk gb2312 gb_2312 gb_2312-80 csgb2312 chinese iso-ir-58 csiso58gb231280"},
    {"BIG5-HKSCS", "big5 cn-big5 csbig5 x-x-big5"},
    {"EUC-JP-MS", "euc-jp x-euc-jp cseucpkdfmtjapanese"},
    {"ISO-2022-JP-3", "iso-2022-jp csiso2022jp"},
    {"CP932", "shift_jis shift-jis sjis x-sjis csshiftjis ms_kanji ms932 windows-31j"},
    {"CP949",
     "euc-kr cseuckr korean iso-ir-149 ks_c_5601-1987 ks_c_5601-1989 ksc5601 ksc_5601 csksc56011987 windows-949"}};

bool equals_ignoring_case(std::string_view left, std::string_view right) {
  return std::ranges::equal(left, right,
                            [](unsigned char x, unsigned char y) { return std::tolower(x) == std::tolower(y); });
}

/// Applies only the aliases of UTF-8 and CP932. iconv's own Shift_JIS turns `\` into `¥` and `~` into `‾`.
std::string_view resolve_encoding_name(std::string_view encoding) {
  if (encoding.empty()) return encoding;
  const std::string_view resolved = resolve_charset_label(encoding);
  return resolved == "UTF-8" || resolved == "CP932" ? resolved : encoding;
}

/// Returns null if `encoding` is not supported.
Converter open_converter(std::string_view encoding) {
  // iconv reads a name with no letter or digit as the locale's encoding, and what follows a slash as options.
  const bool is_plain_name = std::ranges::any_of(encoding, [](unsigned char c) { return std::isalnum(c) != 0; }) &&
                             !encoding.contains('/') && !encoding.contains('\0');
  if (!is_plain_name) return {nullptr, iconv_close};
  iconv_t converter = iconv_open("UTF-8", std::string(encoding).c_str());
  return {reinterpret_cast<std::intptr_t>(converter) == -1 ? nullptr : converter, iconv_close};
}

std::unexpected<std::string> make_decode_error(std::string_view encoding, std::string_view bytes, std::size_t offset) {
  return std::unexpected(std::format("invalid {} at byte offset {} (0x{:02X})", encoding, offset,
                                     static_cast<unsigned char>(bytes[offset])));
}

/// Converts `bytes` from the offset `start` on.
std::expected<std::string, std::string> convert_to_utf8(std::string_view bytes, std::size_t start,
                                                        std::string_view encoding) {
  const Converter converter = open_converter(encoding);
  if (!converter) return std::unexpected("the unsupported encoding " + quote(encoding));
  std::string text;
  char* input = const_cast<char*>(bytes.data()) + start;
  std::size_t input_left = bytes.size() - start;
  for (bool is_flushed = false; !is_flushed;) {
    char block[1 << 14];
    char* output = block;
    std::size_t output_left = sizeof block;
    // A last call with no input emits any character that the converter still buffers.
    is_flushed = input_left == 0;
    const std::size_t status =
        iconv(converter.get(), is_flushed ? nullptr : &input, &input_left, &output, &output_left);
    if (status == static_cast<std::size_t>(-1) && errno != E2BIG) {
      return make_decode_error(encoding, bytes, std::min(bytes.size() - input_left, bytes.size() - 1));
    }
    text.append(block, output);
  }
  // UCS-4 can hold values past U+10FFFF, which glibc converts.
  if (!is_utf8(text)) return std::unexpected(std::format("a {} character that is not in Unicode", encoding));
  return text;
}

}  // namespace

std::string_view resolve_charset_label(std::string_view label) {
  if (equals_ignoring_case(label, "UTF-8")) return "UTF-8";
  for (const auto& [encoding, aliases] : charset_aliases) {
    for (const auto alias : std::views::split(aliases, ' ')) {
      if (equals_ignoring_case(label, std::string_view(alias))) return encoding;
    }
  }
  return label;
}

bool is_supported_encoding(std::string_view encoding) {
  return open_converter(resolve_encoding_name(encoding)) != nullptr;
}

std::expected<void, std::string> validate_utf8(std::string_view bytes) {
  const std::size_t valid_size = get_valid_utf8_length(bytes);
  if (valid_size != bytes.size()) return make_decode_error("UTF-8", bytes, valid_size);
  return {};
}

std::expected<std::string, std::string> decode_text(std::string_view bytes, std::string_view encoding) {
  encoding = resolve_encoding_name(encoding);
  std::size_t start = 0;
  for (const auto& [mark, marked_encoding] : byte_order_marks) {
    if (!bytes.starts_with(mark)) continue;
    start = mark.size();
    encoding = marked_encoding;
    break;
  }
  if (!encoding.empty() && encoding != "UTF-8") return convert_to_utf8(bytes, start, encoding);
  return validate_utf8(bytes).transform([&] { return std::string(bytes.substr(start)); });
}

std::string decode_diagnostic(std::string_view bytes, std::string_view encoding) {
  if (auto decoded = decode_text(bytes, encoding)) return std::move(*decoded);
  std::string text;
  while (true) {
    const std::size_t valid_size = get_valid_utf8_length(bytes);
    text += bytes.substr(0, valid_size);
    if (valid_size == bytes.size()) return text;
    text += std::format("\\x{:02X}", static_cast<unsigned char>(bytes[valid_size]));
    bytes.remove_prefix(valid_size + 1);
  }
}

std::string parse_charset(std::string_view content_type) {
  // RFC 9110, 5.6.6: a parameter's value may be a quoted string, which may contain semicolons and escapes.
  std::string parameter;
  bool is_quoted = false;
  for (std::size_t index = 0; index <= content_type.size(); ++index) {
    if (index == content_type.size() || (content_type[index] == ';' && !is_quoted)) {
      const std::string_view text = parameter;
      const std::size_t separator = text.find('=');
      if (separator != std::string_view::npos && equals_ignoring_case(trim(text.substr(0, separator)), "charset")) {
        return std::string(trim(text.substr(separator + 1)));
      }
      parameter.clear();
    } else if (content_type[index] == '"') {
      is_quoted = !is_quoted;
    } else {
      if (is_quoted && content_type[index] == '\\' && index + 1 < content_type.size()) ++index;
      parameter += content_type[index];
    }
  }
  return {};
}

}  // namespace stepwell
