#include <algorithm>
#include <charconv>
#include <cmath>
#include <cstdint>
#include <format>

#include <stepwell/base/text.hpp>
#include <stepwell/base/time.hpp>

namespace stepwell {
namespace {

struct Unit {
  std::string_view name;
  std::int64_t ms;
};
constexpr Unit units[] = {{"d", 86'400'000}, {"h", 3'600'000}, {"m", 60'000}, {"s", 1000}, {"ms", 1}};
constexpr double max_duration_ms = 100 * 366 * 86'400'000.0;

}  // namespace

std::optional<Duration> parse_duration(std::string_view text) {
  double total_ms = 0;
  do {
    text = trim(text);
    double count = 0;
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), count, std::chars_format::fixed);
    if (error != std::errc() || !(count >= 0)) return std::nullopt;
    text = trim(text.substr(end - text.data()));
    const std::string_view name = text.substr(0, text.find_first_of("0123456789 "));
    const Unit* unit = std::ranges::find(units, name, &Unit::name);
    if (unit == std::end(units)) return std::nullopt;
    total_ms += count * static_cast<double>(unit->ms);
    text.remove_prefix(name.size());
  } while (!text.empty());
  if (total_ms > max_duration_ms) return std::nullopt;
  return Duration(std::llround(total_ms));
}

std::string format_duration(Duration duration) {
  std::string text;
  std::int64_t remaining_ms = duration.count();
  for (const Unit& unit : units) {
    if (remaining_ms >= unit.ms) text += std::format("{}{}", remaining_ms / unit.ms, unit.name);
    remaining_ms %= unit.ms;
  }
  return text.empty() ? "0s" : text;
}

std::string format_time(Time time) { return std::format("{:%FT%T}Z", time); }

}  // namespace stepwell
