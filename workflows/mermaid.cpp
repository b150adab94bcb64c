#include <format>

#include <stepwell/base/text.hpp>

#include "expression/ast.hpp"
#include "expression/lexer.hpp"

namespace stepwell::workflows {
namespace {

constexpr std::size_t max_label_bytes = 60;

/// Converts `text` to one line, with Mermaid, Markdown and HTML metacharacters as entities.
std::string escape_label(std::string_view text) {
  std::string out;
  for (const char c : escape_control_characters(truncate_with_ellipsis(trim(text), max_label_bytes))) {
    if (c == '\n' || c == '\t' || c == ' ') {
      if (!out.ends_with(' ')) out += ' ';
    } else if (is_identifier_character(c) || static_cast<unsigned char>(c) >= 0x80 ||
               std::string_view(".,-+/=!?'()").contains(c)) {
      out += c;
    } else {
      out += std::format("#{};", static_cast<int>(c));
    }
  }
  return out;
}

std::string format_source(const Expression& expression) {
  return escape_label(expression.get_root()->range.get_text());
}

std::string format_label(const Step& step) {
  std::string text = escape_label(step.name);
  if (const auto* invocation = std::get_if<ToolInvocation>(&step.body))
    text += "<br/>tool " + escape_label(invocation->tool->name);
  if (const auto* other = std::get_if<WorkflowStep>(&step.body))
    text += "<br/>workflow " + escape_label(other->file->name);
  if (const auto* sleep = std::get_if<Sleep>(&step.body)) text += "<br/>sleep " + format_source(sleep->duration);
  if (std::holds_alternative<Ask>(step.body)) text += "<br/>ask";
  if (const auto* call = std::get_if<AgentStep>(&step.body); call != nullptr && !call->agent->tools.empty()) {
    std::string names;
    for (const Tool* tool : call->agent->tools) names += (names.empty() ? "" : ", ") + tool->name;
    text += "<br/>tools " + escape_label(names);
  }
  if (step.condition) text += "<br/>if " + format_source(step.condition);
  if (step.for_each) text += "<br/>for each of " + format_source(step.for_each->items);
  if (step.repeat) text += std::format("<br/>up to {} rounds", step.repeat->max);
  return text;
}

/// Nodes are numbered, since a step may be called `end` or `graph`.
void append_block(const Block& block, const std::string& prefix, const std::string& indent, std::string& out) {
  for (std::size_t i = 0; i < block.steps.size(); ++i) {
    const Step& step = block.steps[i];
    const std::string id = prefix + std::to_string(i);
    if (const auto* inner = std::get_if<Block>(&step.body); inner != nullptr && !inner->steps.empty()) {
      out += std::format("{}subgraph {}[\"{}\"]\n", indent, id, format_label(step));
      append_block(*inner, id + "_", indent + "  ", out);
      out += indent + "end\n";
    } else if (std::holds_alternative<AgentStep>(step.body)) {
      out += std::format("{}{}([\"{}\"])\n", indent, id, format_label(step));
    } else {
      out += std::format("{}{}[\"{}\"]\n", indent, id, format_label(step));
    }
  }
  for (std::size_t i = 0; i < block.steps.size(); ++i) {
    for (const std::size_t dependency : block.steps[i].dependencies) {
      out += std::format("{0}{1}{2} --> {1}{3}\n", indent, prefix, dependency, i);
    }
  }
}

}  // namespace

std::string render_mermaid(const Plan& plan) {
  std::string out = "flowchart TD\n";
  append_block(plan.root().block, "s", "  ", out);
  return out;
}

}  // namespace stepwell::workflows
