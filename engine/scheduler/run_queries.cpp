#include "scheduler/run_queries.hpp"

#include <format>

#include <stepwell/base/text.hpp>

#include "journal/event_codec.hpp"
#include "journal/run_reader.hpp"

namespace stepwell::engine {

Task<storage::RunRow> RunQueries::get_row(std::string id) {
  auto row = co_await services_.open_store(storage::IfMissing::fail).find_run(id);
  if (!row) throw Error("unknown_run", std::format("there is no run {} in this store", quote(id)));
  if (!row->last_event)
    throw Error("pruned", std::format("run {} has finished and been pruned; its id stays taken", quote(id)));
  co_return std::move(*row);
}

Task<bool> RunQueries::is_id_taken(const std::string& id) {
  // GCC 16 does not short-circuit `&&` before a `co_await` in the operand of `co_return`.
  if (!services_.has_store()) co_return false;
  co_return (co_await services_.get_store().find_run(id)).has_value();
}

Task<RunState> RunQueries::get_state(std::string id, std::size_t max_wait_count) {
  const storage::RunRow row = co_await get_row(std::move(id));
  co_return co_await services_.reader.read_state(services_.get_store(), row, max_wait_count);
}

Task<std::vector<Event>> RunQueries::read_events(std::string id, std::int64_t first_seq) {
  co_return co_await read_events((co_await get_row(std::move(id))).key, first_seq);
}

Task<std::vector<Event>> RunQueries::read_events(storage::RunKey run, std::int64_t first_seq) {
  std::vector<Event> events;
  JournalPosition position{.event_count = first_seq};
  co_await for_each_event(services_.open_store(storage::IfMissing::fail), run, position,
                          [&events](Event& event) { events.push_back(std::move(event)); });
  co_return events;
}

Task<std::shared_ptr<const Definition>> RunQueries::get_definition(std::string id) {
  const storage::RunRow row = co_await get_row(std::move(id));
  co_return (co_await services_.load_definition(row.identity.definition))->definition;
}

Task<std::vector<RunState>> RunQueries::list_runs(RunFilter filter) {
  std::vector<RunState> states;
  if (!services_.has_store()) co_return states;
  storage::Store& store = services_.get_store();
  const storage::RunFilter row_filter{filter.status,    filter.tenant, filter.workflow,
                                      filter.id_prefix, filter.before, filter.limit};
  for (const storage::RunRow& row : co_await store.list_runs(row_filter))
    states.push_back(co_await services_.reader.read_state(store, row));
  co_return states;
}

Task<SchedulerState> RunQueries::get_scheduler_state() {
  SchedulerState state{.circuits = services_.traffic.list_circuits()};
  if (!services_.has_store()) co_return state;
  const Time now = services_.clock->now();
  for (storage::QueueStatistics& queue : co_await services_.get_store().read_queue_statistics(now))
    state.queues.push_back(
        {std::move(queue.tenant), queue.depth, std::max(now - queue.oldest_ready_at, Duration::zero())});
  co_return state;
}

Task<> RunQueries::check_health() { co_await services_.open_store(storage::IfMissing::create).check_writable(); }

}  // namespace stepwell::engine
