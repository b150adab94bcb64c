// A payment fixture whose engine runs a worker.
#pragma once

#include "payment_fixture.hpp"

namespace stepwell::test {

struct WorkerFixture : PaymentFixture {
  WorkerFixture() = default;
  WorkerFixture(const WorkerFixture&) = delete;
  WorkerFixture& operator=(const WorkerFixture&) = delete;
  ~WorkerFixture() { stop_worker(); }

  void start_worker(std::size_t concurrency) {
    worker_ = std::async(std::launch::async, [&engine = engine(), concurrency] { engine.work(concurrency); });
  }
  /// Also restarts the engine.
  void stop_worker() {
    if (!worker_.valid()) return;
    engine().interrupt();
    worker_.wait();
    worker_ = {};
    restart();
  }

  /// Queues the run `id` of `tenant`. Its input, if the workflow takes one, is `{to: id}`.
  void queue_run(const Workflow& workflow, const std::string& id, const std::string& tenant = "acme",
                 RunOptions run_options = RunOptions()) {
    const Json input = Json().with("to", id);
    engine().run(workflow, workflow.input().accepts(input) ? input : Json(),
                 run_options.id(id).context(Json().with("tenant", tenant)).detach());
  }
  /// Each returns the latest state, even if it times out.
  RunState wait_until_finished(const std::string& id) {
    wait_until([&] { return is_finished(engine().show(id).status); });
    return engine().show(id);
  }
  RunState wait_until_waiting(const std::string& id, Wait::Kind kind, Status status = Status::waiting) {
    RunState state;
    wait_until([&] {
      state = engine().show(id);
      return state.status == status && std::ranges::contains(state.waiting, kind, &Wait::kind);
    });
    return state;
  }

 private:
  std::future<void> worker_;
};

/// A workflow whose only step, `a`, calls `tool` under `policy` for the payee `input.to`.
inline std::string make_payee_workflow(const std::string& tool, const std::string& policy = "") {
  return "input: {to: string}\n" + make_single_call_workflow(tool, policy, "to: '${{ input.to }}'");
}

}  // namespace stepwell::test
