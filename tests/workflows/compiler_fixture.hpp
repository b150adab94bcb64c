#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include <stepwell/workflows/compile.hpp>

namespace stepwell::test {

using Files = std::map<std::string, std::string>;

/// Compiles files that are held in memory, with a few C++ tools and types, and an MCP server for every name but `down`.
std::shared_ptr<const workflows::Plan> load_files(const Files& files, const std::string& entry = "flow.yaml");
inline std::shared_ptr<const workflows::Plan> load_workflow(const std::string& text) {
  return load_files({{"flow.yaml", text}});
}

/// Compiles `flow.yaml` as a stored definition.
std::shared_ptr<const workflows::Plan> load_stored(const Files& files);

/// Evaluates a workflow whose `result` is the template `text`, for `input` of type `type`.
Json render_template(const std::string& text, const Json& input = {}, const std::string& type = "any");
Json evaluate_expression(const std::string& expression, const Json& input = {}, const std::string& type = "any");
/// The code and message of the error that evaluating `expression` throws.
std::string get_evaluation_error(const std::string& expression, const Json& input = {});

/// The rendered diagnostics; empty if it loads.
std::string get_load_errors_in(const Files& files, const std::string& entry = "flow.yaml");
inline std::string get_load_errors(const std::string& text) { return get_load_errors_in({{"flow.yaml", text}}); }

/// A case in a golden file: `=== NAME`, then `flow.yaml`, then more files after `--- NAME`, and `--- errors`.
struct GoldenCase {
  std::string name;
  std::string entry = "flow.yaml";
  std::string input_text;  ///< the source of the case, without its errors
  Files files;
  std::string errors;
};
std::string get_golden_path(const std::string& name);
std::vector<GoldenCase> read_golden_cases(const std::string& name);

std::string repeat_text(const std::string& text, std::size_t count);

}  // namespace stepwell::test
