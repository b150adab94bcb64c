// What every store does with journals, inboxes and keys.
#include "store_fixture.hpp"

namespace stepwell::test {
namespace {

using namespace storage;
using Indexes = std::vector<std::size_t>;

ON_EACH_STORE("a new run is visible to every owner, with its rows and definition") {
  const std::vector<EventRow> rows{{ms(5), "created", "", "", "", R"({"a":1})"},
                                   {ms(6), "said", "a/b", "user", "Hi", ""}};
  const Claim claim =
      store.wait(store->create_run({"r", "flow", "acme", "hash", "print"}, "steps: {}", rows, {"hash"})).value();

  BlockingStore other(fixture.get_location());
  const RunRow run = other.find_run("r");
  CHECK(run.key == claim.run);
  CHECK(Strings{run.identity.id, run.identity.workflow, run.identity.tenant, run.identity.definition,
                run.identity.fingerprint} == Strings{"r", "flow", "acme", "hash", "print"});
  CHECK(run.status == Status::running);
  CHECK(run.created == ms(5));
  CHECK(run.last_event.value().text == "Hi");
  CHECK(other.wait(other->read_definition("hash")) == "steps: {}");

  const auto fields = [](const EventRow& row) {
    return std::tuple(row.at, row.kind, row.path, row.role, row.text, row.data);
  };
  CHECK(std::ranges::equal(other.wait(other->read_events(claim.run, 0, 9)), rows, {}, fields, fields));
  CHECK_FALSE(other.wait(other->find_run("R")));
  CHECK_THAT(get_thrown_error([&] { other.wait(other->read_definition("none")); }),
             Has("store_error") && Has("missing"));
}

ON_EACH_STORE("an id is taken once, also by creations that share a transaction") {
  const RunIdentity identity{"r", "w", "", "d", "f"};
  const RunScheduling scheduling{"d"};
  const std::string definition = "text";
  const std::vector<EventRow> rows{make_row("first")};
  BlockingStore other(fixture.get_location());
  std::vector<std::pair<BlockingStore*, std::future<std::optional<Claim>>>> attempts;
  for (BlockingStore* client : {&store, &other, &store, &other, &store, &other}) {
    attempts.emplace_back(client, client->start((*client)->create_run(identity, definition, rows, scheduling)));
  }
  int created_count = 0;
  for (auto& [client, claim] : attempts) created_count += client->wait(std::move(claim)) ? 1 : 0;
  CHECK(created_count == 1);
  CHECK(store.read_texts(store.find_run("r").key) == Strings{"first"});
}

ON_EACH_STORE("rows come back in order, from any number") {
  const Claim claim = store.create_run("r");
  store.commit(make_commit(claim, 1, {"b", "c"}));
  store.commit(make_commit(claim, 3, {}));
  store.commit(make_commit(claim, 3, {"d"}));
  CHECK(store.read_texts(claim.run) == Strings{"first", "b", "c", "d"});
  CHECK(store.read_texts(claim.run, 2) == Strings{"c", "d"});
  CHECK(store.read_texts(claim.run, 4).empty());
}

ON_EACH_STORE("arbitrary bytes survive a round trip") {
  const std::string unusual_bytes = GENERATE(as<std::string>(), std::string("a\0b", 3), "\xFF\xC3(\xED\xA0\x80",
                                             "\xEF\xB7\x90"
                                             "00",
                                             "'); DROP TABLE runs; -- \\u0000 \"{,}\" %_ $1", "007", "null", "é😀\n");
  const EventRow row{ms(1), unusual_bytes, unusual_bytes, unusual_bytes, unusual_bytes, unusual_bytes};
  const Claim claim = store
                          .wait(store->create_run({unusual_bytes, unusual_bytes, unusual_bytes, "d", unusual_bytes},
                                                  unusual_bytes, {row}, {unusual_bytes, 0ms, unusual_bytes}))
                          .value();
  CHECK(store.find_first_waiter(unusual_bytes) == unusual_bytes);
  store.wait(store->send_message(claim.run, {unusual_bytes, unusual_bytes}, ms(1)));
  const InboxMessage message = store.commit({claim, 1, {{row, {{unusual_bytes, unusual_bytes, ""}}}}}).messages.at(0);

  const RunRow run = store.find_run(unusual_bytes);
  const EventRow read = store.wait(store->read_events(claim.run, 1, 1)).at(0);
  CHECK(Strings{run.identity.id, run.identity.workflow, run.identity.tenant, run.identity.fingerprint,
                run.last_event->text, read.kind, read.path, read.role, read.text, read.data, message.name, message.body,
                store.read_key(unusual_bytes), store.wait(store->read_definition("d"))} == Strings(14, unusual_bytes));
  CHECK(store.list_run_ids({.tenant = unusual_bytes, .workflow = unusual_bytes, .id_prefix = unusual_bytes}) ==
        Strings{unusual_bytes});
  CHECK(store.commit({claim, 2, {{row, {{unusual_bytes, "next", unusual_bytes}}}}}).skipped_indexes.empty());
}

ON_EACH_STORE("a row may be larger than a batch of writes") {
  const std::string large(std::size_t{9} << 20, 'x');
  const Claim claim = store.create_run("r");
  store.commit(make_commit(claim, 1, {large}));
  CHECK((store.read_texts(claim.run, 1) == Strings{large}));
}

ON_EACH_STORE("a commit that breaks a journal fails alone, and writes nothing") {
  std::vector<Commit> commits(6);
  for (int i = 0; i < 6; ++i) commits[i] = make_commit(store.create_run(std::to_string(i)), i == 3 ? 0 : 1, {"next"});
  commits[3].writes.insert(commits[3].writes.begin(), {std::nullopt, {{"key", "value"}}});
  std::vector<std::future<CommitResult>> results;
  results.reserve(commits.size());
  for (const Commit& commit : commits) results.push_back(store.start(store->commit(commit)));
  for (std::size_t i = 0; i < commits.size(); ++i) {
    CHECK(get_thrown_error_code([&] { store.wait(std::move(results[i])); }) ==
          (i == 3 ? "store_error" : "nothing was thrown"));
    CHECK(store.read_texts(commits[i].claim.run) == (i == 3 ? Strings{"first"} : Strings{"first", "next"}));
  }
  CHECK(store.read_key("key").empty());
  CHECK_FALSE(store.commit(make_commit(commits[3].claim, 1, {"next"})).fenced);
}

ON_EACH_STORE("a journal with a gap is not read") {
  const Claim claim = store.create_run("r");
  store.commit(make_commit(claim, 2, {"third"}));
  CHECK_THAT(get_thrown_error([&] { store.read_texts(claim.run); }), Has("store_error") && Has("gap"));
}

ON_EACH_STORE("an inbox takes each name once, and keeps their order") {
  const Claim claim = store.create_run("r");
  BlockingStore other(fixture.get_location());
  CHECK(other.wait(other->send_message(claim.run, {"z", "one"}, ms(1))));
  CHECK(other.wait(other->send_message(claim.run, {"a", "two"}, ms(1))));
  CHECK_FALSE(store.wait(store->send_message(claim.run, {"z", "three"}, ms(1))));
  CHECK_FALSE(store.wait(store->send_message(claim.run + 1, {"z", "to nobody"}, ms(1))));

  const std::vector<InboxMessage> messages = store.wait(store->read_inbox(claim.run, 0));
  REQUIRE(messages.size() == 2);
  CHECK(Strings{messages[0].body, messages[1].body} == Strings{"one", "two"});
  CHECK(store.find_run("r").inbox_size == 2);
}

ON_EACH_STORE("an inbox is read from an offset") {
  const Claim claim = store.create_run("r");
  const Claim other = store.create_run("other");
  for (const char* name : {"a", "b", "c"}) {
    for (const RunKey run : {claim.run, other.run}) store.wait(store->send_message(run, {name, ""}, ms(1)));
  }
  const auto read_names = [&](RunKey run, std::size_t offset) {
    std::string names;
    for (const InboxMessage& message : store.wait(store->read_inbox(run, offset))) names += message.name;
    return names;
  };
  CHECK(Strings{read_names(claim.run, 1), read_names(claim.run, 3), read_names(claim.run, 4)} == Strings{"bc", "", ""});
  CHECK(read_names(other.run + 1, 0).empty());
}

ON_EACH_STORE("a journal is read in pages") {
  const Claim claim = store.create_run("r");
  store.commit(make_commit(claim, 1, {"second", "third", "fourth"}));
  CHECK(store.read_texts(claim.run, 1, 2) == Strings{"second", "third"});
  CHECK(store.read_texts(claim.run, 3, 2) == Strings{"fourth"});
  CHECK(store.read_texts(claim.run, 0, 0).empty());
}

ON_EACH_STORE("write_key compares and sets outside any run") {
  CHECK(store.wait(store->write_key({"k", "one", "", ms(9)})));
  CHECK_FALSE(store.wait(store->write_key({"k", "two", ""})));
  CHECK(Strings{store.read_key("k", 8), store.read_key("k", 9)} == Strings{"one", ""});
  CHECK(store.wait(store->write_key({"k", "", "one"})));
  CHECK(store.read_key("k").empty());
}

ON_EACH_STORE("an owner is notified of a message once") {
  const Claim claim = store.create_run("r");
  store.create_run("quiet");
  BlockingStore other(fixture.get_location());
  for (const char* name : {"one", "two"}) {
    CHECK(store.wait(store->poll_changes()).runs.empty());
    other.wait(other->send_message(claim.run, {name, ""}, ms(1)));
    CHECK(store.wait(store->poll_changes()).runs == std::vector{claim.run});
  }
}

ON_EACH_STORE("a run with unread messages is not released") {
  const Claim claim = store.create_run("r");
  for (const char* name : {"read", "unread"}) store.wait(store->send_message(claim.run, {name, ""}, ms(1)));
  Commit commit = make_commit(claim, 1, {"second"});
  commit.inbox_offset = 1;
  commit.release = {make_row("last"), Status::waiting};

  const CommitResult held = store.commit(commit);
  REQUIRE(held.messages.size() == 1);
  CHECK(held.messages[0].name == "unread");
  CHECK(store.find_run("r").status == Status::running);

  CHECK(store.commit({claim, 2, {}, 2, commit.release}).messages.empty());
  CHECK(store.find_run("r").status == Status::waiting);
  CHECK(store.read_texts(claim.run) == Strings{"first", "second", "last"});
}

ON_EACH_STORE("an atomic write is skipped entirely if a key is not as expected") {
  const Claim claim = store.create_run("r");
  const Commit commit{.claim = claim,
                      .next_seq = 1,
                      .writes = {{make_row("takes"), {{"k", "one", ""}}},
                                 {make_row("too late"), {{"other", "x"}, {"k", "two", ""}}},
                                 {std::nullopt, {{"k", "three", "wrong"}}},
                                 {make_row("plain")},
                                 {make_row("swaps"), {{"k", "four", "one"}}},
                                 {make_row("expects much"), {{"none", "x", "something"}}}},
                      .release = {{make_row("last"), Status::succeeded}}};
  CHECK(store.commit(commit).skipped_indexes == Indexes{1, 2, 5});
  CHECK(store.read_texts(claim.run) == Strings{"first", "takes", "plain", "swaps", "last"});
  CHECK(Strings{store.read_key("k"), store.read_key("other"), store.read_key("none")} == Strings{"four", "", ""});
}

ON_EACH_STORE("a key is removed when it expires or is emptied") {
  const Claim claim = store.create_run("r");
  store.commit({claim, 1, {{std::nullopt, {{"brief", "b", std::nullopt, ms(10)}, {"gone", "g"}}}}});
  CHECK(store.read_key("brief", 9) == "b");
  CHECK(store.read_key("brief", 10).empty());

  store.commit({claim, 1, {{std::nullopt, {{"brief", "lasting", "b"}, {"gone", ""}}}}});
  CHECK(store.read_key("brief", 99) == "lasting");
  CHECK(store.commit({claim, 1, {{std::nullopt, {{"gone", "again", ""}}}}}).skipped_indexes.empty());
}

ON_EACH_STORE("owners that race for the same keys, in any order, lose no update") {
  constexpr int owners = 4;
  constexpr int rounds = 15;
  const auto increment_keys = [&fixture](int number) {
    BlockingStore owner(fixture.get_location());
    const Claim claim = owner.create_run(std::to_string(number));
    for (int done = 0; done < rounds;) {
      const std::string current = owner.read_key("a");
      std::vector<KeyWrite> keys{{"a", current + "x", current}, {"b", current + "x", current}};
      if (number % 2 == 1) std::ranges::reverse(keys);
      if (owner.commit({claim, 1 + done, {{make_row("counted"), keys}}}).skipped_indexes.empty()) ++done;
    }
  };
  std::vector<std::future<void>> futures(owners);
  for (int i = 0; i < owners; ++i) futures[i] = std::async(std::launch::async, increment_keys, i);
  for (auto& future : futures) future.get();
  CHECK(Strings{store.read_key("a"), store.read_key("b")} == Strings(2, std::string(owners * rounds, 'x')));
}

}  // namespace
}  // namespace stepwell::test
