// Every name that reaches a store. A released name never changes, so serialized_names.txt only gains lines.
#include <format>
#include <regex>

#include <stepwell/base/names.hpp>
#include <stepwell/tools/attempt.hpp>

#include "crash_scenarios.hpp"
#include "support/forwarding_store.hpp"
#include "support/sqlite_query.hpp"

namespace stepwell::test {
namespace {

using NameSet = std::set<std::string>;

/// Adds `PREFIX.MEMBER` for each member of `value`, and `PREFIX.MEMBER=VALUE` for a member that holds an enumerator.
void add_member_names(NameSet& names, const std::string& prefix, const Json& value) {
  static const NameSet user_data{"args",     "context", "files",  "input",   "edited", "opaque", "output",
                                 "question", "result",  "schema", "servers", "types",  "value"};
  static const NameSet enumerators{"caller", "code",    "effect", "finish", "how",    "kind", "layer",
                                   "limit",  "outcome", "role",   "spends", "status", "why"};
  for (const Json& item : value.items()) add_member_names(names, prefix + "[]", item);
  for (const auto& [key, member] : value.members()) {
    const std::string name = std::format("{}.{}", prefix, key);
    names.insert(enumerators.contains(key) ? std::format("{}={}", name, member.text()) : name);
    if (!user_data.contains(key)) add_member_names(names, name, member);
  }
}

std::string replace_numbers(const std::string& text) {
  static const std::regex number("[0-9]+");
  return std::regex_replace(text, number, "N");
}

class NameRecordingStore final : public ForwardingStore {
 public:
  NameRecordingStore(std::shared_ptr<Store> inner, NameSet& names) : ForwardingStore(std::move(inner)), names_(names) {}

  Task<std::optional<storage::Claim>> create_run(const storage::RunIdentity& identity, const std::string& definition,
                                                 const std::vector<storage::EventRow>& rows,
                                                 const storage::RunScheduling& scheduling) override {
    add_member_names(names_, "definition", Json::parse(definition));
    for (const storage::EventRow& row : rows) add_row(row);
    return ForwardingStore::create_run(identity, definition, rows, scheduling);
  }

  Task<storage::CommitResult> commit(const storage::Commit& commit) override {
    for (const storage::AtomicWrite& write : commit.writes) {
      if (write.row) add_row(*write.row);
      for (const storage::KeyWrite& key : write.keys) add_key(key);
    }
    if (commit.release) add_row(commit.release->row);
    return ForwardingStore::commit(commit);
  }

  Task<bool> write_key(const storage::KeyWrite& key) override {
    add_key(key);
    return ForwardingStore::write_key(key);
  }

  Task<bool> send_message(storage::RunKey run, const storage::InboxMessage& message, Time now) override {
    const std::string prefix = "inbox " + replace_numbers(message.name.substr(message.name.find('#') + 1));
    add_member_names(names_, prefix, Json::parse(message.body));
    return ForwardingStore::send_message(run, message, now);
  }

 private:
  void add_key(const storage::KeyWrite& key) {
    const std::string prefix = "key " + key.name.substr(0, key.name.find('/'));
    names_.insert(prefix);
    if (prefix != "key cache") add_member_names(names_, prefix, Json::try_parse(key.value).value_or(Json()));
  }

  void add_row(const storage::EventRow& row) {
    const std::string prefix = "event " + row.kind;
    const Json data = Json::try_parse(row.data).value_or(Json());
    names_.insert(row.role.empty() ? prefix : std::format("{} role={}", prefix, row.role));
    add_member_names(names_, prefix, data);
    const std::string name = data["name"].text();
    if (name.contains('#')) names_.insert("wait " + replace_numbers(name.substr(name.find('#'))));
    // A path's segment is a step's name, or one that the engine generates.
    static const std::regex engine_segment("/((call|check|round|reconcile|undo|edited|summary|answer)[^/]*)");
    for (std::sregex_iterator match(row.path.begin(), row.path.end(), engine_segment), end; match != end; ++match) {
      names_.insert("path " + replace_numbers((*match)[1]));
    }
  }

  NameSet& names_;
};

struct NameRecordingFixture : PaymentFixture {
  explicit NameRecordingFixture(NameSet& names) {
    options.store = [this, &names](const Executor& executor) {
      return std::make_unique<NameRecordingStore>(storage::open_store(executor, options.db, storage::IfMissing::create),
                                                  names);
    };
  }

  void run_to_completion(RunState state) {
    while (state.status == Status::waiting) {
      for (const Wait& wait : state.waiting) handle_wait(*this, state.id, wait);
      state = engine().resume(state.id);
    }
  }
};

void add_scenario_names(NameSet& names) {
  for (const CrashScenario& scenario : crash_scenarios) {
    NameRecordingFixture fixture(names);
    fixture.script(scenario.script);
    fixture.after_effect = [](const Payment& payment, Call& call) {
      if (payment.to == "flaky" && call.attempt() == 1) throw std::runtime_error("connection reset");
    };
    fixture.run_to_completion(fixture.run(scenario.workflow, Json(), RunOptions().session(scenario.session)));
  }
}

/// Run options, a raised limit, a fork, a failed attempt, a rejected answer and a checked edit.
void add_recovery_names(NameSet& names) {
  NameRecordingFixture fixture(names);
  const std::string model = "script:/replies";
  fixture.script(make_call_turn("pay", "typo") + "- {answer: {n: x}, delay: 5ms}\n- wrong\n- wrong\n- answer: {n: 1}",
                 model);
  fixture.before_effect = make_failing_hook(1);
  const std::string workflow = R"(
version: "1"
tools: {pay: {approve: true, checks: [{tool: find, if: "args.to == 'cy'", with: {}}]}}
steps:
  first: {tool: put, with: {to: ann}}
  second: {needs: [first], prompt: Go, tools: [pay], output: {n: integer}, retries: 1})";
  const Limits limits{.turns = 1, .tool_calls = 9, .tokens = 9000};
  const std::string traceparent = std::format("00-{:1>32}-{:1>16}-01", "", "");
  fixture.run_to_completion(
      fixture.run(workflow, Json(), RunOptions().limits(limits).model(model).traceparent(traceparent)));
  fixture.engine().fork("r", Fork("second"), RunOptions().id("fork").detach());
  fixture.before_effect = make_failing_hook(1);
  fixture.run_to_completion(fixture.resume(RunOptions().limits({.turns = 9, .tokens = 9999}).model(model)));
  fixture.run_to_completion(fixture.engine().resume("fork"));
}

/// Fails once, and then gives a truncated reply with every optional member.
class DetailedModel final : public models::Model {
 public:
  Task<models::AttemptResult> attempt(const models::Request& /*request*/, std::stop_token /*stop*/) override {
    std::this_thread::sleep_for(std::chrono::milliseconds(2));  // a duration of 0 is not stored
    if (++attempt_count_ == 1) {
      co_return models::ModelError{.message = "overloaded", .retry_after = Duration(1), .request_id = "first"};
    }
    co_return models::Reply{
        .message = {.role = models::Role::assistant, .text = "a", .origin = "x", .opaque = "x"},
        .finish_reason = attempt_count_ == 2 ? models::FinishReason::truncated : models::FinishReason::complete,
        .tokens = {9, 9, 1, 1, 1},
        .request_id = "second"};
  }

 private:
  int attempt_count_ = 0;
};

void add_model_names(NameSet& names) {
  NameRecordingFixture fixture(names);
  fixture.options.model = [model = std::make_shared<DetailedModel>()](const std::string&) { return model; };
  fixture.run(R"(
model: openai:detailed
providers: {openai: {prices: {detailed: {input: 1, output: 1}}}}
steps: {a: {instructions: Be brief, prompt: Go, session: true}})",
              Json(), RunOptions().limits({.cost = 9}).session("s"));
}

/// A loop, a limit, an ignored answer, a failed call, a denial, and a keyed call that is resolved with no result.
void add_agent_names(NameSet& names) {
  NameRecordingFixture fixture(names);
  fixture.script(make_call_turn("look", "x") + make_call_turn("look", "x") + make_call_turn("look", "x") + R"(
- calls: [{tool: look, args: {to: broken}}, {tool: final_answer, args: {n: 1}}]
- calls: [{tool: pay, args: {to: broken}}]
- answer: {n: 1})");
  fixture.before_effect = [](const Payment& payment, Call&) {
    if (payment.to == "broken") throw std::runtime_error("connection reset");
  };
  fixture.run(R"(
tools: {look: {attempts: 1}, pay: {key: "${{ args.to }}"}, put: {approve: true}}
steps:
  a: {prompt: Go, tools: [look, pay], output: {n: integer}, limits: {turns: 6}, on_limit: answer, session: true}
  b: {needs: [a], tool: put, with: {to: eve}})",
              Json(), RunOptions().session("s"));
  fixture.decide("a/call5", Decision::happened());
  fixture.run_to_completion(fixture.resume());
}

void add_timeout_names(NameSet& names) {
  NameRecordingFixture fixture(names);
  fixture.run("steps: {a: {ask: Ready?, timeout: 1h}}");
  fixture.advance_clock(std::chrono::hours(2));
  fixture.resume();
  fixture.run_to_completion(fixture.resume());
}

/// A 429, a pause, a `retry_for` that passes, more waits than a stop stores, and a session in use.
void add_scheduling_names(NameSet& names) {
  NameRecordingFixture fixture(names);
  fixture.engine().set_tenant_limits("acme", {.concurrency = 1});
  fixture.restart();
  inject_scenario_failures(fixture.options);
  fixture.run_to_completion(fixture.run(R"(
tools: {pay: {concurrency: 1, rate: 9/s}}
steps:
  a: {tool: pay, with: {to: limited}}
  b: {needs: [a], tool: put, with: {to: down}}
  c: {needs: [b], for_each: "'a b c d e f g h i j k l m n o p q r s t u'.split(' ') ", ask: Ready?
})"));
  fixture.restart();
  inject_scenario_failures(fixture.options);
  fixture.run(make_single_call_workflow("look", "retry_for: 1s", "to: down"), Json(),
              RunOptions().id("late").wait_out_outages());
  for (const char* id : {"holder", "waiter"}) {
    fixture.script("[done]");
    fixture.run("steps: {a: {prompt: Go, session: true}, b: {needs: [a], ask: Ready?}}", Json(),
                RunOptions().id(id).session("s"));
  }
}

/// A call that is written as text, and one whose arguments hold a secret.
void add_rejected_call_names(NameSet& names) {
  const std::string secret = "sk-4fT9xQ2mZ7bL1vK8pW3n";
  setenv("STEPWELL_TEST_GOLDEN_KEY", secret.c_str(), 1);
  NameRecordingFixture fixture(names);
  fixture.script(R"(- '<tool_call>{"name": "pay", "arguments": {"to": "ann"}}</tool_call>')"
                 "\n" +
                 make_call_turn("pay", secret) + "- done");
  fixture.run("providers: {openai: {key_env: STEPWELL_TEST_GOLDEN_KEY}}\nsteps: {a: {prompt: Go, tools: [pay]}}");
  unsetenv("STEPWELL_TEST_GOLDEN_KEY");
}

template <class Enum>
void add_enumerator_names(NameSet& names, std::string_view type) {
  for (const auto& [value, name] : list_enum_names(Enum())) names.insert(std::format("enum {} {}", type, name));
}

TEST_CASE("the names in a store are those of the golden file") {
  NameSet names;
  add_scenario_names(names);
  add_recovery_names(names);
  add_model_names(names);
  add_agent_names(names);
  add_timeout_names(names);
  add_scheduling_names(names);
  add_rejected_call_names(names);
  add_enumerator_names<Status>(names, "status");
  add_enumerator_names<Effect>(names, "effect");
  add_enumerator_names<Event::Kind>(names, "event");
  add_enumerator_names<Wait::Kind>(names, "wait");
  add_enumerator_names<models::Role>(names, "role");
  add_enumerator_names<models::FinishReason>(names, "finish");
  add_enumerator_names<models::ModelError::Kind>(names, "model_attempt");
  add_enumerator_names<tools::AttemptResult::Kind>(names, "tool_attempt");

  // Only format 1 wrote this one. The stores in tests/system/cli/testdata show that it is still read.
  names.insert("key key.makings");

  const auto expected = split_lines(read_file(STEPWELL_SOURCE_DIR "/tests/engine/serialized_names.txt"));
  std::string differences;
  for (const std::string& name : expected) {
    if (names.erase(name) == 0) differences += std::format("no longer stored: {}\n", name);
  }
  for (const std::string& name : names) differences += std::format("not in the golden file: {}\n", name);
  INFO(differences);
  CHECK(differences.empty());
}

TEST_CASE("the digests that identify a run, an effect and a session never change") {
  PaymentFixture fixture;
  fixture.script("[done]");
  fixture.options.random = [] { return std::string(32, 'a'); };
  fixture.run(R"(
input: {n: integer}
tools: {pay: {key: "${{ args.to }}"}}
steps:
  a: {tool: put, with: {to: ann}}
  b: {needs: [a], tool: pay, with: {to: bob}}
  c: {needs: [b], prompt: Go, session: true})",
              Json().with("n", 1), RunOptions().session("s").context(Json().with("tenant", "acme")));
  CHECK(fixture.effects[0].key == "dc6aea784ef37653f77271dac3d13df6");
  CHECK(fixture.effects[1].key == "a9761427a47a5373fed4aeb02dd49fd9");
  CHECK(run_sqlite_query(fixture.options.db, "SELECT fingerprint FROM runs") == "8f7a129e1f354f89b65bb75ebc71fecb");
  CHECK(run_sqlite_query(fixture.options.db,
                         "SELECT group_concat(name, ' ') FROM (SELECT name FROM keys ORDER BY name)") ==
        "key/6750f1412029a6a416bd3a44d9867332 session/cf3359011ae1afa2d5924570281eb2de "
        "session/cf3359011ae1afa2d5924570281eb2de/0");
}

}  // namespace
}  // namespace stepwell::test
