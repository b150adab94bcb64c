#include "schema/formats.hpp"

#include <algorithm>
#include <chrono>
#include <string>

#include <arpa/inet.h>
#include <boost/url/parse.hpp>
#include <re2/re2.h>

namespace stepwell::schema {
namespace {

bool matches(std::string_view text, const RE2& pattern) { return RE2::FullMatch({text.data(), text.size()}, pattern); }

bool is_digit(char c) { return c >= '0' && c <= '9'; }

/// Whether `text` is `shape` with a digit for each `0`.
bool has_shape(std::string_view text, std::string_view shape) {
  return std::equal(text.begin(), text.end(), shape.begin(), shape.end(),
                    [](char c, char expected) { return expected == '0' ? is_digit(c) : c == expected; });
}

int parse_two_digits(std::string_view text, std::size_t offset) {
  return (text[offset] - '0') * 10 + (text[offset + 1] - '0');
}

bool is_date(std::string_view text) {
  if (!has_shape(text, "0000-00-00")) return false;
  const std::chrono::year year(parse_two_digits(text, 0) * 100 + parse_two_digits(text, 2));
  return (year / parse_two_digits(text, 5) / parse_two_digits(text, 8)).ok();
}

/// RFC 3339's `full-time`.
bool is_time(std::string_view text) {
  if (!has_shape(text.substr(0, 8), "00:00:00")) return false;
  std::string_view zone = text.substr(8);
  if (has_shape(zone.substr(0, 2), ".0")) zone = {std::find_if_not(zone.begin() + 1, zone.end(), is_digit), zone.end()};
  int offset_minutes = 0;
  if (has_shape(zone, "+00:00") || has_shape(zone, "-00:00")) {
    if (parse_two_digits(zone, 1) > 23 || parse_two_digits(zone, 4) > 59) return false;
    offset_minutes = (parse_two_digits(zone, 1) * 60 + parse_two_digits(zone, 4)) * (zone[0] == '-' ? -1 : 1);
  } else if (zone != "Z" && zone != "z") {
    return false;
  }
  const int hour = parse_two_digits(text, 0);
  const int minute = parse_two_digits(text, 3);
  // A leap second comes only in the last minute of a day in UTC.
  const bool may_leap = (hour * 60 + minute - offset_minutes + 1) % (24 * 60) == 0;
  return hour < 24 && minute < 60 && parse_two_digits(text, 6) < (may_leap ? 61 : 60);
}

bool is_date_time(std::string_view text) {
  return text.size() > 11 && is_date(text.substr(0, 10)) && (text[10] == 'T' || text[10] == 't') &&
         is_time(text.substr(11));
}

/// RFC 3339, appendix A.
bool is_duration(std::string_view text) {
  static const std::string time = R"((T(\d+H(\d+M(\d+S)?)?|\d+M(\d+S)?|\d+S)))";
  static const RE2 pattern(R"(P(\d+W|(\d+Y(\d+M(\d+D)?)?|\d+M(\d+D)?|\d+D))" + time + "?|" + time + ")");
  return matches(text, pattern);
}

bool is_uuid(std::string_view text) {
  static const RE2 pattern("[[:xdigit:]]{8}(-[[:xdigit:]]{4}){3}-[[:xdigit:]]{12}");
  return matches(text, pattern);
}

bool is_address(int family, std::string_view text) {
  in6_addr address{};
  return !text.contains('\0') && inet_pton(family, std::string(text).c_str(), &address) == 1;
}

bool is_ipv4(std::string_view text) { return is_address(AF_INET, text); }
bool is_ipv6(std::string_view text) { return is_address(AF_INET6, text); }

bool is_hostname(std::string_view text) {
  static const std::string label = "[[:alnum:]]([[:alnum:]-]{0,61}[[:alnum:]])?";
  static const RE2 pattern(label + "(\\." + label + ")*");
  return text.size() <= 253 && matches(text, pattern);
}

/// RFC 5321's `Mailbox`.
bool is_email(std::string_view text) {
  static const std::string atom = "[[:alnum:]!#$%&'*+/=?^_`{|}~-]+";
  static const RE2 local_part(atom + "(\\." + atom + R"re()*|"([ !#-\[\]-~]|\\[ -~])*")re");
  const std::size_t offset = text.rfind('@');
  if (offset == std::string_view::npos || !matches(text.substr(0, offset), local_part)) return false;
  const std::string_view domain = text.substr(offset + 1);
  if (!domain.starts_with('[') || !domain.ends_with(']')) return is_hostname(domain);
  const std::string_view literal = domain.substr(1, domain.size() - 2);
  return literal.starts_with("IPv6:") ? is_ipv6(literal.substr(5)) : is_ipv4(literal);
}

bool is_uri(std::string_view text) {
  // Boost 1.81 lets letters through as a port.
  static const RE2 bad_port(R"([^:]*://([^/?#@]*@)?(\[[^\]]*\]|[^/?#@:\[]*):\d*[^\d/?#@][^/?#@]*([/?#].*)?)");
  return boost::urls::parse_uri({text.data(), text.size()}).has_value() && !matches(text, bad_port);
}

constexpr Format formats[] = {
    {"date", "a date such as 2025-01-31", is_date},
    {"time", "a time with its offset, such as 14:30:00Z or 14:30:00+02:00", is_time},
    {"date-time", "a date and time with its offset, such as 2025-01-31T14:30:00Z", is_date_time},
    {"duration", "a duration such as P3D or PT1H30M", is_duration},
    {"email", "an email address such as name@example.com", is_email},
    {"hostname", "a host name such as www.example.com", is_hostname},
    {"ipv4", "an IPv4 address such as 192.0.2.1", is_ipv4},
    {"ipv6", "an IPv6 address such as 2001:db8::1", is_ipv6},
    {"uri", "an absolute URI in ASCII, such as https://example.com/a%20b", is_uri},
    {"uuid", "a UUID of 8-4-4-4-12 hexadecimal digits", is_uuid},
};

}  // namespace

const Format* find_format(std::string_view name) {
  for (const Format& format : formats) {
    if (format.name == name) return &format;
  }
  return nullptr;
}

}  // namespace stepwell::schema
