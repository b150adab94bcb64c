// Loads a case file. docs/evals.md has the format.
#pragma once

#include <span>
#include <string>
#include <vector>

#include <stepwell/engine/engine.hpp>

namespace stepwell::eval {

struct Condition {
  std::string text;
  workflows::Expression expression;
};

struct Case {
  std::size_t number = 0;  ///< in the file, from 1
  std::string name;
  Json document;  ///< as written in the file, and validated against `make_file_schema`
  Json defaults;  ///< the `tools` and `decisions` for every case of the file
  std::vector<Condition> conditions;
};

/// Parses `text`, the YAML or JSON content of `file`. Throws an `Error` that lists every violation of `plan`.
std::vector<Case> load_cases(const std::string& text, const std::string& file, const workflows::Plan& plan);

/// Returns the outcomes in `stub`, an entry of `tools`. A valid entry has exactly one.
std::vector<tools::AttemptResult> parse_stub_outcomes(const Json& stub);

inline std::string_view get_expected_status(const Json& expect) {
  return expect["status"].string_or(expect.find("error") != nullptr ? "failed" : "succeeded");
}

/// Returns the items of an array, no items for null, and any other `value` as the only item.
inline std::span<const Json> as_list(const Json& value) {
  return value.is_array() || value.is_null() ? value.items() : std::span(&value, 1);
}

}  // namespace stepwell::eval
