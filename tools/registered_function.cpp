#include "registered_function.hpp"

#include <algorithm>
#include <format>
#include <stdexcept>

#include <stepwell/base/text.hpp>

namespace stepwell::detail {
namespace {

/// Throws `Error` if a keyword of `parameter` is invalid, or if its schema rejects its default.
void validate_parameter(const reflect::FieldMetadata& parameter) {
  if (parameter.keywords.is_null()) return;
  const reflect::StructMetadata metadata{.type = &typeid(RegisteredFunction), .fields = {parameter}};
  const Schema schema(reflect::SchemaWriter::write(metadata, reflect::SchemaWriter::Ranges::exact));
  if (const Json* default_value = parameter.keywords.find("default")) {
    const std::vector<Fault> faults = schema.conform(Json().with(parameter.name, *default_value)).faults;
    if (!faults.empty()) throw Error("invalid_tool", "its default is rejected:\n" + describe(faults));
  }
}

}  // namespace

RegisteredFunction::RegisteredFunction(const ToolSpec& spec, ErasedFunction function,
                                       std::span<const ToolParameter> parameters)
    : effect_(spec.effect), function_(std::move(function)), named_parameters_{.type = &typeid(RegisteredFunction)} {
  try {
    assign_names(parameters);
    collect_named_parameters();
    for (const reflect::FieldMetadata& parameter : named_parameters_.fields) validate_parameter(parameter);
  } catch (const Error& error) {
    throw Error("invalid_tool",
                std::format("the tool {} has an invalid parameter: {}", quote(spec.name), error.what()));
  }
}

void RegisteredFunction::assign_names(std::span<const ToolParameter> parameters) {
  given_parameters_.assign(parameters.begin(), parameters.end());
  auto field = function_.parameters.begin();
  for (const ToolParameter& parameter : given_parameters_) {
    if (parameter.name.empty()) throw Error("invalid_tool", "its name is empty");
    if (!parameter.keywords.is_null() && !parameter.keywords.is_object()) {
      throw Error("invalid_tool", std::format("the keywords of {} are not an object", quote(parameter.name)));
    }
    while (field->schema == nullptr) ++field;
    field->name = parameter.name;
    field->keywords = parameter.keywords;
    ++field;
  }
}

void RegisteredFunction::collect_named_parameters() {
  // C++ omits only trailing arguments, so an argument requires each earlier one that has a default argument.
  Json::Items omissible_names;
  for (const reflect::FieldMetadata& parameter : function_.parameters) {
    if (parameter.schema == nullptr) continue;
    if (parameter.name.empty()) {
      unnamed_parameter_schema_ = parameter.schema;
      continue;
    }
    if (std::ranges::contains(named_parameters_.fields, parameter.name, &reflect::FieldMetadata::name)) {
      throw Error("invalid_tool", std::format("the name {} is used twice", quote(parameter.name)));
    }
    named_parameters_.fields.push_back(parameter);
    if (!omissible_names.empty()) {
      named_parameters_.dependent_required =
          named_parameters_.dependent_required.with(parameter.name, Json::array(omissible_names));
    }
    if (parameter.has_implicit_default) omissible_names.emplace_back(parameter.name);
  }
}

Json RegisteredFunction::write_input_schema(reflect::SchemaWriter::Ranges ranges) const {
  return unnamed_parameter_schema_ != nullptr ? reflect::SchemaWriter::write(unnamed_parameter_schema_, ranges)
                                              : reflect::SchemaWriter::write(named_parameters_, ranges);
}

Json RegisteredFunction::make_input_schema() const {
  // A function with no argument takes any object, so that it can be a check.
  if (unnamed_parameter_schema_ == nullptr && named_parameters_.fields.empty()) {
    return Json().with("type", "object").with("properties", Json::object());
  }
  return write_input_schema(reflect::SchemaWriter::Ranges::brief);
}

Json RegisteredFunction::make_output_schema() const {
  return reflect::SchemaWriter::write(function_.result_schema, reflect::SchemaWriter::Ranges::brief);
}

const Schema& RegisteredFunction::get_exact_schema() const {
  std::call_once(is_compiled_,
                 [this] { exact_schema_ = Schema(write_input_schema(reflect::SchemaWriter::Ranges::exact)); });
  return exact_schema_;
}

Json RegisteredFunction::call_plain(const Json& args, Call& call) const {
  return function_.call_plain(function_.callable.get(), Invocation(*this, args, call));
}

Task<Json> RegisteredFunction::call_coroutine(const Json& args, Call& call) const {
  return function_.call_coroutine(function_.callable.get(), Invocation(*this, args, call));
}

void Invocation::validate_arguments() const {
  if (function_.unnamed_parameter_schema_ == nullptr && function_.named_parameters_.fields.empty()) return;
  try {
    reflect::require_valid(function_.get_exact_schema(), args_);
  } catch (const Error& error) {
    throw Refusal(error.what());
  }
}

std::size_t Invocation::count_arguments() const {
  const std::vector<reflect::FieldMetadata>& parameters = function_.function_.parameters;
  const auto is_omitted = [this](const reflect::FieldMetadata& parameter) {
    return parameter.find_value(args_) == nullptr;
  };
  return static_cast<std::size_t>(std::ranges::find_if(parameters, is_omitted) - parameters.begin());
}

const Json& Invocation::get_argument(std::size_t index) const {
  const reflect::FieldMetadata& parameter = function_.function_.parameters[index];
  return parameter.name.empty() ? args_ : *parameter.find_value(args_);
}

void Invocation::refuse_argument(std::size_t index) const {
  const std::string_view name = function_.function_.parameters[index].name;
  try {
    if (name.empty()) throw;
    reflect::rethrow_with_path(name);
  } catch (const std::exception& error) {
    throw Refusal(error.what());
  }
}

void Invocation::throw_returned_error(std::string_view message) const {
  if (function_.effect_ == Effect::none) throw Refusal(std::string(message));
  throw std::runtime_error(std::format("std::unexpected({})", message));
}

}  // namespace stepwell::detail
