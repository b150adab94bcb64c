#pragma once

#include <string>
#include <vector>

#include <stepwell/workflows/plan.hpp>

namespace stepwell {

/// One agent, for `Engine::run_agent`. Its strings are text, and never hold expressions.
struct AgentSpec {
  std::string model;  ///< `provider:model`. If empty, `RunOptions::model` must name one
  std::string instructions;
  std::string prompt;
  std::vector<std::string> tools;  ///< the names of registered C++ tools
  std::string name = "agent";      ///< of the workflow, and of its only step
  workflows::OutputMode output_mode = workflows::OutputMode::tool;
  workflows::Settings settings;
  workflows::Limits limits;

  /// The run's input. `instructions` and `prompt` are in it, so that they are not part of the stored definition.
  Json make_input() const { return Json().with("instructions", instructions).with("prompt", prompt); }
};

}  // namespace stepwell
