// Executes a scenario with a crash at each of its events, and compares each outcome with the outcome without a crash.
#include <algorithm>
#include <format>
#include <ostream>
#include <set>

#include <stepwell/base/names.hpp>
#include <stepwell/base/text.hpp>
#include <stepwell/testing.hpp>

namespace stepwell {
namespace {

using Scenario = std::function<void(TestEngine&)>;

constexpr std::size_t max_finding_value_bytes = 300;
constexpr std::size_t max_printed_findings = 20;

std::string format_recorded_value(const std::map<std::string, Json>& values, const std::string& name) {
  const auto found = values.find(name);
  return found == values.end() ? "missing" : truncate_with_ellipsis(found->second.dump(), max_finding_value_bytes);
}

class CrashChecker {
 public:
  explicit CrashChecker(const Scenario& scenario) : scenario_(scenario) {
    TestEngine test;
    scenario(test);
    events_ = test.get_events();
    expected_effects_.insert_range(test.get_effects());
    expected_values_ = test.get_values();
    if (events_.empty()) throw Error("invalid_usage", "the `scenario` of check_crash_recovery started no run");
  }

  CrashReport check_every_event() {
    report_.event_count = events_.size();
    run_trial(std::nullopt);
    // If the scenario is not deterministic, every crash would be reported.
    if (!report_) return report_;
    for (std::size_t index = 0; index < events_.size(); ++index) {
      for (const auto timing : {CrashPoint::Timing::before_commit, CrashPoint::Timing::after_commit})
        run_trial(CrashPoint{index, timing});
    }
    report_.in_doubt_paths.assign_range(in_doubt_paths_);
    return report_;
  }

 private:
  void run_trial(std::optional<CrashPoint> point) {
    point_ = point;
    TestEngine test;
    if (point) test.crash_at(*point);
    try {
      scenario_(test);
      compare_values(test.get_values());
    } catch (const std::exception& error) {
      add_finding(CrashFinding::Kind::exception, std::format("the scenario threw: {}", error.what()));
    }
    compare_effects({std::from_range, test.get_effects()});
    in_doubt_paths_.insert_range(test.get_resolved_paths());
    if (test.has_crashed()) ++report_.crash_count;
  }

  void compare_effects(const std::multiset<std::string>& effects) {
    std::set<std::string> descriptions(std::from_range, effects);
    descriptions.insert_range(expected_effects_);
    for (const std::string& description : descriptions) {
      const std::size_t count = effects.count(description);
      const std::size_t expected_count = expected_effects_.count(description);
      if (count == expected_count) continue;
      using enum CrashFinding::Kind;
      add_finding(count < expected_count ? missing_effect
                  : expected_count == 0  ? unexpected_effect
                                         : repeated_effect,
                  std::format("the effect `{}` happened {} time{}, expected {}",
                              truncate_with_ellipsis(description, max_finding_value_bytes), count,
                              count == 1 ? "" : "s", expected_count));
    }
  }

  void compare_values(const std::map<std::string, Json>& values) {
    std::map<std::string, Json> all_values = values;
    all_values.insert_range(expected_values_);
    for (const auto& [name, value] : all_values) {
      if (values.contains(name) && expected_values_.contains(name) && value == expected_values_.at(name)) continue;
      add_finding(CrashFinding::Kind::changed_result,
                  std::format("`{}` is {}, expected {}", name, format_recorded_value(values, name),
                              format_recorded_value(expected_values_, name)));
    }
  }

  std::string format_crash_point() const {
    if (!point_) return "without a crash, in a second execution";
    const Event& event = events_[point_->event_index];
    return std::format("crash {} the commit of event {} ({}{}{})",
                       point_->timing == CrashPoint::Timing::before_commit ? "before" : "after", point_->event_index,
                       enum_to_string(event.kind), event.path.empty() ? "" : " at ", event.path);
  }

  void add_finding(CrashFinding::Kind kind, const std::string& description) {
    report_.findings.push_back({kind, point_, format_crash_point() + ": " + description});
  }

  const Scenario& scenario_;
  std::vector<Event> events_;
  std::multiset<std::string> expected_effects_;
  std::map<std::string, Json> expected_values_;
  std::optional<CrashPoint> point_;
  std::set<std::string> in_doubt_paths_;
  CrashReport report_;
};

}  // namespace

CrashReport check_crash_recovery(const Scenario& scenario) { return CrashChecker(scenario).check_every_event(); }

std::string CrashReport::to_string() const {
  std::string text = std::format("{} crashes at {} events, {} finding{}", crash_count, event_count, findings.size(),
                                 findings.size() == 1 ? "" : "s");
  for (std::size_t i = 0; i < std::min(findings.size(), max_printed_findings); ++i) text += "\n" + findings[i].message;
  if (findings.size() > max_printed_findings)
    text += std::format("\n… and {} more", findings.size() - max_printed_findings);
  if (!in_doubt_paths.empty())
    text += "\nA crash can leave these calls in doubt: " + join_strings(in_doubt_paths, ", ");
  return text;
}

std::ostream& operator<<(std::ostream& stream, const CrashReport& report) { return stream << report.to_string(); }

}  // namespace stepwell
