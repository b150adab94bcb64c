#include "runtime/durable_wait.hpp"

#include "journal/inbox_messages.hpp"

namespace stepwell::engine {

bool is_wait_open(const RunProjection& projection, const std::string& path, const std::string& name) {
  const auto open = projection.open_wait_names.find(path);
  return open != projection.open_wait_names.end() && open->second == name;
}

void open_wait(RunContext& run, const std::string& name, Wait wait) {
  if (is_wait_open(run.get_projection(), wait.path, name)) return;
  wait.since = run.now();
  run.append_event(wait.path, WaitOpened{name, wait});
  run.get_journal().schedule_flush();
}

void close_wait(RunContext& run, const std::string& path, const std::string& name) {
  run.append_event(path, WaitClosed{name});
}

Task<Outcome> await_decision_or_timer(const ExecutionContext& context, const std::string& name,
                                      const std::function<Wait()>& make_wait) {
  RunContext& run = *context.run;
  const RunProjection& projection = run.get_projection();
  if (projection.find_closed_wait(name) != nullptr) co_return Outcome();
  if (context.is_stopping()) co_return Outcome::stopped();
  if (projection.find_opened_wait(name) == nullptr) open_wait(run, name, make_wait());

  const Wait wait = *projection.find_opened_wait(name);
  const bool is_timer = wait.kind == Wait::Kind::timer;
  if (!wait.until || (*wait.until > run.now() && !run.get_wakeups().has_elapsed(wait.path, *wait.until))) {
    open_wait(run, name, wait);  // a wait for a session may have replaced it at this path
    if (wait.until) run.get_wakeups().schedule_wakeup(wait.path, *wait.until, is_timer);
    co_return Outcome::suspended();
  }
  if (is_timer) {
    close_wait(run, wait.path, name);
  } else {
    // Through the inbox, so that exactly one of the expiry and a concurrent decision counts.
    co_await run.get_services().get_store().send_message(
        run.get_journal().get_claim().run, make_decision_message(wait.path, {.name = name, .is_expired = true}),
        run.now());
    co_await run.get_journal().poll_inbox();
  }
  co_return projection.find_closed_wait(name) != nullptr ? Outcome() : Outcome::stopped();
}

void open_pause(RunContext& run, const std::string& path, Duration delay, const std::string& reason) {
  std::size_t index = 0;
  while (run.get_projection().find_opened_wait(format_pause_name(path, index)) != nullptr) ++index;
  open_wait(run, format_pause_name(path, index),
            {Wait::Kind::timer, path, Json().with("reason", reason), run.now() + delay});
}

bool has_open_pause(const RunProjection& projection, const std::string& path) {
  const auto open = projection.open_wait_names.find(path);
  return open != projection.open_wait_names.end() && is_pause_name(open->second);
}

Task<Outcome> await_pause(const ExecutionContext& context, const std::string& path) {
  const std::string name = context.run->get_projection().open_wait_names.at(path);
  co_return co_await await_decision_or_timer(context, name, nullptr);
}

Task<Outcome> await_decision(const ExecutionContext& context, const std::string& path, Wait::Kind kind,
                             std::int64_t& attempt, const std::function<Wait()>& make_wait,
                             const WaitClosed*& decision) {
  for (;; ++attempt) {
    const std::string name = format_wait_name(path, kind, attempt);
    const Outcome outcome = co_await await_decision_or_timer(context, name, make_wait);
    decision = context.run->get_projection().find_closed_wait(name);
    if (!outcome.has_value() || !decision->is_timed_out) co_return outcome;
  }
}

Task<> close_timed_out_waits(storage::Store& store, storage::RunKey run, const RunProjection& projection, Time now) {
  for (const auto& [path, name] : projection.open_wait_names) {
    const auto deadline = projection.find_step_deadline(path);
    if (!projection.find_opened_wait(name)->takes_decision() || !deadline || *deadline > now) continue;
    co_await store.send_message(run, make_decision_message(path, {.name = name, .is_timed_out = true}), now);
  }
}

}  // namespace stepwell::engine
