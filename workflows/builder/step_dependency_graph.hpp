#pragma once

#include <optional>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "expression/parser.hpp"

namespace stepwell::workflows {

/// Resolves step names in the enclosing blocks, and records each reference as a dependency of the current step.
class StepDependencyGraph final : public StepResolver {
 public:
  explicit StepDependencyGraph(DiagnosticCollector& diagnostics) : diagnostics_(diagnostics) {}

  /// Brings the steps of `block` into scope. Their names must be set. `steps` is their source element, or null.
  void open_block(Block& block, const Element* steps);
  /// `index` is in the innermost block, and empty while the block's result is compiled.
  void set_current_step(std::optional<std::size_t> index) { blocks_.back().current_step = index; }
  /// Sets `Step::dependencies` in the innermost block, reports cycles, and returns the indexes in topological order.
  std::vector<std::size_t> close_block();

  bool has_step(std::string_view name) const override;
  const Step* resolve_step(const std::string& name, SourceRange range) override;

 private:
  struct Edge {
    std::size_t target_index;
    SourceRange range;
  };
  struct OpenBlock {
    Block* block;
    const Element* steps;
    std::unordered_map<std::string_view, std::size_t> step_indexes;
    std::vector<std::vector<Edge>> edges;  ///< by step index
    std::optional<std::size_t> current_step;
  };

  std::vector<std::size_t> sort_steps(OpenBlock& open);

  DiagnosticCollector& diagnostics_;
  std::vector<OpenBlock> blocks_;  ///< outermost first
};

}  // namespace stepwell::workflows
