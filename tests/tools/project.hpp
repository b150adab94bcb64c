// Runs a workflow in a temporary directory, on a real store.
#pragma once

#include <format>

#include <boost/algorithm/string/replace.hpp>

#include <stepwell/engine/engine.hpp>

#include "tool_test_helpers.hpp"

namespace stepwell::test {

struct Project {
  /// Replaces each `$NAME` in `text` with its entry in `substitutions`.
  Workflow load(std::string text) {
    for (const auto& [name, value] : substitutions) boost::replace_all(text, "$" + name, value);
    options.db = directory / "store.db";
    if (!engine) engine.emplace(tools, options);
    return engine->load(directory.write("workflow.yaml", "name: test\n" + text));
  }
  RunState run(const std::string& text) {
    const Workflow workflow = load(text);
    return engine->run(workflow, Json::object());
  }
  /// False if there is no Python.
  bool use_faulty_server() {
    const std::string interpreter = find_python();
    substitutions["FAULTY_SERVER"] =
        std::format("[{:?}, {:?}, stateless]", interpreter, test_source_directory + "faulty_mcp_server.py");
    return !interpreter.empty();
  }

  TemporaryDirectory directory;
  std::map<std::string, std::string> substitutions;
  Tools tools;
  EngineOptions options;
  std::optional<Engine> engine;
};

/// Formats the error, wait or result of `run` as one line.
inline std::string format_state(const RunState& run) {
  if (run.error) return run.error->code + ": " + run.error->message + " " + run.error->details.dump();
  if (!run.waiting.empty()) return "waiting: " + std::string(enum_to_string(run.waiting[0].kind));
  return std::string(enum_to_string(run.status)) + ": " + run.result.text();
}

}  // namespace stepwell::test
