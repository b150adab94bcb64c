#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "builder/mapping_reader.hpp"

namespace stepwell::workflows {

/// The symbol table that the builders of one workflow file share.
struct FileSymbols {
  struct AgentEntry {
    Agent* agent;
    MappingReader keys;
  };
  struct ServerEntry {
    const McpServer* server = nullptr;  ///< null after an error
    SourceRange range;
    std::optional<std::map<std::string, Signature>> tools;  ///< listed on first use
  };

  std::string path;  ///< relative to `Sources::base_directory`
  WorkflowFile& file;
  std::string id_prefix;                         ///< of `Tool::id` and `McpServer::id`
  Expression model;                              ///< the default model: the file's own, or inherited
  const WorkflowFile* model_file = nullptr;      ///< the file that sets `model`
  const WorkflowFile* providers_file = nullptr;  ///< the last file that added a provider; identifies the provider set
  std::map<std::string, AgentEntry, std::less<>> agents;
  std::map<std::string, ServerEntry, std::less<>> servers;
  std::vector<std::function<void()>> deferred_checks;  ///< run after the whole file is built
};

}  // namespace stepwell::workflows
