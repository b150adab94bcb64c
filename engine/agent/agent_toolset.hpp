#pragma once

#include <map>
#include <optional>
#include <string>

#include <stepwell/models/model.hpp>
#include <stepwell/workflows/plan.hpp>

namespace stepwell::engine {

/// The tool with which a model pages through a result that is too large for a prompt.
inline constexpr std::string_view paging_tool = "read_result";

/// A type as it is declared to a model. Providers require an object, so any other type is wrapped as `{value: …}`.
struct WrappedSchema {
  explicit WrappedSchema(const Schema& type);
  Json make_declaration() const { return remove_annotation_marks(wrapper ? wrapper->document() : original.document()); }

  Schema original;
  std::optional<Schema> wrapper;
};

/// The tools and the answer schema that an agent declares to its model. Runs share it.
struct AgentToolset {
  struct Entry {
    const workflows::Tool* tool = nullptr;  ///< null for the paging tool
    WrappedSchema schema;
    bool is_read_only = true;
  };

  /// Omits the tools that the array `roles` does not allow.
  AgentToolset(const workflows::Agent& agent, const Json& roles, bool with_paging_tool);

  const Entry* find_entry(const std::string& name) const;
  std::string get_declared_name(const workflows::Tool& tool) const;
  bool is_answer_call(const models::ToolCall& call) const {
    return answers_by_tool && call.name == models::answer_tool;
  }

  models::ToolDeclarations declarations;
  std::map<std::string, Entry> entries;  ///< by declared name, without the answer tool
  std::optional<WrappedSchema> answer;   ///< none for text
  bool answers_by_tool = false;
  std::string answer_instructions;  ///< empty if the answer tool has the schema
};

}  // namespace stepwell::engine
