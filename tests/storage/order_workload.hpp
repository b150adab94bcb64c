// A workload of effects on the real engine, and a log outside its store to verify them against.
#pragma once

#include <format>
#include <map>
#include <set>

#include "blocking_store.hpp"

namespace stepwell::test {

/// What was observed outside the store. It survives a simulated crash.
struct EffectLog {
  std::map<std::string, Strings> effects;      ///< the key of each attempt, by run and path
  std::map<std::string, std::int64_t> events;  ///< the number of events reported as durable, by run
  std::set<std::string> approved;              ///< the runs whose approval was acknowledged
};

/// Each order charges a card (`idempotent`), and ships a parcel and sends a receipt (`once`), the last after approval.
class OrderWorkload {
 public:
  explicit OrderWorkload(EffectLog initial_log = {}) : effect_log_(std::move(initial_log)) {
    const auto effect = [this](Call& call) {
      update_log([&](EffectLog& effect_log) {
        effect_log.effects[call.run_id() + " " + call.path()].push_back(call.idempotency_key());
      });
      return true;
    };
    fixture.tools.add({.name = "charge", .description = "Charge", .effect = Effect::idempotent}, effect);
    fixture.tools.add({.name = "ship", .description = "Ship"}, effect);
    fixture.tools.add({.name = "mail", .description = "Mail"}, effect);
    fixture.options.on_event = [this](const RunInfo& run, const Event& event) {
      update_log([&](EffectLog& effect_log) { effect_log.events[run.id] = event.seq + 1; });
    };
    fixture.script("[{calls: [{tool: charge, args: {}}]}, {calls: [{tool: ship, args: {}}]}, Done.]");
    workflow_ = fixture.load(R"(
tools:
  charge: {key: "${{ run.id }}"}
  mail: {approve: true}
steps:
  serve: {prompt: Serve the order., tools: [charge, ship]}
  receipt: {tool: mail, needs: [serve]}
)");
  }
  OrderWorkload(const OrderWorkload&) = delete;
  OrderWorkload& operator=(const OrderWorkload&) = delete;
  ~OrderWorkload() { fixture.restart(); }

  EffectLog get_effect_log() const {
    const std::lock_guard lock(mutex_);
    return effect_log_;
  }

  /// Runs or resumes the order `id` to completion. Resolves a call in doubt from the effect log, as an operator would.
  void finish_order(const std::string& id) {
    Engine& engine = fixture.engine();
    RunState state = engine.run(*workflow_, {}, RunOptions().id(id));
    for (; state.status == Status::waiting; state = engine.resume(id)) {
      const Wait wait = state.waiting.at(0);
      if (wait.kind == Wait::Kind::in_doubt) {
        const bool happened = get_effect_log().effects.contains(id + " " + wait.path);
        Decision decision = happened ? Decision::happened(Json(true)) : Decision::did_not_happen();
        engine.decide(id, wait.path, decision.attempt(wait.attempt));
        continue;
      }
      if (get_effect_log().approved.contains(id)) throw Error("lost", "the approval of " + id);
      engine.decide(id, wait.path, Decision::approve());
      update_log([&](EffectLog& effect_log) { effect_log.approved.insert(id); });
    }
    state.expect_success();
  }

  /// Finishes the orders `ids`. Returns a description of what was lost or repeated, or an empty string.
  std::string verify_orders(const Strings& ids) try {
    for (const auto& [id, count] : get_effect_log().events) {
      if (std::ssize(fixture.engine().events(id)) < count) return "lost: events of " + id;
    }
    for (const std::string& id : ids) {
      finish_order(id);
      auto effects = get_effect_log().effects;
      const Strings& charges = effects[id + " serve/call1"];
      if (std::set(charges.begin(), charges.end()).size() != 1) return "repeated: the charge of " + id;
      for (const char* path : {"serve/call2", "receipt"}) {
        const std::size_t times = effects[id + " " + path].size();
        if (times != 1) return std::format("repeated: {} of {} happened {} times", path, id, times);
      }
    }
    return "";
  } catch (const Error& error) {
    return error.code() + ": " + error.what();
  }

  EngineFixture fixture;

 private:
  void update_log(const std::function<void(EffectLog&)>& change) {
    const std::lock_guard lock(mutex_);
    change(effect_log_);
  }

  mutable std::mutex mutex_;
  EffectLog effect_log_;
  std::optional<Workflow> workflow_;
};

}  // namespace stepwell::test
