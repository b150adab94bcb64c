#include "http/openapi_router.hpp"

#include <algorithm>
#include <cctype>
#include <format>

#include <stepwell/base/text.hpp>

namespace stepwell::app::service {
namespace {

std::vector<std::string> split_path(std::string_view path) {
  std::vector<std::string> segments;
  for (const char c : path) c == '/' ? segments.push_back({}) : segments.back().push_back(c);
  return segments;
}

const Json& resolve_reference(const Json& openapi, const Json& node) {
  if (node.find("$ref") == nullptr) return node;
  const Json* target = &openapi;
  for (const std::string& key : split_path(node["$ref"].as_string().substr(1))) target = &(*target)[key];
  return *target;
}

Operation parse_operation(const Json& openapi, const std::string& path, const Json::Member& entry) {
  Operation operation{.id = entry.value["operationId"].text(), .method = entry.key, .path = split_path(path)};
  for (char& letter : operation.method) letter = static_cast<char>(std::toupper(letter));
  for (const Json& declaration : entry.value["parameters"].items()) {
    const Json& parameter = resolve_reference(openapi, declaration);
    operation.parameters.push_back({parameter["name"].text(), parameter["in"].text(), Schema(parameter["schema"])});
  }
  if (const Json* body = entry.value.find("requestBody"))
    operation.body = Schema(resolve_reference(openapi, (*body)["content"]["application/json"]["schema"]));
  return operation;
}

std::optional<std::string_view> find_parameter_text(const Operation& operation, const Operation::Parameter& parameter,
                                                    const Request& request) {
  if (parameter.location == "header") return http::find_header(request.headers, parameter.name);
  if (parameter.location == "query") return http::find_header(request.query, parameter.name);
  return request.path[std::ranges::find(operation.path, '{' + parameter.name + '}') - operation.path.begin()];
}

/// Rejects unknown and repeated query parameters, so that a misspelled filter is not silently ignored.
void validate_query(const Operation& operation, const Request& request) {
  for (const auto& [name, value] : request.query) {
    const auto parameter = std::ranges::find(operation.parameters, name, &Operation::Parameter::name);
    if (parameter == operation.parameters.end() || parameter->location != "query")
      throw Error("bad_request", "there is no parameter " + quote(name) + " here");
    if (std::ranges::count(request.query, name, &http::Headers::value_type::first) > 1)
      throw Error("bad_request", quote(name) + " is given twice");
  }
}

}  // namespace

bool Operation::matches_path(const Request& request) const {
  return std::ranges::equal(path, request.path, [](const std::string& expected, const std::string& actual) {
    return expected.starts_with('{') ? !actual.empty() : expected == actual;
  });
}

Json Operation::parse_arguments(const Request& request) const {
  validate_query(*this, request);
  Json arguments = Json::object();
  if (body) {
    const Conformed conformed = body->conform(Json::parse(request.body));
    if (!conformed.faults.empty())
      throw Error("bad_request", "the body is not as expected:\n" + describe(conformed.faults));
    arguments = conformed.value;
  } else if (!trim(request.body).empty() && Json::parse(request.body) != arguments) {
    throw Error("bad_request", "this takes no body");
  }
  for (const Parameter& parameter : parameters) {
    const auto text = find_parameter_text(*this, parameter, request);
    Json value = parameter.schema.document()["default"];
    // An HTML form sends a blank field as an empty value, which counts as absent.
    if (text && !text->empty()) {
      const Conformed conformed = parameter.schema.conform_text(*text);
      if (!conformed.faults.empty() || !is_utf8(*text)) {
        throw Error("bad_request", std::format("{}: {}", parameter.name,
                                               conformed.faults.empty() ? "not UTF-8" : conformed.faults[0].message));
      }
      value = conformed.value;
    }
    if (!value.is_null()) arguments = arguments.with(parameter.name, std::move(value));
  }
  return arguments;
}

std::vector<Operation> parse_operations(const Json& openapi) {
  std::vector<Operation> operations;
  for (const auto& [path, methods] : openapi["paths"].members()) {
    for (const Json::Member& entry : methods.members()) operations.push_back(parse_operation(openapi, path, entry));
  }
  return operations;
}

}  // namespace stepwell::app::service
