#include "builder/call_policy.hpp"

#include <charconv>

#include <stepwell/base/text.hpp>

#include "expression/lexer.hpp"

namespace stepwell::workflows {
namespace {

constexpr std::int64_t max_attempts = 1000;

std::optional<Rate> parse_rate(std::string_view text) {
  Rate rate;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), rate.count);
  const std::string_view rest = trim(text.substr(end - text.data()));
  if (error != std::errc() || rate.count < 1 || !rest.starts_with('/')) return std::nullopt;
  const std::string period(trim(rest.substr(1)));
  const auto per = parse_duration(is_identifier(period) ? "1" + period : period);
  if (!per || *per == Duration::zero()) return std::nullopt;
  rate.per = *per;
  return rate;
}

}  // namespace

CallPolicy read_call_policy(const MappingReader& keys, CallPolicy policy, DiagnosticCollector& diagnostics) {
  policy.timeout = keys.read_duration("timeout").value_or(policy.timeout);
  if (const auto attempts = keys.read_integer("attempts", 1, max_attempts)) {
    policy.attempts = static_cast<int>(*attempts);
    policy.is_attempts_explicit = true;
  }
  if (const auto retry_for = keys.read_duration("retry_for")) {
    policy.retry_for = *retry_for;
    policy.is_retry_for_explicit = true;
  }
  if (const auto concurrency = keys.read_integer("concurrency")) policy.concurrency = concurrency;
  if (const auto rate = keys.read_text("rate")) {
    policy.rate = parse_rate(*rate);
    if (!policy.rate)
      diagnostics.report_error(keys["rate"]->range, "expected a rate, found " + quote(*rate),
                               "write 10/s, 600/m or 5/10s");
  }
  return policy;
}

}  // namespace stepwell::workflows
