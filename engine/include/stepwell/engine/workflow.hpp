#pragma once

#include <filesystem>
#include <memory>
#include <string>

#include <stepwell/engine/providers.hpp>
#include <stepwell/tools/tools.hpp>
#include <stepwell/workflows/compile.hpp>

namespace stepwell {

namespace engine {
struct Definition;
}

using workflows::LoadError;

/// A checked workflow, with the text that it was made from. Immutable, cheap to copy, and usable from any thread.
class Workflow {
 public:
  /// Reads and checks a file and those that it names. Throws `LoadError` with every diagnostic, or `unreadable_file`.
  static Workflow load(const std::filesystem::path& file, const Tools& tools = {}, const Providers& providers = {});
  /// As `load`, as if `file` contained `text`. `file` is not read: it gives the default `name`, the location in
  /// diagnostics, and the directory that the workflow's paths are relative to.
  static Workflow load_source(const std::string& text, const Tools& tools = {}, const Providers& providers = {},
                              const std::filesystem::path& file = default_source_file);

  static constexpr const char* default_source_file = "workflow.yaml";

  const workflows::Plan& plan() const;
  const std::string& name() const { return plan().root().name; }
  const Schema& input() const { return plan().root().input; }

 private:
  friend class Engine;
  explicit Workflow(std::shared_ptr<const engine::Definition> definition) : definition_(std::move(definition)) {}

  std::shared_ptr<const engine::Definition> definition_;
};

}  // namespace stepwell
