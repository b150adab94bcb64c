// The types and values of a loop with `on_item_error`.
#include "compiler_fixture.hpp"
#include "support/matchers.hpp"

using namespace stepwell;
using namespace stepwell::test;

namespace {

std::string make_loop_workflow(const std::string& keys, const std::string& result) {
  return "input: boolean\nsteps: {a: {for_each: '[1, 2]', prompt: x, output: {n: integer}, " + keys +
         "}}\nresult: \"${{ " + result + " }}\"";
}

}  // namespace

TEST_CASE("the items of a loop that continues on an item's error may be null") {
  const std::string keys = "on_item_error: continue";
  CHECK_THAT(get_load_errors(make_loop_workflow(keys, "steps.a.map(x, x.n)")), Has("'x' may be null"));
  const auto plan = load_workflow(make_loop_workflow(keys, "steps.a.filter(x, x != null).map(x, x.n)"));
  const Json output = R"([{"n": 1}, null])"_json;
  CHECK(plan->root().block.steps[0].for_each->continue_on_item_error);
  CHECK(!workflows::find_output_mismatch(plan->root().block.steps[0], output));

  const auto strict = load_workflow(make_loop_workflow("on_item_error: fail", "steps.a.map(x, x.n)"));
  CHECK(!strict->root().block.steps[0].for_each->continue_on_item_error);
  CHECK(workflows::find_output_mismatch(strict->root().block.steps[0], output));
}

TEST_CASE("the errors of items need no guard, and are empty if no item failed") {
  const auto plan = load_workflow(make_loop_workflow("on_item_error: continue, on_error: continue",
                                                     "[errors.a.items.map(e, e.index), errors.a.code ?? 'none']"));
  const auto evaluate = [&](const Json& error) {
    workflows::Scope scope;
    scope.bind_step_result("a", {}, error);
    return plan->root().block.result.evaluate(scope);
  };
  CHECK(evaluate({}) == R"([[], "none"])"_json);
  CHECK(evaluate(R"({"code": "timeout", "message": ""})"_json) == R"([[], "timeout"])"_json);
  CHECK(evaluate(
            R"({"code": "items_failed", "message": "", "items": [{"index": 1, "code": "c", "message": ""}]})"_json) ==
        R"([[1], "items_failed"])"_json);
}

TEST_CASE("the errors of items are checked at load") {
  const std::string keys = "on_item_error: continue";
  CHECK_THAT(get_load_errors(make_loop_workflow(keys, "errors.a.code")), Has("may be null"));
  CHECK_THAT(get_load_errors(make_loop_workflow(keys, "errors.a.items[0].indx")), Has("did you mean 'index'"));
  CHECK_THAT(get_load_errors(make_loop_workflow("on_item_error: fail, on_error: continue", "errors.a.items")),
             Has("is never set"));
  // An empty list does not prove that the step ran.
  CHECK_THAT(
      get_load_errors(make_loop_workflow(keys + ", if: input", "errors.a.items.size() == 0 ? steps.a.size() : 0")),
      Has("is null when the step is skipped"));
  CHECK_THAT(get_load_errors("steps: {a: {prompt: x, on_item_error: continue}}"),
             Has("'on_item_error' needs 'for_each'"));
  CHECK_THAT(get_load_errors(make_loop_workflow("on_item_error: skip", "1")), Has("'skip'"));
}
