// The order in which a worker executes runs, and which runs it takes.
#include "worker_fixture.hpp"

namespace stepwell::test {
namespace {

using namespace std::chrono_literals;

TEST_CASE("tenants take turns, and priority is a head start within a tenant") {
  WorkerFixture fixture;
  const Workflow workflow = fixture.load(make_payee_workflow("pay"));
  for (const char* id : {"a1", "a2", "a3"}) fixture.queue_run(workflow, id, "a");
  fixture.queue_run(fixture.load("priority: 1m\n" + make_payee_workflow("pay"), "urgent.yaml"), "a4", "a");
  fixture.queue_run(workflow, "a5", "a", RunOptions().priority(1h));
  for (const char* id : {"b1", "b2"}) fixture.queue_run(workflow, id, "b");
  const SchedulerState state = fixture.engine().get_scheduler_state();
  CHECK(state.queues.at(0).depth == 5);
  CHECK(state.queues.at(1).tenant == "b");

  fixture.start_worker(1);
  fixture.wait_until_finished("a3");
  CHECK(fixture.format_ledger() == "pay a5, pay b1, pay a4, pay b2, pay a1, pay a2, pay a3");
}

TEST_CASE("a session is in the order of its runs' creation, whatever their priorities") {
  WorkerFixture fixture;
  fixture.script("- noted");
  const Workflow workflow =
      fixture.load("input: {to: string}\nsteps:\n  a: {prompt: '${{ input.to }}', session: true}");
  for (int i = 0; i < 6; ++i)
    fixture.queue_run(workflow, std::to_string(i), "acme", RunOptions().session("s").priority(i * 1min));
  fixture.engine().cancel("2");
  fixture.start_worker(2);
  CHECK(fixture.wait_until_finished("5").status == Status::succeeded);
  CHECK(fixture.requests[4].text() == "0\nnoted\n1\nnoted\n3\nnoted\n4\nnoted\n5\n");
}

TEST_CASE("a business key goes to its waiters in order, across a restart, and they hold no slot") {
  WorkerFixture fixture;
  fixture.after_effect = [](const Payment& payment, Call&) {
    if (payment.to == "first") throw std::runtime_error("connection reset");
    if (payment.to != "last") throw Refusal("declined");
  };
  const Workflow workflow = fixture.load(make_payee_workflow("pay", "key: order"));
  fixture.start_worker(1);
  fixture.queue_run(workflow, "first");
  fixture.wait_until_waiting("first", Wait::Kind::in_doubt);
  for (int i = 0; const char* id : {"z", "y", "x", "last"}) {
    fixture.queue_run(workflow, id, "acme", RunOptions().priority(++i * 1min));
    CHECK(fixture.wait_until_waiting(id, Wait::Kind::key).waiting.at(0).details["holder"]["run"] == "first");
  }
  fixture.stop_worker();
  fixture.engine().decide("first", "a", Decision::did_not_happen());
  fixture.engine().cancel("first");
  fixture.start_worker(4);
  CHECK(get_result(fixture.wait_until_finished("last")) == "paid last");
  CHECK(fixture.format_ledger() == "pay first, pay z, pay y, pay x, pay last");
}

TEST_CASE("a call that times out while it waits for a business key gives up its position") {
  WorkerFixture fixture;
  fixture.after_effect = make_failing_hook(1);
  const Workflow workflow = fixture.load(make_payee_workflow("pay", "key: order"));
  fixture.start_worker(1);
  fixture.queue_run(workflow, "first");
  fixture.wait_until_waiting("first", Wait::Kind::in_doubt);
  fixture.queue_run(fixture.load(R"(
tools: {pay: {key: order}}
steps:
  a: {tool: pay, with: {to: never}, timeout: 200ms, on_error: continue}
  b: {needs: ["a?"], ask: Now what?})",
                                 "timeout.yaml"),
                    "second");
  fixture.wait_until_waiting("second", Wait::Kind::answer);
  fixture.queue_run(workflow, "third");
  fixture.wait_until_waiting("third", Wait::Kind::key);
  fixture.stop_worker();
  fixture.engine().decide("first", "a", Decision::did_not_happen());
  fixture.engine().cancel("first");
  fixture.start_worker(1);
  CHECK(get_result(fixture.wait_until_finished("third")) == "paid third");
}

TEST_CASE("a failed step gives up its position in a key's queue, although a call in doubt keeps its run waiting") {
  PaymentFixture fixture;
  fixture.before_effect = [](const Payment& payment, Call&) {
    if (payment.to == "busy") throw Transient("no connection");
    if (payment.to == "lost") throw std::runtime_error("connection reset");
  };
  CHECK(format_waits(fixture.run(R"(
tools: {pay: {key: order, attempts: 100}}
steps:
  outer:
    steps:
      a: {tool: pay, with: {to: busy}, timeout: 1s}
      b: {tool: refund, with: {to: lost}})")) == "in_doubt at outer/b");
  CHECK(get_result(fixture.run(make_single_call_workflow("pay", "key: order"), Json(), RunOptions().id("next"))) ==
        "paid ann");
}

TEST_CASE("a worker leaves the runs whose secret or API key it lacks, and says why once") {
  SynchronizedVector<std::string> codes;
  WorkerFixture fixture;
  fixture.options.on_error = [&codes](const std::string&, const Error& error) { codes.add(error.code()); };
  fixture.script("- done");
  const auto make_command = [](const std::string& secret) {
    return "tools: {t: {command: [echo], effect: none, env: {A: \"${{ " + secret + " }}\"}}}\nsteps:\n  a: {tool: t}";
  };
  const Workflow agent = fixture.load(
      "providers: {far: {api: openai-chat, base_url: 'http://127.0.0.1:1', key_env: STEPWELL_UNSET}}\nsteps:\n  a: "
      "{prompt: Go}",
      "agent.yaml");
  for (const char* id : {"secret", "secret2"})
    fixture.queue_run(fixture.load(make_command("secrets.STEPWELL_UNSET")), id);
  fixture.queue_run(agent, "key", "acme", RunOptions().model("far:any"));
  fixture.queue_run(fixture.load(make_command("secrets.STEPWELL_UNSET ?? ''")), "optional");
  fixture.queue_run(agent, "scripted");
  fixture.start_worker(1);
  for (const char* id : {"optional", "scripted"}) CHECK(fixture.wait_until_finished(id).status == Status::succeeded);
  for (const char* id : {"secret", "secret2", "key"}) CHECK(fixture.engine().show(id).status == Status::queued);
  CHECK(std::multiset(std::from_range, codes.all()) == std::multiset<std::string>{"missing_key", "missing_secret"});
}

TEST_CASE("a tenant's concurrency keeps its further runs queued, and no other tenant's") {
  ToolLatch latch;
  WorkerFixture fixture;
  fixture.before_effect = latch.make_hook();
  fixture.engine().set_tenant_limits("a", {.concurrency = 1});
  fixture.restart();
  fixture.start_worker(8);
  const Workflow workflow = fixture.load(make_payee_workflow("pay"));
  for (const char* id : {"a1", "a2", "b1", "b2"}) fixture.queue_run(workflow, id, std::string(id, 1));
  CHECK(latch.wait_for_arrivals(3));
  CHECK(fixture.engine().show("a2").status == Status::queued);
  latch.release();
  CHECK(fixture.wait_until_finished("a2").status == Status::succeeded);
}

TEST_CASE("once a tenant has spent its cost_per_day, its model requests wait for the next day") {
  WorkerFixture fixture;
  fixture.script("- done");
  fixture.engine().set_tenant_limits("acme", {.cost_per_day = 0.001});
  const Workflow workflow = fixture.load(
      "providers: {script: {prices: {main: {input: 1000000, output: 1000000}}}}\nsteps:\n  a: {prompt: Say something "
      "long}");
  fixture.start_worker(1);
  fixture.queue_run(workflow, "first");
  CHECK(fixture.wait_until_finished("first").usage.cost > 0.001);
  fixture.queue_run(workflow, "second");
  CHECK_THAT(fixture.wait_until_waiting("second", Wait::Kind::timer).waiting.at(0).details["reason"].text(),
             Has("cost_per_day"));
  fixture.queue_run(workflow, "other", "globex");
  CHECK(fixture.wait_until_finished("other").status == Status::succeeded);
  CHECK(fixture.requests.size() == 2);
  fixture.advance_clock(24h);
  CHECK(fixture.wait_until_finished("second").status == Status::succeeded);
}

TEST_CASE("a tenant's cost_per_day refuses a model that has no price") {
  PaymentFixture fixture;
  fixture.script("- done");
  fixture.engine().set_tenant_limits("acme", {.cost_per_day = 1});
  const RunOptions options = RunOptions().context(Json().with("tenant", "acme"));
  CHECK(get_error_code(fixture.run("steps:\n  a: {prompt: Go}", Json(), options)) == "no_price");
}

TEST_CASE("a step of the wall clock neither strands a queued run, nor lengthens a sleep, nor cuts an effect short") {
  WorkerFixture fixture;
  fixture.options.linger = 10s;
  const Duration step = GENERATE(Duration(-1h), Duration(1h));
  std::atomic<bool> was_stopped = false;
  fixture.before_effect = [&](const Payment&, Call& call) {
    fixture.advance_clock(step);
    std::this_thread::sleep_for(250ms);
    was_stopped = call.stop_token().stop_requested();
  };
  fixture.queue_run(fixture.load("steps:\n  a: {sleep: 500ms}\n  b: {tool: pay, with: {to: ann}}"), "r");
  fixture.advance_clock(step);
  fixture.start_worker(1);
  CHECK(fixture.wait_until_finished("r").status == Status::succeeded);
  CHECK(!was_stopped);
}

TEST_CASE("a detached resume queues a failed run") {
  WorkerFixture fixture;
  fixture.before_effect = make_failing_hook<Transient>(1);
  CHECK(fixture.run(make_single_call_workflow("pay", "attempts: 1")).status == Status::failed);
  CHECK(fixture.resume(RunOptions().detach()).status == Status::queued);
  fixture.start_worker(1);
  CHECK(get_result(fixture.wait_until_finished("r")) == "paid ann");
}

}  // namespace
}  // namespace stepwell::test
