#pragma once

#include <mutex>
#include <span>
#include <string>
#include <vector>

#include <stepwell/base/schema.hpp>
#include <stepwell/tools/tools.hpp>

namespace stepwell::detail {

/// A C++ function with the schemas of its parameters. Its const functions are thread-safe.
class RegisteredFunction {
 public:
  /// `parameters` is as for `Tools::add_erased`. Throws `invalid_tool` if a name or a constraint is invalid.
  RegisteredFunction(const ToolSpec& spec, ErasedFunction function, std::span<const ToolParameter> parameters);
  RegisteredFunction(const RegisteredFunction&) = delete;
  RegisteredFunction& operator=(const RegisteredFunction&) = delete;

  Json make_input_schema() const;
  Json make_output_schema() const;

  Json call_plain(const Json& args, Call& call) const;
  Task<Json> call_coroutine(const Json& args, Call& call) const;

 private:
  friend class Invocation;

  void assign_names(std::span<const ToolParameter> parameters);
  void collect_named_parameters();
  Json write_input_schema(reflect::SchemaWriter::Ranges ranges) const;
  const Schema& get_exact_schema() const;

  Effect effect_;
  ErasedFunction function_;
  std::vector<ToolParameter> given_parameters_;  // owns the names
  reflect::StructMetadata named_parameters_;
  reflect::SchemaFunction unnamed_parameter_schema_ = nullptr;
  mutable std::once_flag is_compiled_;
  mutable Schema exact_schema_;
};

}  // namespace stepwell::detail
