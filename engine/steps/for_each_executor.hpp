#pragma once

#include <functional>

#include "runtime/task_group.hpp"

namespace stepwell::engine {

/// Executes the item `value` at `path`.
using ItemFunction = std::function<Task<Outcome>(const ExecutionContext& context, const std::string& path, Json value,
                                                 std::size_t index)>;

/// Executes the items of the step at `path`, and returns their outputs in order. After it has been suspended, it enters
/// only the items that have been woken.
Task<Outcome> execute_items(const ExecutionContext& context, const workflows::ForEach& for_each,
                            const std::string& path, ItemFunction execute_item);

}  // namespace stepwell::engine
