#include "workflow_generator.hpp"

#include <algorithm>
#include <format>
#include <set>

namespace stepwell::simulation {
namespace {

class WorkflowGenerator {
 public:
  WorkflowGenerator(SeededRandom& random, Features features) : random_(random), features_(features) {}

  Json generate_root() {
    Json document = Json().with("steps", generate_steps(0));
    if (has_sub_agent_) {
      document = document.with("agents", Json().with("clerk", generate_agent(false).with("description", "Helps")));
    }
    if (random_.draw_bool(15)) document = document.with("limits", Json().with("turns", random_.draw_int(1, 8)));
    Json tools = Json::object();
    for (const ToolKind& kind : tool_kinds) {
      if (used_tools_.contains(kind.name)) tools = tools.with(kind.name, generate_policy(kind));
    }
    return document.with("name", "simulated").with("model", "script:faulty").with("tools", tools);
  }

 private:
  std::string draw_duration(int min_ms, int max_ms) { return std::format("{}ms", random_.draw_int(min_ms, max_ms)); }
  std::string draw_tool_name() { return *used_tools_.insert(tool_kinds[random_.draw_int(0, 7)].name).first; }

  Json generate_policy(const ToolKind& kind) {
    Json fields = Json().with("timeout", draw_duration(30, 400));
    fields = fields.with("attempts", random_.draw_int(1, 3));
    if (kind.has_reconcile) fields = fields.with("reconcile", Json().with("tool", "find"));
    if (kind.has_business_key) fields = fields.with("key", "${{ args.to }}");
    if (kind.has_undo) fields = fields.with("undo", Json().with("tool", "refund"));
    if (kind.needs_approval) fields = fields.with("approve", Json().with("expires", draw_duration(50, 3000)));
    if (kind.needs_approval && features_.faulty_decisions) {
      fields = fields.with("checks", Json::parse(R"([{"if": "args.to == 'edited'", "tool": "look"}])"));
    }
    if (kind.effect == Effect::idempotent && random_.draw_bool(30)) {
      fields = fields.with("key_ttl", draw_duration(100, 1000));
    }
    if (kind.effect == Effect::none && random_.draw_bool(20)) fields = fields.with("cache", "1s");
    if (random_.draw_bool(15)) fields = fields.with("concurrency", 1);
    if (random_.draw_bool(10)) fields = fields.with("rate", "2/s");
    return fields;
  }

  Json generate_agent(bool is_step) {
    std::set<std::string> names{draw_tool_name()};
    names.insert(draw_tool_name());
    if (is_step && random_.draw_bool(25)) has_sub_agent_ = names.insert("clerk").second;
    Json fields = Json().with("prompt", "Go").with("tools", Json::array({names.begin(), names.end()}));
    if (random_.draw_bool(50)) {
      fields = fields.with("output", Json().with("to", "string"));
      fields = fields.with("output_mode", random_.draw_choice({"tool", "native", "prompted"}));
      if (random_.draw_bool(30)) fields = fields.with("checks", Json::array({Json().with("tool", "look")}));
    }
    if (random_.draw_bool(25)) {
      fields = fields.with("limits", Json().with(random_.draw_choice({"turns", "tool_calls"}), 2));
    }
    if (random_.draw_bool(20)) fields = fields.with("on_limit", "answer");
    if (random_.draw_bool(20)) {
      fields = fields.with("history", Json().with("turns", 2).with("summarize", random_.draw_bool(50)));
    }
    if (is_step && random_.draw_bool(20)) return fields.with("session", true);
    return random_.draw_bool(10) ? fields.with("cache", "1s") : fields;
  }

  Json generate_step_body(int depth) {
    const int kind = random_.draw_int(depth < 2 ? 0 : 2, 12);
    if (kind < 2) return Json().with("steps", generate_steps(depth + 1));
    if (kind < 3) return Json().with("workflow", "inner.json");
    if (kind < 4) return Json().with("ask", "Well?");
    if (kind < 5) return Json().with("sleep", draw_duration(1, 1500));
    if (kind < 9) return generate_agent(true);
    const Json args = Json().with("to", random_.draw_choice({"ann", "bob", "cy"}));
    return Json().with("tool", draw_tool_name()).with("with", args);
  }

  Json generate_steps(int depth) {
    Json step_map;
    for (int i = 0, count = random_.draw_int(1, 3 - depth); i < count; ++i) {
      Json step = generate_step_body(depth);
      if (i > 0 && random_.draw_bool(50)) step = step.with("needs", std::format("s{}?", random_.draw_int(0, i - 1)));
      if (random_.draw_bool(10)) step = step.with("if", "run.id == 'r0'");
      if (random_.draw_bool(15)) step = step.with("for_each", "[1, 2]").with("concurrency", random_.draw_int(1, 2));
      if (random_.draw_bool(10)) step = step.with("repeat", Json().with("max", 2));
      if (random_.draw_bool(15)) step = step.with("timeout", draw_duration(10, 2000));
      if (random_.draw_bool(45)) {
        step = step.with("on_error", random_.draw_choice({"continue", "continue", "rollback"}));
      }
      if (step.find("for_each") != nullptr) {
        step = step.with("on_item_error", features_.item_errors && random_.draw_bool(50) ? "continue" : "fail");
      }
      step_map = step_map.with(std::format("s{}", i), step);
    }
    return step_map;
  }

  SeededRandom& random_;
  Features features_;
  std::set<std::string> used_tools_;
  bool has_sub_agent_ = false;
};

}  // namespace

Json make_inner_workflow() {
  return Json::parse(R"({"tools": {"book": {"timeout": "100ms", "undo": {"tool": "refund"}}},
                         "steps": {"book": {"tool": "book", "with": {"to": "di"}}}})");
}

Json generate_workflow(SeededRandom& random, Features features) {
  return WorkflowGenerator(random, features).generate_root();
}

}  // namespace stepwell::simulation
