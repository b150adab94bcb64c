// Times one tool call, from JSON arguments to a JSON result, registered by reflection and with Boost.Describe.
#include <algorithm>
#include <ctime>
#include <limits>
#include <print>

#include <stepwell/reflection.hpp>

namespace plain {

enum class Reason { duplicate, damaged };

struct Line {
  std::string sku;
  int quantity;
};

struct Receipt {
  std::string order_id;
  std::int64_t cents;
  Reason reason;
  std::vector<Line> lines;
};

Receipt refund(std::string order_id, [[= stepwell::minimum(1)]] std::int64_t cents, Reason reason,
               std::vector<Line> lines) {
  return {std::move(order_id), cents, reason, std::move(lines)};
}

}  // namespace plain

namespace described {

enum class Reason { duplicate, damaged };
BOOST_DESCRIBE_ENUM(Reason, duplicate, damaged)

struct Line {
  std::string sku;
  int quantity;
};
BOOST_DESCRIBE_STRUCT(Line, (), (sku, quantity))

struct Refund {
  std::string order_id;
  std::int64_t cents;
  Reason reason;
  std::vector<Line> lines;
};
BOOST_DESCRIBE_STRUCT(Refund, (), (order_id, cents, reason, lines))
void describe_fields(stepwell::Fields<Refund>& fields) { fields(&Refund::cents).minimum(1); }

Refund refund(Refund arguments) { return arguments; }

}  // namespace described

int main() {
  stepwell::Tools tools;
  tools.add<^^plain::refund>().add({.name = "described"}, described::refund);
  const stepwell::Json args = stepwell::Json::parse(
      R"({"order_id": "A7", "cents": 4900, "reason": "damaged",
          "lines": [{"sku": "kettle", "quantity": 1}, {"sku": "teapot", "quantity": 2}]})");
  stepwell::Call call({});

  struct Subject {
    const char* label;
    const stepwell::ToolFunction& tool;
    std::clock_t best = std::numeric_limits<std::clock_t>::max();
  };
  Subject subjects[] = {{"reflection", tools.functions().at("refund")},
                        {"Boost.Describe", tools.functions().at("described")}};
  constexpr int round_count = 300;
  constexpr int call_count = 2000;
  // The rounds alternate, and the fastest counts, which excludes interference from other processes.
  for (int round = 0; round < round_count; ++round) {
    for (Subject& subject : subjects) {
      if (subject.tool.plain(args, call) != args) throw std::runtime_error("the result differs from the arguments");
      const std::clock_t start = std::clock();
      for (int index = 0; index < call_count; ++index) subject.tool.plain(args, call);
      subject.best = std::min(subject.best, std::clock() - start);
    }
  }
  for (const Subject& subject : subjects) {
    std::println("A call through {}: {:.0f} ns", subject.label,
                 1e9 * static_cast<double>(subject.best) / CLOCKS_PER_SEC / call_count);
  }
}
