#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <stepwell/base/signature.hpp>
#include <stepwell/workflows/plan.hpp>

namespace stepwell::workflows {

/// The maximum size of a workflow or schema file.
inline constexpr std::size_t max_source_bytes = std::size_t{8} << 20;

/// The compiler's access to files and MCP servers. The callbacks run on the thread that calls `compile`.
struct Sources {
  std::filesystem::path base_directory;     ///< of the entry file; absolute
  std::string entry;                        ///< the entry file's name in `base_directory`
  std::filesystem::path display_directory;  ///< `base_directory` as diagnostics show it
  /// Returns the content of `path`, which is normalized and relative to `base_directory`. Throws `Error` on failure.
  std::function<std::string(const std::string& path)> read;
  /// Returns the tools of `server` by their unqualified names, each with the effect from its hints, and a null `output`
  /// if it declares none. Throws `Error` if the request fails.
  std::function<std::vector<Signature>(const McpServer& server)> list_tools;
  /// Whether a regular file exists at `path`, which is given as for `read`. May be empty.
  std::function<bool(const std::string& path)> is_file;
  /// True when a stored definition is compiled again. Load errors that an earlier release did not report are then
  /// skipped, so that every stored run can resume.
  bool is_stored = false;
};

/// The tools, types and providers that the program registers.
struct Catalog {
  std::map<std::string, Signature, std::less<>> tools;
  std::map<std::string, Json, std::less<>> types;  ///< self-contained JSON Schemas
  std::vector<std::string> providers;              ///< those that need no declaration, `script` among them
  /// Those of `providers` that are C++ functions. One that a `model` names is added to `WorkflowFile::providers`.
  std::vector<std::string> function_providers;
};

struct Diagnostic {
  std::string file;
  int line = 1;    ///< from 1
  int column = 1;  ///< from 1, in characters
  std::string message;
  std::string hint;     ///< the likely fix, or empty
  std::string excerpt;  ///< the source line, and a caret under the error

  /// `file:line:column: error: message`, the excerpt and the hint.
  std::string render() const;
};

/// All the errors in a workflow or a data file. The code is `invalid_workflow` or `invalid_input`, and the message is
/// the rendered diagnostics.
class LoadError : public Error {
 public:
  LoadError(std::string code, std::vector<Diagnostic> diagnostics, std::string version = {});

  const std::vector<Diagnostic>& diagnostics() const noexcept { return diagnostics_; }
  /// The workflow's `version`; empty if compilation failed before reading it.
  const std::string& version() const noexcept { return version_; }

 private:
  std::vector<Diagnostic> diagnostics_;
  std::string version_;
};

/// Compiles and type-checks the workflow `sources.entry`, resolving names in `catalog`. All I/O goes through `sources`.
/// Throws `LoadError`. Thread-safe, as are the functions below.
std::shared_ptr<const Plan> compile(const Sources& sources, const Catalog& catalog);

/// Why `output`, from a run of another version of the workflow, is invalid for `step`; `nullopt` if it is valid. `step`
/// must be a top-level step of the entry file.
std::optional<std::string> find_output_mismatch(const Step& step, const Json& output);

/// Parses `bytes` as an input, context or script: JSON if the file `name` ends in `.json`, else YAML 1.2 or JSON. Where
/// `schema` expects a string, an unquoted YAML scalar such as `01234` is a string. Throws `LoadError`.
Json read_data(std::string_view bytes, const std::string& name, const Schema& schema = {});

/// Returns a `LoadError` with the line and column of each of `faults`. They are the validation errors of the value that
/// `read_data` parsed from `bytes` and `name`.
LoadError locate_validation_errors(std::string_view bytes, const std::string& name, std::span<const Fault> faults);

/// Renders the steps of the entry file of `plan`, and their dependencies, as a Mermaid flowchart.
std::string render_mermaid(const Plan& plan);

/// The JSON Schema of workflow files, for editors.
Json get_format_schema();

}  // namespace stepwell::workflows
