// What a decision reads and writes must not grow with the run's waits or events.
#include <ranges>

#include "payment_fixture.hpp"
#include "support/forwarding_store.hpp"

namespace stepwell::test {
namespace {

using namespace std::chrono_literals;

struct StoreTraffic {
  std::size_t read_row_count = 0;
  std::size_t written_byte_count = 0;
};

class CountingStore final : public ForwardingStore {
 public:
  CountingStore(std::shared_ptr<Store> inner, StoreTraffic& traffic)
      : ForwardingStore(std::move(inner)), traffic_(traffic) {}

  Task<std::vector<storage::EventRow>> read_events(storage::RunKey run, std::int64_t first_seq,
                                                   std::size_t limit) override {
    auto rows = co_await ForwardingStore::read_events(run, first_seq, limit);
    traffic_.read_row_count += rows.size();
    co_return rows;
  }
  Task<std::vector<storage::InboxMessage>> read_inbox(storage::RunKey run, std::size_t offset) override {
    auto messages = co_await ForwardingStore::read_inbox(run, offset);
    traffic_.read_row_count += messages.size();
    co_return messages;
  }
  Task<storage::CommitResult> commit(const storage::Commit& commit) override {
    for (const storage::AtomicWrite& write : commit.writes)
      traffic_.written_byte_count += write.row ? write.row->data.size() : 0;
    if (commit.release) traffic_.written_byte_count += commit.release->row.data.size();
    return ForwardingStore::commit(commit);
  }

 private:
  StoreTraffic& traffic_;
};

const std::string approvals_workflow = R"(
input: {items: "integer[]"}
tools: {look: {approve: true}}
steps:
  a: {for_each: input.items, tool: look, with: {to: "${{ string(item) }}"}}
result: ${{ size(steps.a) }})";

Json make_items(std::size_t count) {
  return Json().with("items", Json::array({std::from_range, std::views::iota(0UZ, count)}));
}

/// Decides the `wait_count` waits of a run one by one, the last first.
StoreTraffic decide_each_wait(const std::string& yaml, std::size_t wait_count) {
  StoreTraffic traffic;
  PaymentFixture fixture;
  fixture.options.store = [&](const Executor& executor) {
    return std::make_unique<CountingStore>(
        storage::open_store(executor, fixture.options.db, storage::IfMissing::create), traffic);
  };
  RunState state = fixture.run(yaml, make_items(wait_count));
  for (std::size_t i = 0; i < wait_count; ++i) {
    const Wait wait = state.waiting.at(state.waiting.size() - 1);
    fixture.decide(wait.path, wait.kind == Wait::Kind::answer ? Decision::answer("yes") : Decision::approve());
    state = fixture.resume();
  }
  CHECK(get_result(state) == wait_count);
  fixture.restart();
  return traffic;
}

TEST_CASE("twice the decisions read and write about twice as much") {
  const std::string yaml = GENERATE(as<std::string>(), approvals_workflow, R"(
input: {items: "integer[]"}
steps:
  a: {ask: Again?, repeat: {until: round + 1 == size(input.items), max: 1000}}
result: ${{ size(input.items) }})");
  const StoreTraffic small = decide_each_wait(yaml, 40);
  const StoreTraffic large = decide_each_wait(yaml, 80);
  CHECK(large.read_row_count < small.read_row_count * 5 / 2);
  CHECK(large.written_byte_count < small.written_byte_count * 5 / 2);
}

TEST_CASE("the result of a decision lists a bounded number of waits, and show lists them all") {
  PaymentFixture fixture;
  CHECK(fixture.run(approvals_workflow, make_items(30)).waiting.size() == 30);
  const RunState state = fixture.decide("a/7", Decision::approve());
  CHECK(state.waiting.size() == 20);
  CHECK(state.to_json()["waiting_omitted"] == 9);
  CHECK(fixture.resume().waiting.size() == 29);
  fixture.restart();
  CHECK(fixture.engine().show("r").waiting.size() == 29);
}

TEST_CASE("a cached run follows what another process has done to it, its timers, and a cancel") {
  PaymentFixture fixture, other;
  other.options.db = fixture.options.db;
  std::string yaml = approvals_workflow;
  yaml.replace(yaml.find("approve: true"), 13, "approve: {expires: 1h}");
  fixture.run(yaml, make_items(30));
  fixture.decide("a/0", Decision::approve());
  other.decide("a/1", Decision::approve());
  other.resume();
  other.decide("a/2", Decision::approve());
  CHECK(get_thrown_error_code([&] { fixture.decide("a/1", Decision::deny()); }) == "already_decided");
  CHECK(fixture.resume().waiting.size() == 27);
  CHECK(fixture.attempts.size() == 1);
  CHECK(other.attempts.size() == 2);

  SECTION("expiry") {
    fixture.advance_clock(2h);
    CHECK(fixture.resume().error.value().details["denied"] == true);
  }
  SECTION("cancel") {
    CHECK(fixture.engine().cancel("r").status == Status::cancelled);
    CHECK(other.engine().show("r").waiting.empty());
  }
}

}  // namespace
}  // namespace stepwell::test
