// Stepwell with the tools of the benchmarks, which are plain functions. It is the whole command line, and also runs
// agents through the embedded API, printing the turns that it made:
//
//   bench_agent embedded WORKFLOW STORE RUNS CONCURRENCY
//
// BENCH_EFFECT is the effect of `fetch` (default: none). With BENCH_LEDGER, `fetch` adds a line to that file, and the
// first line is followed by a SIGKILL.
#include <csignal>
#include <cstdlib>
#include <fstream>
#include <future>
#include <print>

#include <stepwell/base/names.hpp>
#include <stepwell/stepwell.hpp>

#include "page.hpp"

namespace bench {

struct Fetch {
  std::int64_t page = 0;
};
BOOST_DESCRIBE_STRUCT(Fetch, (), (page))

struct Fill {
  std::size_t bytes = 0;
};
BOOST_DESCRIBE_STRUCT(Fill, (), (bytes))

void record_effect_and_crash_once(const char* ledger) {
  const bool is_first = !std::filesystem::exists(ledger);
  std::ofstream(ledger, std::ios::app) << "paid\n";
  if (is_first) std::raise(SIGKILL);
}

stepwell::Tools make_tools() {
  const char* effect = std::getenv("BENCH_EFFECT");
  stepwell::Tools tools;
  tools.add(
      {"fetch", "Read a page", stepwell::parse_enum<stepwell::Effect>(effect != nullptr ? effect : "none").value()},
      [ledger = std::getenv("BENCH_LEDGER")](const Fetch& arguments) {
        if (ledger != nullptr) record_effect_and_crash_once(ledger);
        return make_page(arguments.page);
      });
  tools.add({"twice", "Double a number", stepwell::Effect::none},
            [](const Fetch& arguments) { return 2 * arguments.page; });
  tools.add({"fill", "Make a long text", stepwell::Effect::none},
            [](const Fill& arguments) { return std::string(arguments.bytes, 'x'); });
  return tools;
}

struct Job {
  stepwell::Engine& engine;
  stepwell::Workflow workflow;
  std::int64_t remaining_runs = 0;
  std::int64_t turns = 0;
};

stepwell::Task<> run_agents(Job& job) {
  while (job.remaining_runs > 0) {
    const stepwell::Json input = stepwell::Json().with("n", job.remaining_runs--);
    const stepwell::RunState state = co_await job.engine.async_run(job.workflow, input);
    state.expect_success();
    job.turns += state.usage.turns;
  }
}

int run_embedded(char** arguments) {
  stepwell::Engine engine(make_tools(), {.db = arguments[1]});
  Job job{engine, engine.load(arguments[0]), std::stoll(arguments[2])};
  std::vector<std::promise<void>> completions(std::stoul(arguments[3]));
  for (auto& completion : completions) {
    stepwell::spawn(engine.executor(), run_agents(job), [&completion](const std::exception_ptr& error) {
      error ? completion.set_exception(error) : completion.set_value();
    });
  }
  for (auto& completion : completions) completion.get_future().get();
  std::print("{}\n", job.turns);
  return 0;
}

}  // namespace bench

int main(int argc, char** argv) {
  if (argc == 6 && std::string_view(argv[1]) == "embedded") return bench::run_embedded(argv + 2);
  return stepwell::main(argc, argv, bench::make_tools());
}
