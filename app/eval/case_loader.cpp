#include "eval/case_loader.hpp"

#include <algorithm>
#include <format>
#include <set>

#include <stepwell/base/text.hpp>
#include <stepwell/workflows/condition.hpp>

#include "eval/case_schema.hpp"

namespace stepwell::eval {
namespace {

/// Builds the cases, and reports the errors that a schema cannot express.
class CaseParser {
 public:
  explicit CaseParser(const workflows::Plan& plan) : plan_(plan), roots_(make_condition_roots(plan)) {}

  std::vector<Case> parse_cases(const Json& document) {
    if (is_single_case(document)) return {parse_case(document, Json(), "")};
    check_tools(document["tools"], "tools");
    std::vector<Case> cases;
    for (const Json& item : (document.is_array() ? document : document["cases"]).items())
      cases.push_back(
          parse_case(item, document, std::format("{}[{}].", document.is_array() ? "" : "cases", cases.size())));
    return cases;
  }

  std::vector<Fault> errors;

 private:
  Case parse_case(const Json& document, const Json& defaults, const std::string& prefix) {
    ++case_count_;
    Case eval_case{case_count_, std::string(document["name"].string_or(std::format("case {}", case_count_))), document,
                   defaults};
    require_valid(names_.insert(eval_case.name).second, prefix + "name", "another case has this name");
    const workflows::WorkflowFile& file = plan_.root();
    require_valid(document.find("input") != nullptr || file.input.accepts(Json::object()), prefix + "input",
                  "is missing");
    require_valid(document.find("context") != nullptr || file.context.accepts(Json::object()), prefix + "context",
                  "is missing");
    require_valid(document.find("model") == nullptr || document.find("script") == nullptr, prefix + "script",
                  "give `model` or `script`, not both");
    check_tools(document["tools"], prefix + "tools");
    parse_expectation(eval_case, prefix + "expect");
    return eval_case;
  }

  void require_valid(bool condition, const std::string& path, const std::string& message) {
    if (!condition) errors.push_back({path, message});
  }

  static std::string format_item_path(const std::string& path, const Json& list, const Json& item) {
    return list.is_array() ? std::format("{}[{}]", path, &item - list.items().data()) : path;
  }

  /// `tools` has either stubs or expected calls.
  void check_tools(const Json& tools, const std::string& path, std::size_t expected_outcome_count = 1) {
    for (const auto& [tool, list] : tools.members()) {
      for (const Json& entry : as_list(list)) {
        const std::string entry_path = format_item_path(std::format("{}.{}", path, tool), list, entry);
        require_valid(parse_stub_outcomes(entry).size() == expected_outcome_count, entry_path,
                      "give exactly one of result, refusal, transient, unknown and broken");
        if (const Json* args = entry.find("args")) check_args(*args, plan_.tools.at(tool).input, entry_path + ".args");
      }
    }
  }

  /// With `args` that no call can have, `times: 0` would always pass. `args` may be partial, so only some keywords are
  /// conclusive.
  void check_args(const Json& args, const Schema& schema, const std::string& path) {
    const Conformed conformed = schema.conform(args);
    for (const Fault& error : conformed.faults) {
      const bool is_conclusive =
          error.keyword == "type" || error.keyword == "enum" || error.keyword == "additionalProperties";
      require_valid(!is_conclusive, error.path.empty() ? path : path + '.' + error.path, error.message);
    }
  }

  void parse_expectation(Case& eval_case, const std::string& path) {
    const Json& expect = eval_case.document["expect"];
    const std::string_view status = get_expected_status(expect);
    require_valid(status == "failed" || expect.find("error") == nullptr, path + ".error",
                  "only a failed run has an error");
    require_valid(status == "succeeded" || expect.find("result") == nullptr, path + ".result",
                  "only a run that succeeded has a result");
    check_tools(expect["calls"], path + ".calls", 0);
    for (const Json& text : as_list(expect["that"])) {
      try {
        eval_case.conditions.push_back({text.text(), workflows::compile_condition(text.text(), "that", roots_)});
      } catch (const LoadError& error) {
        for (const auto& diagnostic : error.diagnostics()) {
          errors.push_back({format_item_path(path + ".that", expect["that"], text),
                            diagnostic.message + (diagnostic.hint.empty() ? "" : "; " + diagnostic.hint)});
        }
      }
    }
  }

  const workflows::Plan& plan_;
  std::map<std::string, Schema> roots_;
  std::set<std::string> names_;
  std::size_t case_count_ = 0;
};

}  // namespace

std::vector<tools::AttemptResult> parse_stub_outcomes(const Json& stub) {
  using Kind = tools::AttemptResult::Kind;
  std::vector<tools::AttemptResult> outcomes;
  for (const auto& [key, value] : stub.members()) {
    const auto kind = parse_enum<Kind>(key);
    if (kind == Kind::result) {
      outcomes.push_back({.value = value});
    } else if (kind) {
      outcomes.push_back({.kind = *kind, .reason = value.text(), .retry_after = Duration()});
    }
  }
  return outcomes;
}

std::vector<Case> load_cases(const std::string& text, const std::string& file, const workflows::Plan& plan) {
  const Json document = workflows::read_data(text, file, make_parsing_schema(plan));
  if (document.is_null() || document == Json::array() || document["cases"] == Json::array())
    throw Error("invalid_input", file + " has no cases");

  std::vector<Fault> errors = make_file_schema(plan, is_single_case(document)).conform(document).faults;
  if (errors.empty()) {
    CaseParser parser(plan);
    std::vector<Case> cases = parser.parse_cases(document);
    if (parser.errors.empty()) return cases;
    errors = std::move(parser.errors);
    errors.resize(std::min<std::size_t>(errors.size(), 100));
  }
  throw workflows::locate_validation_errors(text, file, errors);
}

}  // namespace stepwell::eval
