#include <algorithm>
#include <charconv>
#include <chrono>
#include <cmath>
#include <format>
#include <utility>

#include <stepwell/base/reflect_time.hpp>
#include <stepwell/base/text.hpp>
#include <stepwell/base/time.hpp>

namespace stepwell::reflect {
namespace {

/// Holds any 64-bit count of ticks of up to 64 bits of nanoseconds.
__extension__ using WideInteger = __int128;

constexpr std::int64_t nanoseconds_per_millisecond = 1'000'000;
constexpr std::int64_t nanoseconds_per_second = 1'000'000'000;
constexpr std::int64_t nanoseconds_per_day = 86'400 * nanoseconds_per_second;

struct DurationUnit {
  std::string_view name;
  std::int64_t nanoseconds;
};
constexpr DurationUnit duration_units[] = {{"d", nanoseconds_per_day},
                                           {"h", 3600 * nanoseconds_per_second},
                                           {"m", 60 * nanoseconds_per_second},
                                           {"s", nanoseconds_per_second},
                                           {"ms", nanoseconds_per_millisecond},
                                           {"us", 1000},
                                           {"ns", 1}};

WideInteger divide_floor(WideInteger dividend, std::int64_t divisor) {
  return dividend / divisor - (dividend % divisor < 0 ? 1 : 0);
}

int parse_digits(std::string_view text, std::size_t offset, std::size_t length) {
  const std::string_view digits = text.substr(offset, length);
  int number = 0;
  std::from_chars(digits.data(), digits.data() + digits.size(), number);
  return number;
}

/// Removes the leading digits from `text`, and returns them.
std::string_view consume_digits(std::string_view& text) {
  const std::string_view digits = text.substr(0, text.find_first_not_of("0123456789"));
  text.remove_prefix(digits.size());
  return digits;
}

/// Removes a decimal point and its digits from the start of `text`. Returns the digits, or nothing if it has no point.
std::string_view consume_fraction(std::string_view& text) {
  if (!text.starts_with('.')) return {};
  text.remove_prefix(1);
  return consume_digits(text);
}

/// Returns `0.digits` times `unit_nanoseconds`, rounded down.
std::int64_t scale_fraction(std::string_view digits, std::int64_t unit_nanoseconds) {
  std::int64_t nanoseconds = 0;
  for (std::size_t index = digits.size(); index-- > 0;) {
    nanoseconds = (nanoseconds + (digits[index] - '0') * unit_nanoseconds) / 10;
  }
  return nanoseconds;
}

[[noreturn]] void throw_out_of_range(const Json& text) {
  throw Error("wrong_type", quote(text.as_string()) + " is outside the range of its C++ type");
}

std::int64_t narrow_count(WideInteger count, const TickFormat& format, const Json& text) {
  if (count < format.min_count || count > format.max_count) throw_out_of_range(text);
  return static_cast<std::int64_t>(count);
}

bool has_date_precision(const TickFormat& format) { return format.nanoseconds_per_tick % nanoseconds_per_day == 0; }

std::chrono::year_month_day to_year_month_day(CalendarDate date) {
  return {std::chrono::year(date.year), std::chrono::month(date.month), std::chrono::day(date.day)};
}

/// Returns the nanoseconds since midnight UTC of the RFC 3339 `full-time` `text`. A leap second is the next second.
std::int64_t parse_time_of_day(std::string_view text) {
  std::int64_t seconds = (parse_digits(text, 0, 2) * 60 + parse_digits(text, 3, 2)) * 60 + parse_digits(text, 6, 2);
  text.remove_prefix(8);
  const std::int64_t fraction = scale_fraction(consume_fraction(text), nanoseconds_per_second);
  if (text.size() > 1)
    seconds -= (parse_digits(text, 1, 2) * 60 + parse_digits(text, 4, 2)) * (text[0] == '-' ? -60 : 60);
  return seconds * nanoseconds_per_second + fraction;
}

}  // namespace

Json make_date_schema() { return make_type_schema("string").with("format", "date"); }

Json format_date(CalendarDate date) {
  const std::string text = std::format("{:04}-{:02}-{:02}", date.year, date.month, date.day);
  if (date.year < 0 || date.year > 9999 || !to_year_month_day(date).ok()) {
    throw Error("wrong_type", text + " is not a valid date in the years 0000 to 9999");
  }
  return text;
}

CalendarDate parse_date(const Json& text) {
  const std::string_view date = text.as_string();
  return {parse_digits(date, 0, 4), static_cast<unsigned>(parse_digits(date, 5, 2)),
          static_cast<unsigned>(parse_digits(date, 8, 2))};
}

Json make_time_point_schema(const TickFormat& format) {
  return has_date_precision(format) ? make_date_schema() : make_type_schema("string").with("format", "date-time");
}

Json format_time_point(std::int64_t count, const TickFormat& format) {
  using std::chrono::sys_days;
  using std::chrono::year;
  const WideInteger nanoseconds = static_cast<WideInteger>(count) * format.nanoseconds_per_tick;
  const WideInteger day_count = divide_floor(nanoseconds, nanoseconds_per_day);
  if (day_count < sys_days(year(0) / 1 / 1).time_since_epoch().count() ||
      day_count > sys_days(year(9999) / 12 / 31).time_since_epoch().count()) {
    throw Error("wrong_type", "a time point is outside the years 0000 to 9999");
  }
  const std::chrono::year_month_day day{sys_days(std::chrono::days(static_cast<std::int64_t>(day_count)))};
  Json date =
      format_date({static_cast<int>(day.year()), static_cast<unsigned>(day.month()), static_cast<unsigned>(day.day())});
  if (has_date_precision(format)) return date;

  const auto time_of_day = static_cast<std::int64_t>(nanoseconds - day_count * nanoseconds_per_day);
  const std::int64_t seconds = time_of_day / nanoseconds_per_second;
  // The number of digits depends only on the type, so that the values of one type sort as text.
  std::string fraction = std::format(".{:09}", time_of_day % nanoseconds_per_second);
  for (std::int64_t tick = format.nanoseconds_per_tick; tick % 1000 == 0 && fraction.size() > 1; tick /= 1000) {
    fraction.resize(fraction.size() - 3);
  }
  if (fraction.size() == 1) fraction.clear();
  return std::format("{}T{:02}:{:02}:{:02}{}Z", date.as_string(), seconds / 3600, seconds / 60 % 60, seconds % 60,
                     fraction);
}

std::int64_t parse_time_point(const Json& text, const TickFormat& format) {
  const std::chrono::sys_days day(to_year_month_day(parse_date(text)));
  WideInteger nanoseconds = static_cast<WideInteger>(day.time_since_epoch().count()) * nanoseconds_per_day;
  if (!has_date_precision(format)) nanoseconds += parse_time_of_day(text.as_string().substr(11));
  return narrow_count(divide_floor(nanoseconds, format.nanoseconds_per_tick), format, text);
}

Json make_duration_schema() {
  return make_type_schema("string")
      .with("pattern", R"(^-?([0-9]+(\.[0-9]+)?(d|h|m|s|ms|us|ns))+$)")
      .with("description", "A duration such as 250ms, 30s, 1h30m or 7d");
}

Json format_ticks(std::int64_t count, const TickFormat& format) {
  const WideInteger nanoseconds = static_cast<WideInteger>(count) * (count < 0 ? -1 : 1) * format.nanoseconds_per_tick;
  if (nanoseconds / nanoseconds_per_millisecond > INT64_MAX) throw_count_overflow();
  const Duration milliseconds(static_cast<std::int64_t>(nanoseconds / nanoseconds_per_millisecond));
  const auto remainder = static_cast<std::int64_t>(nanoseconds % nanoseconds_per_millisecond);
  std::string text = count < 0 ? "-" : "";
  if (milliseconds.count() != 0 || remainder == 0) text += format_duration(milliseconds);
  if (remainder >= 1000) text += std::format("{}us", remainder / 1000);
  if (remainder % 1000 != 0) text += std::format("{}ns", remainder % 1000);
  return text;
}

// `parse_duration` cannot be used here: it rounds to milliseconds, and rejects negative and very long durations.
std::int64_t parse_ticks(const Json& text, const TickFormat& format) {
  constexpr WideInteger max_nanoseconds = static_cast<WideInteger>(INT64_MAX) * nanoseconds_per_day;
  std::string_view remaining = text.as_string();
  const bool is_negative = remaining.starts_with('-');
  if (is_negative) remaining.remove_prefix(1);
  WideInteger nanoseconds = 0;
  while (!remaining.empty()) {
    const std::string_view digits = consume_digits(remaining);
    const std::string_view fraction = consume_fraction(remaining);
    const std::string_view name = remaining.substr(0, remaining.find_first_of("0123456789"));
    remaining.remove_prefix(name.size());
    const DurationUnit* unit = std::ranges::find(duration_units, name, &DurationUnit::name);
    if (unit == std::end(duration_units)) throw Error("wrong_type", quote(text.as_string()) + " is not a duration");
    std::int64_t whole = 0;
    if (std::from_chars(digits.data(), digits.data() + digits.size(), whole).ec != std::errc())
      throw_out_of_range(text);
    nanoseconds += static_cast<WideInteger>(whole) * unit->nanoseconds + scale_fraction(fraction, unit->nanoseconds);
    if (nanoseconds > max_nanoseconds) throw_out_of_range(text);
  }
  if (nanoseconds % format.nanoseconds_per_tick != 0) {
    throw Error("wrong_type", std::format("{} is not a multiple of {}", quote(text.as_string()),
                                          format_ticks(1, format).as_string()));
  }
  return narrow_count((is_negative ? -nanoseconds : nanoseconds) / format.nanoseconds_per_tick, format, text);
}

std::int64_t round_nanoseconds(long double nanoseconds) {
  if (!(std::fabs(nanoseconds) < static_cast<long double>(INT64_MAX))) {
    throw Error("wrong_type", "a floating-point duration must be finite and shorter than 292 years");
  }
  return std::llround(nanoseconds);
}

void throw_count_overflow() { throw Error("wrong_type", "a duration does not fit a signed 64-bit count"); }

}  // namespace stepwell::reflect
