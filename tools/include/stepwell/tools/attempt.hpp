#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include <stepwell/base/json.hpp>
#include <stepwell/base/names.hpp>
#include <stepwell/base/time.hpp>

namespace stepwell::tools {

/// The size limit of a tool's result.
inline constexpr std::size_t max_result_bytes = std::size_t{64} << 20;

/// The outcome of one attempt at a tool call.
struct AttemptResult {
  enum class Kind : std::uint8_t {
    result,
    refusal,        ///< no effect took place; `reason` may be shown to the caller
    transient,      ///< no effect took place; retryable
    unknown,        ///< the effect may have taken place
    misconfigured,  ///< no effect took place; not retryable until the configuration is fixed
  };

  Kind kind = Kind::result;
  Json value;
  std::string reason;  ///< shown to a model only for a refusal
  std::optional<Duration> retry_after;
  bool out_of_file_descriptors = false;  ///< the cause of `transient` is this process, not the tool
  bool is_rate_limited = false;          ///< the cause of `transient` is HTTP 429
  bool is_service_failure = false;       ///< the cause of `unknown` is a remote service that failed or did not answer
};

constexpr auto list_enum_names(AttemptResult::Kind /*tag*/) {
  using enum AttemptResult::Kind;
  return std::to_array<EnumName<AttemptResult::Kind>>({{result, "result"},
                                                       {refusal, "refusal"},
                                                       {transient, "transient"},
                                                       {unknown, "unknown"},
                                                       {misconfigured, "broken"}});
}

/// Decodes a tool's output `bytes` from `encoding` (by default UTF-8). The value is the parsed JSON if `is_json`, and
/// otherwise the text without its last line break. Invalid or oversized output gives `Kind::unknown`. Thread-safe.
AttemptResult read_output(std::string_view bytes, bool is_json, std::string_view encoding = {});
/// Returns the outcome of a tool that exceeded `max_result_bytes`. Thread-safe.
AttemptResult make_output_limit_result();

}  // namespace stepwell::tools
