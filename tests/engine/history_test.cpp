// Trimming and summarizing an agent's message history.
#include "conversation_helpers.hpp"
#include "payment_fixture.hpp"

namespace stepwell::test {
namespace {

TEST_CASE("history is trimmed by whole turns in requests, and stays complete in the store") {
  PaymentFixture fixture;
  fixture.script(make_read_turns(8) + "- done");
  const std::string history_limit = GENERATE("turns: 3", "tokens: 40");
  CHECK(get_result(fixture.run(make_chat_workflow("history: {" + history_limit + "}"))) == "done");
  CHECK(std::ranges::all_of(fixture.requests.all(), is_well_formed));
  CHECK_THAT(fixture.requests[8].text(), Has("Go") && Has("saw p7") && !Has("saw p3"));
  CHECK(fixture.get_history().size() == 18);
}

TEST_CASE("older turns are summarized, and the summary is in the journal") {
  PaymentFixture fixture;
  std::string script = "a/summary: [Seen so far., Seen some more., And more., And yet more.]\na:\n";
  for (const std::string& line : split_lines(make_read_turns(7) + make_call_turn("pay", "ann") + "- done")) {
    script += "  " + line + '\n';
  }
  fixture.script(script);
  CHECK(format_waits(fixture.run("tools: {pay: {approve: true}}\n" +
                                 make_chat_workflow("history: {turns: 4, summarize: true}"))) == "approval at a/call8");
  fixture.restart();
  fixture.decide("a/call8", Decision::approve());
  CHECK(get_result(fixture.resume()) == "done");

  const auto requests = fixture.requests.all();
  CHECK(std::ranges::all_of(requests, is_well_formed));
  CHECK_THAT(requests.back().text(), Has("A summary") && Has("paid ann") && !Has("saw p0"));
  CHECK(std::ranges::count(requests, "a/summary", &RecordedRequest::path) ==
        std::ssize(fixture.get_history("a/summary").items()));
}

}  // namespace
}  // namespace stepwell::test
