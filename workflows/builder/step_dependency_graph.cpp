#include "builder/step_dependency_graph.hpp"

#include <algorithm>
#include <format>

#include <stepwell/base/text.hpp>

namespace stepwell::workflows {
namespace {

constexpr std::size_t max_listed_cycle_steps = 12;

/// The block, at any depth in `steps`, that directly contains the step `name`; else null.
const Entry* find_enclosing_block(const Element* steps, const std::string& name) {
  if (steps == nullptr) return nullptr;
  for (const Entry& step : steps->entries) {
    const Element* inner = step.value->find("steps");
    if (inner != nullptr && inner->find(name) != nullptr) return &step;
    if (const Entry* deeper = find_enclosing_block(inner, name)) return deeper;
  }
  return nullptr;
}

}  // namespace

void StepDependencyGraph::open_block(Block& block, const Element* steps) {
  OpenBlock& open = blocks_.emplace_back(&block, steps);
  open.edges.resize(block.steps.size());
  for (std::size_t i = 0; i < block.steps.size(); ++i) open.step_indexes[block.steps[i].name] = i;
}

std::vector<std::size_t> StepDependencyGraph::close_block() {
  std::vector<std::size_t> order = sort_steps(blocks_.back());
  blocks_.pop_back();
  return order;
}

bool StepDependencyGraph::has_step(std::string_view name) const {
  return std::ranges::any_of(blocks_, [name](const OpenBlock& open) { return open.step_indexes.contains(name); });
}

const Step* StepDependencyGraph::resolve_step(const std::string& name, SourceRange range) {
  for (auto open = blocks_.rbegin(); open != blocks_.rend(); ++open) {
    const auto found = open->step_indexes.find(name);
    if (found == open->step_indexes.end()) continue;
    if (open->current_step) open->edges[*open->current_step].push_back({found->second, range});
    return &open->block->steps[found->second];
  }
  if (blocks_.empty()) {
    diagnostics_.report_error(range, "steps cannot be read here",
                              "pass the value in the step's `with`, and read it from `args`");
  } else if (const Entry* block = find_enclosing_block(blocks_.front().steps, name)) {
    diagnostics_.report_error(
        range, std::format("the step {} is inside the block {}", quote(name), quote(block->get_name())),
        std::format("read that block's output: `steps.{}`, or `output` in its own `until`", block->get_name()));
  } else {
    std::vector<std::string> visible;
    for (const OpenBlock& open : blocks_) {
      for (const Step& step : open.block->steps) visible.push_back(step.name);
    }
    diagnostics_.report_error(range, "unknown step " + quote(name), suggest_choice(name, visible));
  }
  return nullptr;
}

/// A depth-first search with an explicit stack, because a dependency chain may be as long as the file.
std::vector<std::size_t> StepDependencyGraph::sort_steps(OpenBlock& open) {
  enum class State : std::uint8_t { unvisited, open, in_cycle, done };
  std::vector<Step>& steps = open.block->steps;
  std::vector<State> states(steps.size(), State::unvisited);
  std::vector<std::size_t> order;
  std::vector<std::pair<std::size_t, std::size_t>> path;  // step index and next edge index
  const auto report_cycle = [&](const Edge& edge) {
    std::string names = steps[path.back().first].name;
    auto cursor = std::ranges::find(path, edge.target_index, &std::pair<std::size_t, std::size_t>::first);
    const bool is_self_loop = cursor + 1 == path.end();
    for (std::size_t listed_count = 0; cursor + 1 != path.end() && listed_count < max_listed_cycle_steps;
         ++cursor, ++listed_count) {
      names += " -> " + steps[cursor->first].name;
    }
    names += (cursor + 1 != path.end() ? " -> … -> " : " -> ") + steps[path.back().first].name;
    diagnostics_.report_error(
        edge.range, (is_self_loop ? "a step cannot wait for itself: " : "these steps wait for each other: ") + names,
        "to iterate, use `repeat`, with `previous` for the last round and `output` for this one");
  };
  for (std::size_t first = 0; first < steps.size(); ++first) {
    if (states[first] != State::unvisited) continue;
    states[first] = State::open;
    for (path.emplace_back(first, 0); !path.empty();) {
      auto& [step, edge_index] = path.back();
      if (edge_index == open.edges[step].size()) {
        states[step] = State::done;
        order.push_back(step);
        path.pop_back();
        continue;
      }
      const Edge& edge = open.edges[step][edge_index++];
      steps[step].dependencies.push_back(edge.target_index);
      if (states[edge.target_index] == State::open) {
        states[edge.target_index] = State::in_cycle;
        report_cycle(edge);
      } else if (states[edge.target_index] == State::unvisited) {
        states[edge.target_index] = State::open;
        path.emplace_back(edge.target_index, 0);
      }
    }
  }
  for (Step& step : steps) {
    std::ranges::sort(step.dependencies);
    step.dependencies.erase(std::unique(step.dependencies.begin(), step.dependencies.end()), step.dependencies.end());
  }
  return order;
}

}  // namespace stepwell::workflows
