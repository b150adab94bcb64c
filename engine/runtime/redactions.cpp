#include "runtime/redactions.hpp"

#include <algorithm>
#include <format>

namespace stepwell::engine {
namespace {

/// The entry outlives a pruned run, so it has to expire.
constexpr Duration redaction_record_lifetime = std::chrono::days(366);

std::string make_redaction_key(std::string_view run_id, SecretEntropy entropy) {
  return std::format("redacted/{}/{}", entropy == SecretEntropy::low ? "low" : "high", run_id);
}

bool has_matching_string(const Json& value, const std::function<bool(std::string_view)>& matches) {
  if (value.is_string()) return matches(value.as_string());
  const auto has_match = [&matches](const Json& child) { return has_matching_string(child, matches); };
  return std::ranges::any_of(value.items(), has_match) ||
         std::ranges::any_of(value.members(), has_match, &Json::Member::value);
}

/// A fork keeps outputs of its source run, so a redaction there counts too.
Task<bool> has_recorded_redaction(RunContext& run, SecretEntropy entropy) {
  for (const std::string& run_id : {run.get_id(), run.get_projection().creation.forked_from}) {
    if (run_id.empty()) continue;
    const std::string key = make_redaction_key(run_id, entropy);
    if (!(co_await run.read_key(key)).empty()) co_return true;
  }
  co_return false;
}

}  // namespace

void record_redaction(RunContext& run, SecretEntropy entropy) {
  run.get_journal().write_keys({{.name = make_redaction_key(run.get_id(), entropy),
                                 .value = "true",
                                 .expires = run.now() + redaction_record_lifetime}});
}

RedactedResult redact_result(RunContext& run, const workflows::Tool& tool, const Json& value) {
  const SecretRedactor& redactor = run.get_redactor();
  RedactedResult result{value};
  if (redactor.contains_high_entropy_secret(result.value)) {
    record_redaction(run, SecretEntropy::high);
    result.value = redactor.apply(result.value);
  }
  if (auto redacted = redactor.apply_low_entropy(result.value, tool.connection.secret_names, tool.output)) {
    record_redaction(run, SecretEntropy::low);
    result = {.value = std::move(*redacted), .is_cacheable = false};
  }
  return result;
}

bool contains_redaction_marker(const Json& args) {
  return has_matching_string(args, [](std::string_view text) { return text.contains(models::redaction_marker); });
}

Task<bool> uses_redacted_value(RunContext& run, const Json& args) {
  // Text that the workflow's author wrote holds no redacted value.
  const auto has_computed_marker = [&run](std::string_view text) {
    if (!text.contains(models::redaction_marker)) return false;
    const std::string quoted = Json(text).dump();
    return text == models::redaction_marker || !run.get_definition().text.contains(quoted.substr(1, quoted.size() - 2));
  };
  if (!has_matching_string(args, has_computed_marker)) co_return false;
  if (co_await has_recorded_redaction(run, SecretEntropy::low)) co_return true;
  if (!has_matching_string(args, [](std::string_view text) { return text == models::redaction_marker; }))
    co_return false;
  co_return co_await has_recorded_redaction(run, SecretEntropy::high);
}

}  // namespace stepwell::engine
