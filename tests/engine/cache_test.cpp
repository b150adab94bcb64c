// Caching of agent answers and tool results.
#include "conversation_helpers.hpp"
#include "payment_fixture.hpp"

namespace stepwell::test {
namespace {

using namespace std::chrono_literals;

TEST_CASE("a cached answer or result is reused until it expires, within a context") {
  PaymentFixture fixture;
  fixture.script("- fresh");
  const bool is_agent_step = GENERATE(true, false);
  const std::string yaml = is_agent_step ? "steps:\n  a: {prompt: Go, cache: 1h}"
                                         : "tools: {look: {cache: 1h}}\nsteps:\n  a: {tool: look, with: {to: x}}";
  auto run_and_count_misses = [&, id = 0](const char* tenant) mutable {
    const RunOptions options = RunOptions().id(std::to_string(++id)).context(Json().with("tenant", tenant));
    CHECK(get_result(fixture.run(yaml, Json(), options))["a"] == (is_agent_step ? "fresh" : "saw x"));
    return fixture.requests.size() + fixture.attempts.size();
  };
  CHECK(run_and_count_misses("acme") == 1);
  CHECK(run_and_count_misses("acme") == 1);
  CHECK(run_and_count_misses("globex") == 2);
  fixture.advance_clock(2h);
  CHECK(run_and_count_misses("acme") == 3);
}

TEST_CASE("an answer is not cached if the agent had an effect") {
  PaymentFixture fixture;
  fixture.script(make_call_turn("pay", "ann") + "- done");
  for (const char* id : {"r", "s"}) fixture.run(make_chat_workflow("cache: 1h"), Json(), RunOptions().id(id));
  CHECK(fixture.format_ledger() == "pay ann, pay ann");
}

}  // namespace
}  // namespace stepwell::test
