#include "eval/case_stubs.hpp"

#include <format>

#include <stepwell/base/names.hpp>
#include <stepwell/base/text.hpp>

#include "eval/json_matcher.hpp"

namespace stepwell::eval {
namespace {

std::optional<Decision> parse_decision(const Json& entry, Wait::Kind kind) {
  const auto find_member = [&entry](std::string_view key) {
    return entry.find(key) != nullptr ? std::optional(entry[key]) : std::nullopt;
  };
  if (kind == Wait::Kind::answer && find_member("answer")) return Decision::answer(entry["answer"]);
  if (kind == Wait::Kind::in_doubt && find_member("happened"))
    return entry["happened"].as_bool() ? Decision::happened(find_member("result")) : Decision::did_not_happen();
  if (kind != Wait::Kind::approval || !find_member("approve")) return std::nullopt;
  if (!entry["approve"].as_bool()) return Decision::deny(std::string(entry["reason"].string_or("")));
  return find_member("args") ? Decision::approve(entry["args"]) : Decision::approve();
}

}  // namespace

/// Returns the first unexhausted stub whose `args` equal `args`, or else the first whose `args` match partially.
const Json* CaseStubs::select_stub(const Json& entries, const Json& args) const {
  const Json* selected = nullptr;
  for (const Json& entry : as_list(entries)) {
    const Json* expected = entry.find("args");
    if (expected != nullptr && !matches_pattern(*expected, args)) continue;
    if (const auto use_count = use_counts_.find(&entry);
        use_count != use_counts_.end() && entry["times"] == use_count->second)
      continue;
    if (expected != nullptr && *expected == args) return &entry;
    if (selected == nullptr) selected = &entry;
  }
  return selected;
}

std::optional<tools::AttemptResult> CaseStubs::find_tool_result(const workflows::Tool& tool, const Json& args) {
  bool has_stubs = false;
  for (const Json* entries : {&case_.document["tools"][tool.id], &case_.defaults["tools"][tool.id]}) {
    has_stubs |= !entries->is_null();
    if (const Json* entry = select_stub(*entries, args)) {
      ++use_counts_[entry];
      return parse_stub_outcomes(*entry).front();
    }
  }
  if (!has_stubs && tool.effect == Effect::none) return std::nullopt;
  const std::string reason =
      has_stubs
          ? std::format("no fixed result of {} is for the arguments {}", tool.id,
                        truncate_with_ellipsis(args.dump(), 200))
          : std::format("{0} has an effect, so it did not run: give it a result under `tools`, or pass --real {0}",
                        tool.id);
  if (missing_stub_error.empty()) missing_stub_error = reason;
  return tools::AttemptResult{.kind = tools::AttemptResult::Kind::misconfigured, .reason = reason};
}

std::optional<Decision> CaseStubs::find_decision(const Wait& wait) {
  if (!decided_waits_.emplace(wait.path, wait.kind).second) return std::nullopt;
  for (const Json* decisions : {&case_.document["decisions"], &case_.defaults["decisions"]}) {
    for (const std::string_view key : {std::string_view(wait.path), wait.details["tool"].string_or("")}) {
      if (auto decision = parse_decision((*decisions)[key], wait.kind))
        return decision->by("eval").attempt(wait.attempt);
    }
  }
  return std::nullopt;
}

}  // namespace stepwell::eval
