#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include <stepwell/engine/agent_spec.hpp>

#include "common/lru_cache.hpp"
#include "definition/definition.hpp"

namespace stepwell::engine {

/// Compiles an `AgentSpec` into a workflow of one step, and caches the result. Thread-safe.
class AgentDefinitions {
 public:
  /// `output_schema` is empty for an answer in text. `tools` and `providers` must be the same in every call. Throws
  /// `LoadError`, or `invalid_usage` if `spec.model` contains an expression.
  std::shared_ptr<const Definition> get_definition(const AgentSpec& spec, const std::optional<Json>& output_schema,
                                                   const Tools& tools, const Providers& providers);

 private:
  static constexpr std::size_t capacity = 64;

  std::mutex mutex_;
  LruCache<std::string, std::shared_ptr<const Definition>> definitions_{
      capacity};  // by workflow source and output schema
};

}  // namespace stepwell::engine
