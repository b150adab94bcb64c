#include "agent/tenant_budget.hpp"

#include <format>

#include "runtime/durable_wait.hpp"

namespace stepwell::engine {

Task<Outcome> await_tenant_budget(RunContext& run, const std::string& path) {
  const Time next_day = std::chrono::floor<std::chrono::days>(run.now()) + std::chrono::days(1);
  // The latest commit may be from an earlier day, or from before the limit was raised.
  if (is_tenant_budget_spent(run)) co_await run.get_journal().poll_inbox();
  if (!is_tenant_budget_spent(run)) {
    const auto open = run.get_projection().open_wait_names.find(path);
    if (open != run.get_projection().open_wait_names.end() && open->second.contains("#budget"))
      close_wait(run, path, std::string(open->second));
    co_return Outcome();
  }
  open_wait(run, std::format("{}#budget{:%F}", path, next_day),
            {Wait::Kind::timer, path, Json().with("reason", "the tenant has spent its `cost_per_day`"), next_day});
  run.get_wakeups().schedule_wakeup(path, next_day, false);
  run.get_wakeups().wake_at_next_claim(path);
  co_return Outcome::suspended();
}

}  // namespace stepwell::engine
