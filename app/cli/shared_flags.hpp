// Flags that several commands share.
#pragma once

#include <string>
#include <vector>

#include "cli/argument_parsing.hpp"
#include "cli/command.hpp"

namespace stepwell::app {

/// The flags of `run`, `resume` and `fork`.
struct RunFlags {
  std::vector<Flag> append_to(std::vector<Flag> flags) {
    flags.push_back({"--model", "Use this model for every agent, such as openai-chat:gpt-4o-mini", &model, "M"});
    flags.push_back({"--limit", "Set a limit: turns, tool_calls, tokens or cost", &limits, "K=V"});
    flags.push_back({"--no-ask", "Do not prompt for approvals and questions", &no_prompt});
    return flags;
  }

  RunOptions make_options() const { return make_run_options(model, limits); }

  std::string model;
  std::vector<std::string> limits;
  bool no_prompt = false;
};

/// The flag `--priority` of `run` and `fork`.
struct PriorityFlag {
  Flag get_flag() {
    return {"--priority", "A head start in the queue, such as 30s (default: the workflow's)", &text, "DURATION"};
  }

  void apply_to(RunOptions& options) const {
    if (!text.empty()) options.priority(parse_duration_option("--priority", text));
  }

  std::string text;
};

inline Flag make_author_flag(std::string& author) {
  return {"--by", "Who decided (default: your user name)", &author, "NAME"};
}

}  // namespace stepwell::app
