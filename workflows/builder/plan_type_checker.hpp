// Type-checks the expressions of a built file: its tools and agents, its steps in topological order, and its result.
#pragma once

#include <vector>

#include "builder/compilation_context.hpp"

namespace stepwell::workflows {

/// Also sets the result schemas of `file`. `model` is the file's own `model` key.
void check_file_types(CompilationContext& context, WorkflowFile& file, const Expression& model,
                      const std::vector<const Tool*>& tools, const std::vector<const Agent*>& agents);
void check_server_types(CompilationContext& context, const McpServer& server);
void check_provider_types(CompilationContext& context, const Provider& provider);

}  // namespace stepwell::workflows
