// Times loading and checking large workflows, in which each step has an output type of its own.
#include <algorithm>
#include <chrono>
#include <cstdio>
#include <string>

#include <stepwell/workflows/compile.hpp>

using namespace stepwell;

namespace {

std::string format_field(int step) { return "steps.s" + std::to_string(step) + ".f" + std::to_string(step); }

std::string format_step(int number, const std::string& reads, const std::string& condition = "") {
  const std::string n = std::to_string(number);
  return "  s" + n + ":\n" + (condition.empty() ? "" : "    if: " + condition + "\n") +
         "    instructions: Take the next step.\n    prompt: Carry on from ${{ " + reads + " }}\n    output:\n      f" +
         n + ": string\n      score: {type: integer, minimum: 1}\n      kind: {enum: [a, b, c]}\n";
}

std::string format_chain_step(int number) { return format_step(number, format_field(number - 1)); }
std::string format_fan_step(int number) { return format_step(number, format_field(0)); }
std::string format_guarded_step(int number) {
  const std::string previous = "steps.s" + std::to_string(number - 1);
  return format_step(number, format_field(number - 1), previous + " != null && " + previous + ".kind == 'a'");
}

/// Returns the time of the fastest of several loads. With no `result`, the result gathers every step.
double measure_best_milliseconds(std::string (*format_next_step)(int), int steps) {
  std::string text = "model: openai:gpt-4o-mini\ninput: {text: string}\nsteps:\n" + format_step(0, "input.text");
  for (int number = 1; number < steps; ++number) text += format_next_step(number);
  const workflows::Sources sources{
      .base_directory = "/", .entry = "flow.yaml", .read = [&text](const std::string&) { return text; }};
  const workflows::Catalog catalog{.providers = {"openai"}};
  auto best = std::chrono::steady_clock::duration::max();
  for (int round = 0; round < 7; ++round) {
    const auto start = std::chrono::steady_clock::now();
    workflows::compile(sources, catalog);
    best = std::min(best, std::chrono::steady_clock::now() - start);
  }
  return std::chrono::duration<double, std::milli>(best).count();
}

}  // namespace

int main() {
  const std::pair<const char*, std::string (*)(int)> shapes[] = {
      {"chain", format_chain_step}, {"fan", format_fan_step}, {"guarded chain", format_guarded_step}};
  for (const auto& [name, format_next_step] : shapes) {
    const double small = measure_best_milliseconds(format_next_step, 1000);
    const double large = measure_best_milliseconds(format_next_step, 10'000);
    std::printf("%s: 1,000 steps %.1f ms, 10,000 steps %.1f ms\n", name, small, large);
  }
}
