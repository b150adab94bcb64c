// Decimal arithmetic, and the conversion, rounding and string functions.
#include <cstdlib>

#include "compiler_fixture.hpp"
#include "support/matchers.hpp"

using namespace stepwell;
using namespace stepwell::test;

namespace {

using ExpressionCases = std::initializer_list<std::pair<const char*, const char*>>;

void check_values(ExpressionCases cases, const Json& input = {}) {
  for (const auto& [expression, expected] : cases) {
    INFO(expression);
    CHECK(evaluate_expression(expression, input).dump() == Json::parse(expected).dump());
  }
}

void check_failures(ExpressionCases cases, const Json& input = {}) {
  for (const auto& [expression, expected] : cases) {
    INFO(expression);
    CHECK_THAT(get_evaluation_error(expression, input), Has("expression_error flow.yaml:2:") && Has(expected));
  }
}

}  // namespace

TEST_CASE("arithmetic on numbers is decimal") {
  CHECK(render_template("Total: ${{ [10.10, 20.20].sum() }}") == Json("Total: 30.3"));
  check_values({{"[10.10, 20.20].sum() == 30.30", "true"},
                {"[0.1 + 0.2, 0.3 - 0.1, 1.1 * 1.1, 19.99 * 100, -(0.1 + 0.7)]", "[0.3, 0.2, 1.21, 1999.0, -0.8]"},
                {"[0.3 / 0.1, 1.0 / 3, -0.07 / 0.01, 6e-30 / 2e30]", "[3.0, 0.3333333333333333, -7.0, 3e-60]"},
                {"[0.3 % 0.1, -5.5 % 2, 1e300 % 7]", "[0.0, -1.5, 1.0]"},
                {"[1e23 * 10, 1e300 + 1e-300, 1e-300 * 1e-300, 0.0 * -1]", "[1e24, 1e300, 0.0, 0.0]"},
                {"[9007199254740993 - 1.0, 9007199254740993 / 1.0]", "[9007199254740992.0, 9007199254740992.0]"},
                {"[[1e20, 1, -1e20].sum(), [9007199254740993, 2].sum()]", "[1.0, 9007199254740995]"}});
  check_failures(
      {{"1e308 + 1e308", "out of range"}, {"[-1e308, -1e308].sum()", "out of range"}, {"1.5 / 0", "by zero"}});
}

TEST_CASE("decimal arithmetic and string functions are charged to the evaluation budget") {
  const Json numbers = Json::array(Json::Items(60'000, 1e308));
  CHECK(evaluate_expression("input.map(x, x - 1e307).size()", numbers) == Json(60'000));
  CHECK_THAT(get_evaluation_error("input.map(x, x + 1e-308).size()", numbers), Has("too much work"));
  CHECK_THAT(get_evaluation_error("input.replace('x', input)", Json(std::string(20'000, 'x'))), Has("too large"));
}

TEST_CASE("round and toFixed round half away from zero, in decimal") {
  check_values(
      {{"[round(2.675, 2), round(1.005, 2), round(-2.5, 0), round(0.5, 0)]", "[2.68, 1.01, -3.0, 1.0]"},
       {"[round(7, 2), round(1250, -2), round(-49.9, -2), round(1e300, 2)]", "[7, 1300, 0.0, 1e300]"},
       {"[toFixed(30.3, 2), toFixed(1.005, 2), toFixed(-0.045, 2)]", R"(["30.30", "1.01", "-0.05"])"},
       {"[toFixed(5, 2), toFixed(99.5, 0), toFixed(-0.001, 2)]", R"(["5.00", "100", "0.00"])"},
       {"[toFixed(1e21, 1), 9007199254740993.toFixed(0)]", R"(["1000000000000000000000.0", "9007199254740993"])"}});
  check_failures({{"toFixed(1.5, -1)", "from 0 to 100"},
                  {"round(1.5, 1000)", "from -100 to 100"},
                  {"round(9223372036854775807, -1)", "64 bits"}});
}

TEST_CASE("conversions read only plain numbers") {
  check_values(
      {{"[double('1200.50'), double('-1e3'), double('+007'), double(5) / 2]", "[1200.5, -1000.0, 7.0, 2.5]"},
       {"[int('-42'), int(-2.9), int(19.99 * 100), int('9007199254740993')]", "[-42, -2, 1999, 9007199254740993]"},
       {"[string(1.5), string('a'), string([1, true])]", R"(["1.5", "a", "[1,true]"])"},
       {"[abs(-3), abs(-0.1), abs(2), double(input.absent) ?? 0]", "[3, 0.1, 2, 0]"}},
      Json::object());
  for (const char* text : {"1,200.50", "1.200,50", "$5", "5 EUR", " 5", "", "0x10", "NaN", "inf", "1e999", "+-1"}) {
    INFO(text);
    CHECK_THAT(get_evaluation_error("double(input)", text),
               Has("expression_error") && Has("is not the text of a number"));
    CHECK_THAT(get_evaluation_error("int(input)", text), Has("is not the text of a 64-bit integer"));
  }
  CHECK_THAT(get_evaluation_error("double(input)", "hunter2"), !Has("hunter2"));
  check_failures({{"int('1.5')", "int(double("}, {"int(1e19)", "64 bits"}, {"abs(-9223372036854775808)", "64 bits"}});
}

TEST_CASE("min and max order numbers or strings") {
  check_values(
      {{"[[3, 1.5, 2].min(), [3, 1.5, 2].max(), ['2027-02-01', '2027-01-31'].min()]", R"([1.5, 3, "2027-01-31"])"},
       {"input.max() ?? 0", "0"}},
      Json::array());
  CHECK_THAT(get_evaluation_error("input.min()", Json::array()), Has("the list is empty"));
  CHECK_THAT(get_evaluation_error("input.max()", R"([1, "a"])"_json), Has("cannot order"));
  CHECK_THAT(get_evaluation_error("input.max()", R"([null])"_json), Has("cannot order"));
  CHECK_THAT(get_load_errors("result: ${{ [true].max() }}"), Has("expected a string or a number"));
}

TEST_CASE("string functions cover Unicode") {
  check_values(
      {{"['ВОЗВРАТ'.lower(), 'ΟΔΟΣ ΣΟΣ'.lower(), 'ÉCOLE'.lower()]", R"(["возврат", "οδος σος", "école"])"},
       {"['возврат'.upper(), 'Straße'.upper(), 'ﬁn 日本'.upper()]", R"(["ВОЗВРАТ", "STRASSE", "FIN 日本"])"},
       {R"(['\u00a0\u3000a b\u2028\t'.trim(), ' \u00a0'.trim(), 'é'.trim(), ''.trim()])", R"(["a b", "", "é", ""])"},
       {"['a, b, '.split(', '), ''.split(',')]", R"([["a", "b", ""], [""]])"},
       {"['aaa'.replace('aa', 'a'), double('1,200.50'.replace(',', ''))]", R"(["aa", 1200.5])"}});
  check_failures({{"'a'.split('')", "is empty"}, {"'a'.replace('', 'b')", "is empty"}});
}

TEST_CASE("the names of functions are not reserved for steps, items and fields") {
  CHECK_THAT(get_load_errors(R"(
input: {max: integer, values: "number[]"}
steps:
  round: {repeat: {max: 2}, result: "${{ round(round * 1.5, round) }}"}
  string: {for_each: input.values, as: double, result: "${{ double(double) + input.max }}"}
result: ${{ steps.string.map(min, min + steps.round).min() }})"),
             IsBlank());
}

TEST_CASE("an environment variable that is not UTF-8 is an error that names it") {
  setenv("STEPWELL_TEST_LATIN1", "M\xFCller", 1);
  for (const std::string read :
       {"env.STEPWELL_TEST_LATIN1", "secrets.STEPWELL_TEST_LATIN1", "env.STEPWELL_TEST_LATIN1 ?? ''"}) {
    const auto plan = load_workflow("providers: {openai: {base_url: \"${{ " + read + " }}\"}}\nresult: 1");
    CHECK_THROWS_WITH(plan->root().providers.at("openai").base_url.evaluate(workflows::Scope()),
                      Has("'STEPWELL_TEST_LATIN1' is not valid UTF-8") && !Has("ller"));
  }
  unsetenv("STEPWELL_TEST_LATIN1");
}
