// Tracks whether a run has redacted a secret, so that an effect does not run with the marker in place of a value.
#pragma once

#include <cstdint>

#include "runtime/run_context.hpp"

namespace stepwell::engine {

enum class SecretEntropy : std::uint8_t { low, high };

/// Stores that a secret was redacted in `run`. The write commits no later than the next event.
void record_redaction(RunContext& run, SecretEntropy entropy);

struct RedactedResult {
  Json value;
  /// False if a low-entropy secret was redacted: another run would get the marker without the record of it.
  bool is_cacheable = true;
};

/// Redacts `value`, a valid result of `tool`, and records any redaction.
RedactedResult redact_result(RunContext& run, const workflows::Tool& tool, const Json& value);

bool contains_redaction_marker(const Json& args);

/// Whether a marker in `args` may have replaced a value that the call needs. After a low-entropy redaction that is any
/// marker outside the workflow's own text, as the match may have been ordinary data. After a high-entropy one it is
/// only a string that is wholly the marker, so a redacted log can still be forwarded. Reads the store.
Task<bool> uses_redacted_value(RunContext& run, const Json& args);

}  // namespace stepwell::engine
