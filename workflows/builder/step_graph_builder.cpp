#include "builder/step_graph_builder.hpp"

#include <algorithm>
#include <format>

#include <stepwell/base/text.hpp>

#include "expression/lexer.hpp"

namespace stepwell::workflows {
namespace {

/// The key that selects each step kind, and the name of that kind's key table.
constexpr std::pair<std::string_view, std::string_view> step_kinds[] = {
    {"tool", "tool step"}, {"workflow", "workflow step"},
    {"ask", "ask step"},   {"sleep", "sleep step"},
    {"steps", "block"},    {"result", "block"}};

Node make_default_result(const Block& block, SourceRange range) {
  std::vector<Node> operands;
  operands.reserve(2 * block.steps.size());
  for (const Step& step : block.steps) {
    operands.push_back(make_constant(step.name, range));
    Node output{.op = Op::step, .range = range, .focus = range, .name = step.name, .step = &step};
    if (is_optional(step)) output = make_node(Op::fallback, range, {output, make_constant(nullptr, range)});
    operands.push_back(std::move(output));
  }
  return make_node(Op::object, range, std::move(operands));
}

}  // namespace

void StepGraphBuilder::build_block(const MappingReader& keys, Block& block) {
  const std::size_t error_count = diagnostics_.get_error_count();
  const std::vector<Entry> entries = keys.read_named_entries("steps");
  // If `steps` is invalid, skip the result: each reference in it would be a follow-on error.
  const bool is_valid =
      diagnostics_.get_error_count() == error_count && (keys["steps"] != nullptr || keys.has_only_known_keys());
  if (entries.empty() && keys["result"] == nullptr && is_valid && keys.has_only_known_keys()) {
    diagnostics_.report_error(keys.get_key_range("steps"), "there are no steps and no result",
                              "add `steps`, a map of steps by name");
  }
  block.steps.resize(entries.size());
  for (std::size_t i = 0; i < entries.size(); ++i) {
    check_name(*entries[i].key, diagnostics_);
    block.steps[i].name = entries[i].get_name();
  }
  graph_.open_block(block, keys["steps"]);
  for (std::size_t i = 0; i < entries.size(); ++i) {
    graph_.set_current_step(i);
    build_step(entries[i], block.steps[i]);
  }
  graph_.set_current_step(std::nullopt);
  if (is_valid)
    block.result = keys["result"] != nullptr
                       ? values_.compile_value(keys["result"])
                       : values_.make_expression(make_default_result(block, keys.get_owner_range()));
  context_.step_order[&block] = graph_.close_block();
}

void StepGraphBuilder::build_step(const Entry& entry, Step& step) {
  MappingReader keys(entry.value, entry.key->range, "step", diagnostics_);
  keys.read_text("description");
  const std::string on_error = keys.read_enum("on_error").value_or("fail");
  step.on_error = on_error == "fail"       ? OnError::fail
                  : on_error == "continue" ? OnError::continue_run
                                           : OnError::rollback;
  step.timeout = keys.read_duration("timeout");
  step.condition = values_.compile_expression(keys["if"]);
  read_needs(keys, step);
  read_loops(keys, step);
  read_body(keys, step);
}

void StepGraphBuilder::read_needs(const MappingReader& keys, const Step& step) {
  for (const Element* element : keys.read_items("needs")) {
    auto name = read_scalar_text(*element, diagnostics_);
    if (!name) continue;
    const bool allows_skipped = name->ends_with('?');
    if (allows_skipped) name->pop_back();
    const Step* dependency = graph_.resolve_step(*name, element->range);
    if (dependency != nullptr && !allows_skipped)
      context_.required_steps[&step].push_back({dependency, element->range});
  }
}

void StepGraphBuilder::read_loops(const MappingReader& keys, Step& step) {
  if (keys["for_each"] != nullptr) {
    step.for_each = {.items = values_.compile_expression(keys["for_each"]),
                     .as = keys.read_text("as").value_or("item"),
                     .concurrency = keys.read_integer("concurrency").value_or(8),
                     .is_concurrency_explicit = keys["concurrency"] != nullptr,
                     .continue_on_item_error = keys.read_enum("on_item_error") == "continue"};
    static const auto reserved_names = split_choices(
        "input|context|run|steps|errors|args|output|index|previous|round|env|secrets|true|false|null|in|not");
    if (const std::string& as = step.for_each->as; !is_identifier(as) || std::ranges::contains(reserved_names, as)) {
      diagnostics_.report_error(keys["as"]->range, quote(as) + " cannot name the item",
                                "choose a word that expressions do not already use");
    }
    if (step.on_error == OnError::continue_run && keys["on_item_error"] == nullptr && keys.has_only_known_keys() &&
        !context_.sources.is_stored) {
      diagnostics_.report_error(
          keys.get_key_range("on_error"), "with 'for_each', `on_error: continue` is ambiguous without 'on_item_error'",
          "add `on_item_error: continue` to run every item, with null for each that fails; or `on_item_error: fail` "
          "to stop at the first failure, with null for the whole step");
    }
  } else if (keys.has_only_known_keys()) {
    for (const char* key : {"as", "concurrency", "on_item_error"}) {
      if (keys[key] != nullptr)
        diagnostics_.report_error(keys.get_key_range(key), std::format("'{}' needs 'for_each'", key));
    }
  }
  if (keys["repeat"] == nullptr) return;
  const MappingReader repeat = keys.read_nested("repeat");
  repeat.require_key("max", "every loop has a bound, as in `max: 5`");
  step.repeat = {values_.compile_expression(repeat["until"]), repeat.read_integer("max").value_or(1),
                 repeat.read_enum("on_max") == "keep"};
}

void StepGraphBuilder::read_body(MappingReader& keys, Step& step) {
  const auto* kind = std::ranges::find_if(step_kinds, [&](const auto& each) { return keys[each.first] != nullptr; });
  if (kind == std::end(step_kinds)) {
    step.body = agents_.build_agent_step(keys, step);
    return;
  }
  keys.restrict_to(kind->second, quote(kind->first));
  if (kind->first == "tool") {
    const Tool* tool = tools_.find_tool(keys["tool"]);
    step.body = ToolInvocation{tool, values_.compile_arguments(keys, "tool", tool != nullptr ? tool->input : Schema())};
  } else if (kind->first == "workflow") {
    const WorkflowFile* file = import_file_(*keys["workflow"]);
    if (file != nullptr) context_.used_files[&symbols_.file].insert(file);
    step.body =
        WorkflowStep{file, values_.compile_arguments(keys, "workflow", file != nullptr ? file->input : Schema())};
  } else if (kind->first == "ask") {
    step.body = Ask{values_.compile_prompt(keys, "ask"), schemas_.read_schema(keys, "output", get_string_schema())};
  } else if (kind->first == "sleep") {
    step.body = read_sleep(*keys["sleep"]);
  } else {
    build_block(keys, step.body.emplace<Block>());
  }
}

Sleep StepGraphBuilder::read_sleep(const Element& duration) {
  if (!duration.text.contains("${{") && !read_scalar_duration(duration, diagnostics_)) return {};
  return {values_.compile_value(&duration, Kind::string)};
}

}  // namespace stepwell::workflows
