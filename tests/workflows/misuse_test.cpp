// Load errors for well-typed workflows that would compute a wrong result. None applies to a stored definition.
#include <format>

#include "compiler_fixture.hpp"
#include "support/matchers.hpp"

using namespace stepwell;
using namespace stepwell::test;

namespace {

/// A workflow whose result is `expression`.
std::string make_payment_workflow(const std::string& expression) {
  return std::format(R"(
input: {{amount: string, paid: integer, total: integer, rate: number, extra: any}}
steps:
  share: {{result: {{ratio: "${{{{ input.paid / input.total }}}}"}}}}
result: "${{{{ {} }}}}")",
                     expression);
}

void check_rejected_unless_stored(const Files& files, const std::string& expected) {
  INFO(files.at("flow.yaml"));
  CHECK_THAT(get_load_errors_in(files), Has(expected));
  CHECK_NOTHROW(load_stored(files));
}

}  // namespace

TEST_CASE("ordering against a numeric string literal is a load error") {
  check_rejected_unless_stored(
      {{"flow.yaml",
        "tools: {pay: {command: [pay], input: {amount: string}, approve: args.amount > '500.00'}}\nresult: 1"}},
      "write `double(args.amount) > 500.00`");
  for (const char* expression :
       {"'500' <= input.amount", "input.amount < '-1e3'", "input.amount >= '1,200.50'", "input.amount > '$5'",
        "input.extra.amount > '.5'", "input.amount > (input.extra.limit ?? '500')", "[input.amount, '500'].max()"}) {
    check_rejected_unless_stored({{"flow.yaml", make_payment_workflow(expression)}}, "double(");
  }
  for (const char* expression : {"input.amount > '2027-01-31'", "input.amount < '2027-01'", "input.amount >= '09:30'",
                                 "input.amount < 'm'", "input.amount == '500'", "double(input.amount) > 500.00"}) {
    CHECK_THAT(get_load_errors(make_payment_workflow(expression)), IsBlank());
  }
}

TEST_CASE("the hint for a four-digit string literal also offers a date") {
  check_rejected_unless_stored({{"flow.yaml", "input: {date: string}\nresult: ${{ input.date >= '2027' }}"}},
                               "write `double(input.date) >= 2027`; for a date, write `'2027-01-01'`");
  CHECK_THAT(get_load_errors(make_payment_workflow("[input.amount, '2027'].max()")), Has("`'2027-01-01'`"));
  for (const std::string literal : {"500", "20270", "20.5", "-202"}) {
    CHECK_THAT(get_load_errors(make_payment_workflow("input.amount > '" + literal + "'")),
               Has("double(") && !Has("date"));
  }
}

TEST_CASE("numeric strings that text would order wrongly are an error at run time") {
  for (const char* expression : {"input[0] > input[1]", "input.max()"}) {
    CHECK_THAT(get_evaluation_error(expression, R"(["1200.50", "500.00"])"_json),
               Has("expression_error") && Has("double("));
    CHECK_THAT(get_evaluation_error(expression, R"(["1,200", "500"])"_json), Has("double("));
  }
  CHECK(evaluate_expression("input[0] > input[1]", R"(["600.00", "500.00"])"_json) == Json(true));
  CHECK(evaluate_expression("input[0] < input[1]", R"(["10000000000000000001", "10000000000000000002"])"_json) ==
        Json(true));
}

TEST_CASE("ordering amounts with a currency code or a unit is an error") {
  const std::pair<std::string, std::string> affixes[] = {
      {"$", ""},    {"", " EUR"},        {"", "EUR"},    {"", "\u00a0€"}, {"EUR ", ""},  {"EUR", ""},
      {"eur ", ""}, {"CHF\u00a0-", ""},  {"US$", ""},    {"USD $", ""},   {"$", " USD"}, {"Rs. ", ""},
      {"kg ", ""},  {"", "kg"},          {"", " km/h"},  {"", " °C"},     {"", " m²"},   {"", " руб."},
      {"", "円"},   {"", " US dollars"}, {"$", "/month"}};
  for (const auto& [prefix, suffix] : affixes) {
    const std::string limit = std::format("{}500.00{}", prefix, suffix);
    INFO(limit);
    const Json amounts = Json::array({std::format("{}1200.50{}", prefix, suffix), limit});
    CHECK_THAT(get_evaluation_error("input[0] > input[1]", amounts), Has("expression_error") && Has("double("));
    CHECK_THAT(get_evaluation_error("input.max()", amounts), Has("double("));
    CHECK(evaluate_expression("input[0] == input[1]", amounts) == Json(false));
    check_rejected_unless_stored({{"flow.yaml", make_payment_workflow("input.amount > '" + limit + "'")}},
                                 "strings are ordered as text");
  }
}

TEST_CASE("identifiers, timestamps and versions are ordered as text") {
  for (const std::string text : {"INV-1001", "ORD1001", "v2", "A1", "2027Q1", "2027-W05", "2027-01-31T09:30:00Z",
                                 "20270131T093000Z", "1.2.3", "12 Main Street"}) {
    INFO(text);
    CHECK(evaluate_expression("input[0] < input[1]", Json::array({text, text + "1"})) == Json(true));
    CHECK_THAT(get_load_errors(make_payment_workflow("input.amount > '" + text + "'")), IsBlank());
  }
}

TEST_CASE("an integer quotient that is scaled or used as a number is a load error") {
  for (const char* expression :
       {"input.paid / input.total * 100", "100 * (input.paid / input.total)", "(1 - input.paid / input.total) * 100",
        "input.paid / input.total >= 0.5", "input.rate == input.paid / input.total", "input.paid / input.total + 0.5",
        "input.paid / input.total in [0.5]", "round(input.paid / input.total, 2)",
        "toFixed(input.paid / input.total, 2)", "double(input.paid / input.total)",
        "abs(input.paid / input.total) * 100", "steps.share.ratio * 100",
        "(input.total > 0 ? input.paid / input.total : 0) * 100", "[input.paid / input.total].sum() * 100",
        "[input.paid / input.total, 0.5].min()"}) {
    check_rejected_unless_stored({{"flow.yaml", make_payment_workflow(expression)}},
                                 "`double(input.paid) / input.total`");
  }
  check_rejected_unless_stored({{"flow.yaml", make_payment_workflow("input.extra.paid / 2 * 100")}},
                               "if both sides are integers");
  for (const char* with : {R"({ratio: "${{ input / 3 }}"})", R"("${{ steps.share }}")"}) {
    check_rejected_unless_stored({{"flow.yaml", std::string(R"(
input: integer
tools: {report: {command: [cat], input: {ratio: number?}}}
steps:
  share: {result: {ratio: "${{ input / 3 }}"}}
  report: {tool: report, with: )") + with + "}"}},
                                 "`double(input) / 3`");
  }
}

TEST_CASE("an integer quotient that stays an integer loads") {
  for (const char* expression : {"input.paid * 100 / input.total", "input.paid / input.total + 1 > 2",
                                 "int(input.paid / 10) * 10", "double(input.paid) / input.total * 100",
                                 "input.rate / 2 * 100", "60 / 4 * input.paid", "input.paid / 2 % 2"}) {
    CHECK_THAT(get_load_errors(make_payment_workflow(expression)), IsBlank());
  }
  CHECK_THAT(
      get_load_errors("input: integer\nsteps: {a: {tool: charge, with: {order_id: A, cents: '${{ input / 2 }}'}}}"),
      IsBlank());
}

TEST_CASE("a stored definition keeps its text order and its truncation") {
  const auto plan = load_stored({{"flow.yaml", "input: any\nresult: \"${{ [input > '500.00', 99 / 100 * 100] }}\""}});
  CHECK(plan->root().block.result.evaluate(workflows::Scope().bind("input", "1200.50")) == "[false, 0]"_json);
}

TEST_CASE("a loop that continues on an error must set on_item_error") {
  const std::string loop = "steps: {a: {for_each: '[1, 2]', prompt: x, on_error: continue";
  check_rejected_unless_stored({{"flow.yaml", loop + "}}"}}, "`on_item_error: continue` to run every item");
  CHECK_THAT(get_load_errors(loop + "}}"), Has("`on_item_error: fail` to stop"));
  CHECK_THAT(get_load_errors(loop + ", on_item_error: fail}}"), IsBlank());
  CHECK_THAT(get_load_errors(loop + ", on_item_error: continue}}"), IsBlank());
}

TEST_CASE("a prompt that is only the path of a file is a load error") {
  const auto make_files = [](const std::string& text) {
    return Files{{"flow.yaml", text}, {"prompt.md", ""}, {"prompts/a b", ""}, {"Hello", ""}};
  };
  for (const char* text : {"steps: {a: {instructions: ./prompt.md}}", "steps: {a: {prompt: prompts/a b}}",
                           "steps: {a: {ask: \"prompt.md\\n\"}}", "agents: {a: {prompt: prompt.md}}\nresult: 1"}) {
    check_rejected_unless_stored(make_files(text), "put the text itself in the workflow");
  }
  for (const std::string prompt : {"Hello", "Edit ./prompt.md", "${{ './prompt.md' }}", "example.com"}) {
    CHECK_THAT(get_load_errors_in(make_files("steps: {a: {prompt: \"" + prompt + "\"}}")), IsBlank());
  }
  CHECK_THAT(get_load_errors_in({{"flow.yaml", "steps: {a: {workflow: sub/flow.yaml}}"},
                                 {"sub/flow.yaml", "steps: {a: {prompt: prompt.md}}"},
                                 {"sub/prompt.md", ""}}),
             Has("is the path of a file"));
}

TEST_CASE("a prompt with the syntax of a path is a load error") {
  const auto make_files = [](const std::string& key, const std::string& text) {
    return Files{
        {"flow.yaml", std::format("steps: {{a: {{{}: \"{}\"}}}}", key, text)}, {"prompt.md", ""}, {"PROMPT", ""}};
  };
  for (const char* key : {"instructions", "prompt", "ask"}) {
    for (const char* text : {"./missing.md", "../missing", "file://prompt.md", "file:///missing.md", "@prompt.md",
                             "@./prompt.md", "@PROMPT", " ./missing.md\\n"}) {
      check_rejected_unless_stored(make_files(key, text), "is the path of a file");
    }
    for (const char* text : {"./run.sh fails", "@alice", "@missing.md", "@", "@prompt.md is wrong", "missing.md",
                             "https://example.com/a.md", "${{ './missing.md' }}", "./${{ run.id }}.md"}) {
      INFO(text);
      CHECK_THAT(get_load_errors_in(make_files(key, text)), IsBlank());
    }
  }
}

TEST_CASE("a business key of only optional values is a load error") {
  const auto make_files = [](const std::string& key) {
    return Files{
        {"flow.yaml", "tools: {pay: {command: [pay], input: {id: string?, n: integer}, key: " + key + "}}\nresult: 1"}};
  };
  for (const char* key : {"'refund-${{ args.id }}'", "[refund, '${{ args.id }}']"}) {
    check_rejected_unless_stored(make_files(key), "unrelated calls would share it");
  }
  for (const char* key : {"'${{ args.n }}-${{ args.id }}'", "'refund-${{ args.id ?? run.id }}'", "[daily]"}) {
    CHECK_THAT(get_load_errors_in(make_files(key)), IsBlank());
  }
}
