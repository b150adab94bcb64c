// Times parsing and checking one answer. validate_pydantic.py runs it, with {name, schema, answer} on standard input.
#include <algorithm>
#include <cstdio>
#include <ctime>
#include <limits>

#include <stepwell/base/file.hpp>
#include <stepwell/base/schema.hpp>

using namespace stepwell;

namespace {

/// Returns the CPU time of one call in the fastest round, which excludes interference from other processes.
template <class Work>
double measure_best_microseconds(int calls, const Work& work) {
  constexpr int rounds = 200;
  std::clock_t best = std::numeric_limits<std::clock_t>::max();
  for (int round = 0; round < rounds; ++round) {
    const std::clock_t start = std::clock();
    for (int call = 0; call < calls; ++call) work();
    best = std::min(best, std::clock() - start);
  }
  return 1e6 * static_cast<double>(best) / CLOCKS_PER_SEC / calls;
}

}  // namespace

int main() {
  const Json input = Json::parse(read_file("/dev/stdin"));
  const std::string_view answer = input["answer"].as_string();
  const Schema schema(input["schema"]);
  if (const auto faults = schema.conform_text(Json::parse(answer)).faults; !faults.empty()) {
    std::fprintf(stderr, "the answer is not valid:\n%s\n", describe(faults).c_str());
    return 1;
  }
  const double both = measure_best_microseconds(200, [&] { schema.conform_text(Json::parse(answer)); });
  const double parse = measure_best_microseconds(200, [&] { Json::parse(answer); });
  const double compile = measure_best_microseconds(20, [&] { const Schema compiled(input["schema"]); });
  std::printf("%s, %zu bytes: Stepwell %.2f us (parsing %.2f us; compiling the schema, once, %.1f us)\n",
              input["name"].text().c_str(), answer.size(), both, parse, compile);
}
