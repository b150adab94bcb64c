#include "cli/argument_parsing.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <cstdlib>
#include <format>
#include <iostream>

#include <pwd.h>
#include <unistd.h>

#include <stepwell/base/file.hpp>
#include <stepwell/base/json_limits.hpp>
#include <stepwell/base/names.hpp>
#include <stepwell/base/text.hpp>

namespace stepwell::app {
namespace {

Error make_usage_error(const std::string& option, std::string_view expected, std::string_view actual) {
  return {"invalid_usage", std::format("{} takes {}, not {}", option, expected, quote(actual))};
}

template <class Number>
std::optional<Number> parse_number(std::string_view text) {
  Number number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc() || end != text.data() + text.size() || !std::isfinite(number) || number < 0)
    return std::nullopt;
  return number;
}

std::pair<std::string, std::string> split_pair(const std::string& option, const std::string& pair) {
  const std::size_t equals = pair.find('=');
  if (equals == std::string::npos || equals == 0) throw make_usage_error(option, "NAME=VALUE", pair);
  require_utf8(option, pair);
  return {pair.substr(0, equals), pair.substr(equals + 1)};
}

Json set_at_path(const Json& object, std::string_view path, Json value) {
  if (!object.is_null() && !object.is_object()) {
    throw Error("invalid_input", std::format("--set cannot put {} in a value that is not an object", quote(path)));
  }
  const std::size_t dot = path.find('.');
  const std::string_view name = path.substr(0, dot);
  return object.with(name, dot == std::string_view::npos
                               ? std::move(value)
                               : set_at_path(object[name], path.substr(dot + 1), std::move(value)));
}

Json get_at_path(const Json& object, std::string_view path) {
  const std::size_t dot = path.find('.');
  return dot == std::string_view::npos ? object[path] : get_at_path(object[path.substr(0, dot)], path.substr(dot + 1));
}

}  // namespace

std::string require_utf8(const std::string& option, std::string text) {
  if (!is_utf8(text)) throw make_usage_error(option, "UTF-8 text", text);
  return text;
}

std::int64_t parse_count(const std::string& option, const std::string& text) {
  const auto count = parse_number<std::int64_t>(text);
  if (!count || *count == 0) throw make_usage_error(option, "a whole number from 1 up", text);
  return *count;
}

Duration parse_duration_option(const std::string& option, const std::string& text) {
  const auto duration = parse_duration(text);
  if (!duration) throw make_usage_error(option, "a duration such as 90m, 12h or 30d", text);
  return *duration;
}

Time parse_since_option(const std::string& text) {
  if (text.empty()) return {};
  return std::chrono::floor<Duration>(std::chrono::system_clock::now()) - parse_duration_option("--since", text);
}

Status parse_status(const std::string& text) {
  const auto status = parse_enum<Status>(text);
  if (!status)
    throw make_usage_error("--status", "queued, running, interrupted, waiting, succeeded, failed or cancelled", text);
  return *status;
}

Limits parse_limits(const std::string& option, const std::vector<std::string>& pairs) {
  Limits limits;
  for (const std::string& pair : pairs) {
    const auto [name, value] = split_pair(option, pair);
    if (name == "turns") {
      limits.turns = parse_count(option + " turns", value);
    } else if (name == "tool_calls") {
      limits.tool_calls = value == "0" ? 0 : parse_count(option + " tool_calls", value);
    } else if (name == "tokens") {
      limits.tokens = parse_count(option + " tokens", value);
    } else if (name == "cost") {
      limits.cost = parse_number<double>(value);
      if (!limits.cost) throw make_usage_error(option + " cost", "a number", value);
    } else {
      throw make_usage_error(option, "turns, tool_calls, tokens or cost", name);
    }
  }
  return limits;
}

RunOptions make_run_options(const std::string& model, const std::vector<std::string>& limits) {
  const char* traceparent = std::getenv("TRACEPARENT");
  return RunOptions()
      .model(model)
      .limits(parse_limits("--limit", limits))
      .traceparent(traceparent != nullptr ? traceparent : "");
}

Json parse_json_option(const std::string& option, const std::string& text) try {
  return Json::parse(text);
} catch (const JsonError& error) {
  throw Error("invalid_input",
              std::format("{} is not JSON ({}). Text needs double quotes, as in '\"done\"'", option, error.what()));
}

Json read_data_file(const std::string& file, const Schema& schema) {
  const std::string name = file == "-" ? "stdin" : file;
  const std::string text = file == "-" ? read_stream(std::cin, name) : read_file(file);
  // Otherwise the text would be parsed again as YAML, which has a lower limit.
  if ((trim(text).starts_with('[') || trim(text).starts_with('{')) && exceeds_json_value_limit(text))
    throw Error("invalid_input", format_json_value_limit_error(name));
  return workflows::read_data(text, name, schema);
}

Json apply_settings(Json input, const std::vector<std::string>& settings, const Schema& schema) {
  if (settings.empty()) return input;
  std::vector<std::string> paths;
  for (const std::string& setting : settings) {
    auto [path, text] = split_pair("--set", setting);
    if (std::ranges::count(path, '.') >= Json::max_depth) throw make_usage_error("--set", "a shorter path", path);
    input = set_at_path(input, path, text);
    paths.push_back(std::move(path));
  }
  const Conformed coerced = schema.conform_text(input);
  if (!coerced.faults.empty()) {
    const std::string errors = describe(coerced.faults);
    const bool expects_json = errors.contains("expected an array") || errors.contains("expected an object");
    throw Error("invalid_input",
                "the input does not fit the workflow:\n" + errors +
                    (expects_json ? "\n"
                                    R"(Write a list or an object as JSON, as in --set 'ids=["a", "b"]')"
                                  : ""));
  }
  // Type coercion applies only to the values from the command line.
  for (const std::string& path : paths) input = set_at_path(input, path, get_at_path(coerced.value, path));
  return input;
}

std::string resolve_author(const std::string& name) {
  if (!name.empty()) return require_utf8("--by", name);
  const passwd* user = getpwuid(geteuid());
  return user != nullptr ? user->pw_name : "uid " + std::to_string(geteuid());
}

}  // namespace stepwell::app
