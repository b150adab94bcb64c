// `Call::report_progress`, up to `EngineOptions::on_progress`. tests/system covers the terminal, HTTP and MCP.
#include <atomic>
#include <cmath>
#include <future>
#include <thread>

#include <stepwell/base/text.hpp>
#include <stepwell/stepwell.hpp>
#include <stepwell/testing.hpp>

#include "support/engine_fixture.hpp"
#include "support/scoped_env_var.hpp"
#include "support/wait_until.hpp"

namespace stepwell::test {
namespace {

struct ProgressFixture : EngineFixture {
  ProgressFixture() {
    options.on_progress = [this](const RunInfo&, const Progress& progress) { reports.add(progress); };
  }
  ProgressFixture(const ProgressFixture&) = delete;
  ProgressFixture& operator=(const ProgressFixture&) = delete;
  ~ProgressFixture() { restart(); }

  /// Runs a tool that makes one report, and returns it as the listener received it.
  Progress run_single_report(double fraction, const std::string& message) {
    tools.add({.name = "work"}, [=](Call& call) { call.report_progress(fraction, message); });
    run("steps: {a: {tool: work}}");
    REQUIRE(reports.size() == 1);
    return reports[0];
  }

  SynchronizedVector<Progress> reports;
};

TEST_CASE("progress arrives while the tool runs, and is not stored") {
  ProgressFixture fixture;
  fixture.tools.add({.name = "work"}, [&](Call& call) {
    for (std::size_t page = 1; page <= 3; ++page) {
      call.report_progress(0.25 * static_cast<double>(page), "page " + std::to_string(page));
      if (!wait_until([&] { return fixture.reports.size() == page; })) return false;
    }
    return true;
  });
  CHECK(get_result(fixture.run("steps: {a: {tool: work}}"))["a"] == true);
  CHECK(fixture.reports[1].path == "a");
  CHECK(fixture.reports[1].fraction == 0.5);
  CHECK(fixture.reports[1].message == "page 2");
  for (const Event& event : fixture.engine().events("r")) CHECK_THAT(event.to_json().dump(), !Has("page "));
}

TEST_CASE("reports from many threads are coalesced to one for each interval, and the last one arrives") {
  TestEngine test;
  std::vector<std::pair<Time, std::string>> reports;
  test.options.on_progress = [&](const RunInfo&, const Progress& progress) {
    reports.emplace_back(test.now(), progress.message);
  };
  test.tools.add({.name = "work"}, [](Call& call) {
    std::vector<std::jthread> threads(4);
    for (std::jthread& thread : threads) {
      thread = std::jthread([&call] {
        for (int i = 0; i < 5000; ++i) call.report_progress(i / 5000.0, "row");
      });
    }
    threads.clear();
    call.report_progress(1, "done");
  });
  test.run(test.load_source("steps: {a: {tool: work}}"));
  REQUIRE_FALSE(reports.empty());
  CHECK(reports.back().second == "done");
  // These are times of the virtual clock. The last report does not wait for its interval.
  for (std::size_t i = 1; i + 1 < reports.size(); ++i)
    CHECK(reports[i].first - reports[i - 1].first >= std::chrono::milliseconds(100));
}

TEST_CASE("a coroutine tool reports progress") {
  ProgressFixture fixture;
  fixture.tools.add({.name = "work", .effect = Effect::none},
                    [](Call& call) -> Task<> { co_return call.report_progress(1); });
  fixture.run("steps: {a: {for_each: [1, 2], tool: work}}");
  REQUIRE(fixture.reports.size() == 2);
  CHECK(std::set{fixture.reports[0].path, fixture.reports[1].path} == std::set<std::string>{"a/0", "a/1"});
}

TEST_CASE("a fraction is clamped") {
  const auto [fraction, expected] =
      GENERATE(std::pair(-1.0, 0.0), std::pair(HUGE_VAL, 1.0), std::pair(std::nan(""), 0.0));
  CHECK(ProgressFixture().run_single_report(fraction, "").fraction == expected);
}

TEST_CASE("a progress message is one short printable line") {
  const std::string message =
      ProgressFixture().run_single_report(0, "a\r\nb\x1b[2J\xff" + std::string(1 << 20, 'x')).message;
  CHECK(message.starts_with("a  b"));
  CHECK(message.size() <= 203);
  CHECK(is_utf8(message));
  CHECK_FALSE(message.contains('\x1b'));
}

TEST_CASE("a secret in a progress message is redacted, also where the message is truncated") {
  const std::string secret = "sk-0123456789abcdefghijklmnop";
  const ScopedEnvVar key("OPENAI_API_KEY", secret);
  CHECK(ProgressFixture().run_single_report(0, "using " + secret).message == "using ***");
  CHECK_THAT(ProgressFixture().run_single_report(0, std::string(190, '.') + secret).message, !Has("sk-0"));
}

TEST_CASE("a report after the timeout, or after the engine is destroyed, is dropped") {
  ProgressFixture fixture;
  std::atomic<bool> is_released = false;
  std::promise<Call> timed_out_call;
  fixture.tools.add({.name = "work", .effect = Effect::none}, [&](Call& call) {
    wait_until([&] { return is_released.load(); });
    call.report_progress(0.5, "late");
    timed_out_call.set_value(call);
  });
  CHECK(get_error_code(fixture.run("tools: {work: {timeout: 300ms, attempts: 1}}\nsteps: {a: {tool: work}}")) ==
        "tool_error");
  is_released = true;
  CHECK(wait_until([&] { return !fixture.engine().has_timed_out_tools(); }));
  fixture.restart();
  timed_out_call.get_future().get().report_progress(1, "later");
  CHECK(fixture.reports.size() == 0);
}

}  // namespace
}  // namespace stepwell::test
