// Converts bytes in a declared character encoding to UTF-8. Nothing is guessed or replaced. All are thread-safe.
#pragma once

#include <expected>
#include <string>
#include <string_view>

namespace stepwell {

/// Returns the iconv name of the encoding that `label`, an HTTP `charset`, denotes in the WHATWG Encoding Standard,
/// such as windows-1252 for `latin1`. Returns `label` itself if it needs no alias.
std::string_view resolve_charset_label(std::string_view label);

/// Whether iconv can decode `encoding`. A name with iconv options, such as `//IGNORE`, is not supported.
bool is_supported_encoding(std::string_view encoding);

/// Converts `bytes` to UTF-8. A byte order mark takes precedence over `encoding`, and is removed. An empty `encoding`
/// means UTF-8, and Shift_JIS means CP932. The error is a noun phrase, such as "invalid UTF-8 at byte offset 1 (0xFC)".
std::expected<std::string, std::string> decode_text(std::string_view bytes, std::string_view encoding = {});

/// As `decode_text`, for diagnostics. If decoding fails, each byte that is not valid UTF-8 is written as `\xNN`.
std::string decode_diagnostic(std::string_view bytes, std::string_view encoding = {});

/// Returns nothing if `bytes` is valid UTF-8, and otherwise an error as `decode_text` does.
std::expected<void, std::string> validate_utf8(std::string_view bytes);

/// Returns the `charset` parameter of a `Content-Type` header value, or an empty string if it has none.
std::string parse_charset(std::string_view content_type);

}  // namespace stepwell
