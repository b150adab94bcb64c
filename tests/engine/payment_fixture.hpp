// An engine fixture with fake payment tools, which record their effects outside the store.
#pragma once

#include <algorithm>
#include <format>
#include <future>
#include <set>

#include "support/engine_fixture.hpp"
#include "support/text_files.hpp"
#include "support/wait_until.hpp"

namespace stepwell::test {

struct Payment {
  std::string to;
  std::optional<std::int64_t> cents;
};
BOOST_DESCRIBE_STRUCT(Payment, (), (to, cents))

/// Provides five tools. `look` has no effect. `pay` and `refund` have an effect on every call, and `put` once for each
/// idempotency key. `find` returns the receipt for its idempotency key, if there is one. The payee `nobody` is always
/// refused.
class FakePaymentService {
 public:
  struct CallRecord {
    std::string tool;
    std::string run;
    std::string path;
    std::string key;
    std::string to;
  };

  /// The effects in order, such as `pay ann, refund ann`.
  std::string format_ledger() const {
    std::string text;
    for (const CallRecord& record : effects.all()) text += (text.empty() ? "" : ", ") + record.tool + ' ' + record.to;
    return text;
  }
  std::optional<std::string> find_receipt(const std::string& key) const {
    for (const CallRecord& record : effects.all()) {
      if (record.key == key) return "paid " + record.to;
    }
    return std::nullopt;
  }

  /// Hooks that run on the tool's thread, and may throw.
  std::function<void(const Payment&, Call&)> before_effect;
  std::function<void(const Payment&, Call&)> after_effect;
  SynchronizedVector<CallRecord> attempts;
  SynchronizedVector<CallRecord> effects;

 protected:
  void register_tools(Tools& tools) {
    for (const ToolSpec& spec : {ToolSpec{"look", "", Effect::none}, ToolSpec{"pay"}, ToolSpec{"refund"},
                                 ToolSpec{"put", "", Effect::idempotent}}) {
      tools.add(spec, [this, spec](const Payment& payment, Call& call) { return execute_tool(spec, payment, call); });
    }
    tools.add({"find", "", Effect::none}, [this](Call& call) { return find_receipt(call.idempotency_key()); });
  }

 private:
  std::string execute_tool(const ToolSpec& spec, const Payment& payment, Call& call) {
    const CallRecord record{spec.name, call.run_id(), call.path(), call.idempotency_key(), payment.to};
    attempts.add(record);
    if (before_effect) before_effect(payment, call);
    if (payment.to == "nobody") throw Refusal("there is no such account");
    if (spec.effect == Effect::once || (spec.effect == Effect::idempotent && !find_receipt(record.key))) {
      effects.add(record);
    }
    if (after_effect) after_effect(payment, call);
    return (spec.effect == Effect::none ? "saw " : "paid ") + payment.to;
  }
};

struct PaymentFixture : FakePaymentService, EngineFixture {
  PaymentFixture() {
    register_tools(tools);
    options.linger = Duration(0);
  }

  /// Runs the workflow `yaml` on another thread.
  std::future<RunState> run_in_background(const std::string& yaml, const std::string& id = "r") {
    return std::async(std::launch::async, [this, workflow = load(yaml), &engine = engine(), id] {
      return engine.run(workflow, Json(), RunOptions().id(id));
    });
  }
  Json get_history(const std::string& path = "", const std::string& id = "r") {
    return history_of(engine().events(id), path);
  }
};

/// Returns a `FakePaymentService` hook that throws `Exception(message)` on its first `failure_count` calls.
template <class Exception = std::runtime_error>
auto make_failing_hook(int failure_count, const std::string& message = "connection reset") {
  return [remaining = std::make_shared<std::atomic<int>>(failure_count), message](const Payment&, Call&) {
    if ((*remaining)-- > 0) throw Exception(message);
  };
}

/// Blocks the tool calls that run its hook until `release` is called.
class ToolLatch {
 public:
  auto make_hook() {
    return [this](const Payment&, Call&) {
      ++arrival_count_;
      wait_until([this] { return is_released_.load(); });
    };
  }
  /// Waits until `count` calls have reached the latch. Returns false on timeout.
  bool wait_for_arrivals(int count) const {
    return wait_until([&] { return arrival_count_ >= count; });
  }
  void release() { is_released_ = true; }

 private:
  std::atomic<int> arrival_count_ = 0;
  std::atomic<bool> is_released_ = false;
};

inline void block_until_stopped(const Payment& /*payment*/, Call& call) {
  wait_until([&call] { return call.stop_token().stop_requested(); });
  throw std::runtime_error("stopped");
}

/// A workflow whose only step, `a`, calls `tool` with `args` under `policy`.
inline std::string make_single_call_workflow(const std::string& tool, const std::string& policy = "",
                                             const std::string& args = "to: ann") {
  return std::format("tools: {{{0}: {{{1}}}}}\nsteps:\n  a: {{tool: {0}, with: {{{2}}}}}\nresult: ${{{{ steps.a }}}}",
                     tool, policy, args);
}

/// A tool policy that uses the payee as the business key.
inline const std::string payee_key_policy = "key: '${{ args.to }}'";

/// One turn of a model script, which calls `tool` for `payee`.
inline std::string make_call_turn(const std::string& tool, const std::string& payee) {
  return std::format("- calls: [{{tool: {}, args: {{to: {}}}}}]\n", tool, payee);
}

/// A model script of `turn_count` turns, each of which calls `look` for a different payee.
inline std::string make_read_turns(int turn_count) {
  std::string script;
  for (int i = 0; i < turn_count; ++i) script += make_call_turn("look", "p" + std::to_string(i));
  return script;
}

}  // namespace stepwell::test
