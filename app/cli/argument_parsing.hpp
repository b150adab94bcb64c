// Converts command-line arguments to values. Each function throws an `Error` that names the option.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include <stepwell/stepwell.hpp>

namespace stepwell::app {

std::string require_utf8(const std::string& option, std::string text);
/// Parses a positive integer.
std::int64_t parse_count(const std::string& option, const std::string& text);
Duration parse_duration_option(const std::string& option, const std::string& text);
/// Returns the current time minus the duration `text` of `--since`, or the epoch if `text` is empty.
Time parse_since_option(const std::string& text);
Status parse_status(const std::string& text);
/// Parses `pairs` such as `turns=30` and `cost=0.5`.
Limits parse_limits(const std::string& option, const std::vector<std::string>& pairs);
/// Builds the options from `--model`, `--limit` and the environment variable `TRACEPARENT`.
RunOptions make_run_options(const std::string& model, const std::vector<std::string>& limits);
Json parse_json_option(const std::string& option, const std::string& text);

/// Reads the JSON or YAML `file`, or stdin if `file` is `-`.
Json read_data_file(const std::string& file, const Schema& schema = {});
/// Returns `input` with each `a.b=V` of `settings` applied. V is a string if `schema` allows one, and JSON otherwise.
Json apply_settings(Json input, const std::vector<std::string>& settings, const Schema& schema);

/// Returns `name`, or the name of the effective user if `name` is empty.
std::string resolve_author(const std::string& name);

}  // namespace stepwell::app
