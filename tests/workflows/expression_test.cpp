#include <cstdlib>

#include "compiler_fixture.hpp"
#include "support/matchers.hpp"

using namespace stepwell;
using namespace stepwell::test;

TEST_CASE("expressions have the values that the documentation specifies") {
  const Json input = R"({"s": " Hé ", "n": 7, "xs": [3, 1, 2], "o": {"a": {"b": 1}, "nil": null}, "no": false})"_json;
  const std::pair<const char*, const char*> cases[] = {
      {"1 + 2 * 3 - -4", "11"},
      {"[7 / 2, -7 / 2, -7 % 2, 7.0 / 2, 1e2 + 0x10]", "[3,-3,-1,3.5,116.0]"},
      {"[-9223372036854775808, 9007199254740993 + 0]", "[-9223372036854775808,9007199254740993]"},
      {"[1 == 1.0, 2 < 10, 'b' < 'ab', 2 >= 2, [1, {'a': 2}] == [1, {'a': 2}], input.n != null]",
       "[true,true,false,true,true,true]"},
      {"[true || input.o.nil.x, false && input.o.nil.x, !input.no]", "[true,false,true]"},
      {"input.n > 9 ? 'big' : input.n > 5 ? 'mid' : 'small'", R"("mid")"},
      {"[2 in input.xs, 9 in input.xs, 'a' in input.o, input.xs.contains(1)]", "[true,false,true,true]"},
      {"[input.s.size(), size(input.xs), input.o.size()]", "[4,3,2]"},
      {"input.s.trim().lower() + 'x'", R"("héx")"},
      {"[input.s.contains('é'), startsWith('abc', 'ab'), 'abc'.endsWith('b'), ''.contains('')]",
       "[true,true,false,true]"},
      {R"(['a12'.matches('^a\d+$'), matches('xay', r'a'), 'b'.matches(input.s)])", "[true,true,false]"},
      {R"(['a\n\u00e9\'', r'\n', "\\"])", R"(["a\né'","\\n","\\"])"},
      {"input.xs.filter(x, x > 1).map(x, x * input.n) + [0]", "[21,14,0]"},
      {"[all(input.xs, x, x > 0), input.xs.exists(x, x > 3), [].all(x, x), input.o.map(k, k)]",
       R"([true,false,true,["a","nil"]])"},
      {"[1, 2].map(x, [10].map(x, x) + [x])", "[[10,1],[10,2]]"},
      {"[input.xs.join('-'), ['a', 'b'].join(), input.xs.sum(), [].sum(), [0.5, 1].sum()]",
       R"(["3-1-2","ab",6,0,1.5])"},
      {"[input.xs[2], input['o'].a['b'], input.missing, {input.s: 1}]", R"([2,1,null,{" Hé ":1}])"},
      {"[input.o.nil.x.y ?? 1, input.xs[5] ?? 2, input.no ?? 3, input.p ?? input.q.r ?? 4, input.p.size() ?? 5]",
       "[1,2,false,4,5]"},
      {"input.n ?? 0 > 3", "true"},
      {"{'a': {'b': '}}'}}", R"({"a":{"b":"}}"}})"}};
  for (const auto& [expression, expected] : cases) {
    INFO(expression);
    CHECK(evaluate_expression(expression, input).dump() == expected);
  }
}

TEST_CASE("a whole expression keeps its type, text takes JSON, and nothing is evaluated twice") {
  const Json input = R"({"s": "${{ input.n }}", "n": 7, "o": {"a": [1, null]}})"_json;
  CHECK(render_template("${{ input.o }}", input) == input["o"]);
  CHECK(render_template("${{ input.s }} ${{ input.n }} ${{ input.o }}", input) ==
        Json(R"(${{ input.n }} 7 {"a":[1,null]})"));
  CHECK(render_template(" ${{ input.n }}", input) == Json(" 7"));
}

TEST_CASE("the declared type, not the JSON representation of the input, decides how numbers divide") {
  CHECK(evaluate_expression("input / 2", 5, "number").dump() == "2.5");
  CHECK(evaluate_expression("input / 2", 5.0, "integer").dump() == "2");
}

TEST_CASE("a run-time error has a source location and no value") {
  const Json input = R"({"s": "hunter2(", "big": 9223372036854775807, "least": -9223372036854775808, "xs": [1]})"_json;
  CHECK(get_evaluation_error("input.nil.x", input) ==
        "expression_error flow.yaml:2:20: expected an object, but 'input.nil' is null");
  const std::pair<const char*, const char*> cases[] = {{"input.big + 1", "64 bits"},
                                                       {"input.big * input.big", "64 bits"},
                                                       {"input.least / -1", "64 bits"},
                                                       {"-input.least", "64 bits"},
                                                       {"input.big % 0", "division by zero"},
                                                       {"input.big * 1e308", "out of range"},
                                                       {"input.xs[1]", "no such item"},
                                                       {"input.xs[-1]", "no such item"},
                                                       {"input.s + input.big", "expected a string"},
                                                       {"input.s < input.big", "cannot order"},
                                                       {"input.s ? 1 : 2", "expected a boolean"},
                                                       {"input.s.x ?? 1", "expected an object"},
                                                       {"'a'.matches(input.s)", "not a valid pattern"},
                                                       {"{input.s: 1, input.s: 2}", "two keys"}};
  for (const auto& [expression, expected] : cases) {
    CHECK_THAT(get_evaluation_error(expression, input),
               Has("expression_error flow.yaml:2:") && Has(expected) && !Has("hunter2"));
  }
}

TEST_CASE("evaluation is bounded in work, size and depth") {
  const Json text(std::string(std::size_t{1} << 20, 'x'));
  CHECK_THAT(get_evaluation_error("[input]" + repeat_text(".map(x, [x, x])", 40), text), Has("too large"));
  CHECK_THAT(get_evaluation_error("input.map(a, input.map(b, a.contains('y')))", Json::array(Json::Items(1000, text))),
             Has("too much work"));
  CHECK_THAT(get_evaluation_error("[1]" + repeat_text(".map(x, [[x]])", 70), {}), Has("nested more than 128"));
}

TEST_CASE("an expression that nests too deeply is rejected at load") {
  for (const char* opening : {"(", "[", "!", "-", "1 + ", "true ? 1 : ", "input ?? ", "size("}) {
    CHECK_THAT(get_load_errors("input: any\nresult: \"${{ " + repeat_text(opening, 20'000) + "1 }}\""),
               Has("nested more than 200"));
  }
  CHECK(evaluate_expression(repeat_text("(", 190) + "1" + repeat_text(")", 190)) == Json(1));
  CHECK(evaluate_expression(repeat_text("1 + ", 190) + "1") == Json(191));
}

TEST_CASE("an inner scope shadows its parent's names and steps") {
  const auto plan = load_workflow(
      "input: any\nsteps: {a: {prompt: x, on_error: continue}}\n"
      "result: \"${{ [input, steps.a ?? errors.a.code] }}\"");
  workflows::Scope outer;
  outer.bind("input", 1).bind_step_result("a", "text", {});
  workflows::Scope inner(&outer);
  CHECK(plan->root().block.result.evaluate(inner) == R"([1, "text"])"_json);
  inner.bind("input", 2).bind_step_result("a", {}, R"({"code": "timeout"})"_json);
  CHECK(plan->root().block.result.evaluate(inner) == R"([2, "timeout"])"_json);
}

TEST_CASE("the environment is read at each use, and an expression outlives its plan") {
  const workflows::Expression url =
      load_workflow("providers: {openai: {base_url: '${{ secrets.STEPWELL_TEST_URL }}'}}\nresult: 1")
          ->root()
          .providers.at("openai")
          .base_url;
  CHECK_THROWS_WITH(url.evaluate(workflows::Scope()), Has("flow.yaml:1:45") && Has("'STEPWELL_TEST_URL' is not set"));
  setenv("STEPWELL_TEST_URL", "http://a", 1);
  CHECK(url.evaluate(workflows::Scope()) == Json("http://a"));
  unsetenv("STEPWELL_TEST_URL");
}
