#pragma once

#include <filesystem>
#include <memory>
#include <string>

#include <stepwell/engine/providers.hpp>
#include <stepwell/tools/tools.hpp>
#include <stepwell/workflows/plan.hpp>

namespace stepwell::engine {

/// A plan, with all that is needed to compile it again: the files' text, their directory, the tools' signatures and
/// the names of the function providers.
struct Definition {
  /// Compiles `source` as the content of `file`. It reads the other files that `source` names, but not `file`.
  static std::shared_ptr<const Definition> compile(const std::string& source, const std::filesystem::path& file,
                                                   const Tools& tools, const Providers& providers);
  /// From `text` alone: it reads no file and asks no server.
  static std::shared_ptr<const Definition> restore(std::string text);

  /// Throws `tool_mismatch` unless the program has each C++ tool of the plan, in a form that still fits.
  void require_tools(const Tools& tools) const;

  std::string text;
  std::string hash;
  std::shared_ptr<const workflows::Plan> plan;
  std::vector<Signature> functions;
};

}  // namespace stepwell::engine
