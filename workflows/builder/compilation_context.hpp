#pragma once

#include <deque>
#include <filesystem>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <unordered_map>
#include <vector>

#include <stepwell/workflows/compile.hpp>

#include "expression/narrowing.hpp"
#include "expression/parser.hpp"
#include "source/document.hpp"
#include "types/type_arena.hpp"

namespace stepwell::workflows {

inline constexpr std::size_t max_files = 1000;

/// A step that `needs` names without a `?`.
struct RequiredStep {
  const Step* step;
  SourceRange range;
};

/// The state that all the files of one compilation share.
struct CompilationContext {
  CompilationContext(const Sources& sources, const Catalog& catalog) : sources(sources), catalog(catalog) {}

  /// Reads and parses `path` once. On failure, reports an error at `reference_range` and returns null. Throws
  /// `LoadError` instead if `reference_range` has no source.
  const Element* load_document(const std::string& path, SourceRange reference_range);
  /// Marks the defaults in `schema`, which the workflow's author did not write, as annotations. An invalid schema is
  /// returned unchanged, to be reported where it is compiled.
  Json mark_foreign_defaults(const Json& schema) const;

  const Sources& sources;
  const Catalog& catalog;
  /// Whether a `default` is filled in even from a schema file or an MCP server. See `compile`.
  bool applies_foreign_defaults = false;
  DiagnosticCollector diagnostics{"invalid_workflow"};
  TypeArena types;
  Parser parser{diagnostics};
  std::shared_ptr<Plan> plan = std::make_shared<Plan>();

  std::map<std::string, std::unique_ptr<Document>> documents;
  std::size_t source_bytes = 0;
  std::size_t type_bytes = 0;
  std::set<std::string> secrets, required_secrets;

  /// The workflow files being read, outermost first.
  std::vector<std::string> open_files;
  /// A file is compiled once for each model and set of providers that it inherits.
  struct CompiledFile {
    const WorkflowFile* file;
    const Node* model;
    const WorkflowFile* providers_file;
  };
  std::map<std::string, std::vector<CompiledFile>> compiled;

  /// The entries of `agents`. Those that a run can reach are copied into the plan.
  std::deque<Agent> agent_entries;
  /// The agents of each file's steps, and the files that it uses.
  std::unordered_map<const WorkflowFile*, std::vector<const Agent*>> step_agents;
  std::unordered_map<const WorkflowFile*, std::set<const WorkflowFile*>> used_files;

  // For the type checker.
  std::unordered_map<const Block*, std::vector<std::size_t>> step_order;  ///< topological
  std::unordered_map<const Step*, std::vector<RequiredStep>> required_steps;
  std::unordered_map<const WorkflowFile*, Type> results;
  StepOutputTypes outputs;
};

/// Resolves `name` against the file `from`. The result is normalized, and relative to `Sources::base_directory`.
std::string resolve_path(const std::string& from, const std::string& name);

/// Returns `agents` and every agent that they can call transitively, without duplicates.
std::vector<const Agent*> collect_sub_agents(std::vector<const Agent*> agents);

}  // namespace stepwell::workflows
