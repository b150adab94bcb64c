// The codecs of dates, time points and durations. Include reflect.hpp instead of this file. The types are matched by
// their interfaces, because including <chrono> would double the time to compile reflect.hpp.
#pragma once

#include <concepts>
#include <cstdint>
#include <limits>
#include <type_traits>
#include <utility>

#include <stepwell/base/reflect_core.hpp>

namespace stepwell::reflect {

/// The values that a duration type can represent.
struct TickFormat {
  std::int64_t nanoseconds_per_tick;
  std::int64_t min_count;
  std::int64_t max_count;
};

struct CalendarDate {
  int year;
  unsigned month;
  unsigned day;
};

// Each of these throws `wrong_type` for a value that is out of range. A `parse_` function requires that the schema of
// the same name accepts `text`.
Json make_date_schema();
Json format_date(CalendarDate date);
CalendarDate parse_date(const Json& text);

/// A time point whose tick is a whole number of days is a date.
Json make_time_point_schema(const TickFormat& format);
Json format_time_point(std::int64_t count, const TickFormat& format);
/// Rounds down to a whole tick.
std::int64_t parse_time_point(const Json& text, const TickFormat& format);

Json make_duration_schema();
Json format_ticks(std::int64_t count, const TickFormat& format);
/// Also throws if the duration is not a whole number of ticks.
std::int64_t parse_ticks(const Json& text, const TickFormat& format);

std::int64_t round_nanoseconds(long double nanoseconds);
[[noreturn]] void throw_count_overflow();

/// A `std::chrono::duration` whose tick is a whole number of nanoseconds.
template <class T>
concept TimeDuration = requires(const T& duration) {
  { duration.count() } -> std::same_as<typename T::rep>;
  requires std::is_arithmetic_v<typename T::rep> && 1'000'000'000 % T::period::den == 0;
};

/// A time point of `std::chrono::system_clock`. Other clocks have no fixed relation to UTC.
template <class T>
concept TimePoint = TimeDuration<typename T::duration> && requires(const T& time) {
  time.time_since_epoch();
  T::clock::from_time_t(0);
};

/// `std::chrono::year_month_day`.
template <class T>
concept Date = requires(const T& date) {
  date.ok();
  T(date.year(), date.month(), date.day());
  { date.year() / date.month() / date.day() } -> std::same_as<T>;
};

/// Converts the duration `T` to and from a count of ticks. A floating-point duration is counted in nanoseconds.
template <class T>
struct TickConverter {
  using Rep = typename T::rep;
  using Limits = std::numeric_limits<std::conditional_t<std::is_integral_v<Rep>, Rep, std::int64_t>>;
  static constexpr std::int64_t period_nanoseconds = T::period::num * (1'000'000'000 / T::period::den);
  static constexpr TickFormat format{
      std::is_integral_v<Rep> ? period_nanoseconds : 1, Limits::min(),
      std::cmp_less(Limits::max(), INT64_MAX) ? static_cast<std::int64_t>(Limits::max()) : INT64_MAX};

  static std::int64_t to_count(T duration) {
    if constexpr (std::is_integral_v<Rep>) {
      if (!std::in_range<std::int64_t>(duration.count())) throw_count_overflow();
      return static_cast<std::int64_t>(duration.count());
    } else {
      return round_nanoseconds(static_cast<long double>(duration.count()) * period_nanoseconds);
    }
  }
  static T from_count(std::int64_t count) {
    if constexpr (std::is_integral_v<Rep>) {
      return T(static_cast<Rep>(count));
    } else {
      return T(static_cast<Rep>(static_cast<long double>(count) / period_nanoseconds));
    }
  }
};

template <class T>
struct DurationCodec {
  using Ticks = TickConverter<T>;
  static constexpr Json::Kind kind = Json::Kind::string;

  static Json schema(SchemaWriter& /*writer*/) { return make_duration_schema(); }
  static Json write(T duration) { return format_ticks(Ticks::to_count(duration), Ticks::format); }
  static T read(const Json& value) { return Ticks::from_count(parse_ticks(value, Ticks::format)); }
};

template <class T>
struct TimePointCodec {
  using Ticks = TickConverter<typename T::duration>;
  static constexpr Json::Kind kind = Json::Kind::string;
  static constexpr bool is_clock_value = true;

  static Json schema(SchemaWriter& /*writer*/) { return make_time_point_schema(Ticks::format); }
  static Json write(T time) { return format_time_point(Ticks::to_count(time.time_since_epoch()), Ticks::format); }
  static T read(const Json& value) { return T(Ticks::from_count(parse_time_point(value, Ticks::format))); }
};

template <class T>
struct DateCodec {
  static constexpr Json::Kind kind = Json::Kind::string;
  static constexpr bool is_clock_value = true;

  static Json schema(SchemaWriter& /*writer*/) { return make_date_schema(); }
  static Json write(const T& date) {
    return format_date(
        {static_cast<int>(date.year()), static_cast<unsigned>(date.month()), static_cast<unsigned>(date.day())});
  }
  static T read(const Json& value) {
    const CalendarDate date = parse_date(value);
    return T(decltype(T().year())(date.year), decltype(T().month())(date.month), decltype(T().day())(date.day));
  }
};

}  // namespace stepwell::reflect
