#include "journal/run_reader.hpp"

#include <algorithm>
#include <ranges>

#include <stepwell/base/offload.hpp>

#include "journal/event_codec.hpp"
#include "journal/inbox_messages.hpp"

namespace stepwell::engine {

RunState make_run_state(const storage::RunRow& row, const RunStopped& stopped) {
  return {.id = row.identity.id,
          .workflow = row.identity.workflow,
          .tenant = row.identity.tenant,
          .status = stopped.status,
          .result = stopped.result.value_or(Json()),
          .error = stopped.error,
          .waiting = stopped.waits,
          .not_undone = stopped.not_undone_paths.value_or(std::vector<std::string>()),
          .usage = stopped.usage,
          .created = row.created,
          .updated = row.updated,
          .number = row.key};
}

Task<> for_each_event(storage::Store& store, storage::RunKey run, JournalPosition& position,
                      std::function<void(Event&)> on_event) {
  constexpr std::size_t page_row_count = 2048;
  while (true) {
    const std::int64_t first_seq = position.event_count;
    std::vector<storage::EventRow> rows = co_await store.read_events(run, first_seq, page_row_count);
    const std::vector sizes(std::from_range, rows | std::views::transform(JournalPosition::estimate_bytes));
    std::vector<Event> events;
    events.reserve(rows.size());
    co_await offload_call_if(std::ranges::fold_left(sizes, 0UZ, std::plus()) > max_inline_bytes, [&] {
      for (storage::EventRow& row : rows)
        events.push_back(decode_event(std::move(row), first_seq + std::ssize(events)));
    });
    for (auto index = static_cast<std::size_t>(position.event_count - first_seq); index < events.size(); ++index) {
      on_event(events[index]);
      position.advance(sizes[index]);
    }
    if (rows.size() < page_row_count) co_return;
  }
}

Task<> load_events(storage::Store& store, storage::RunKey run, RunProjection& projection, JournalPosition& position) {
  co_await for_each_event(store, run, position, [&projection](const Event& event) { projection.apply_event(event); });
  if (projection.creation.uid.empty()) throw StoreError("the run's journal is missing");
}

void destroy_if_large(RunProjection& projection, const JournalPosition& position) {
  if (position.byte_count > 16 * max_inline_bytes)
    offload_destruction(std::make_shared<RunProjection>(std::move(projection)));
}

Task<std::shared_ptr<const RunProjection>> RunReader::read_projection(storage::Store& store,
                                                                      const storage::RunRow& row) {
  const std::shared_ptr<Entry>* cached = entries_.find(row.key);
  const std::shared_ptr<Entry> entry = cached != nullptr ? *cached : std::make_shared<Entry>();
  auto& [projection, position] = *entry;
  co_await load_events(store, row.key, projection, position);
  const std::size_t offset = position.inbox_offset;
  const std::vector<storage::InboxMessage> messages = co_await store.read_inbox(row.key, offset);
  for (const storage::InboxMessage& message : messages) {
    if (const auto event = make_inbox_event(message, projection)) projection.apply_event(*event);
  }
  position.inbox_offset = std::max(position.inbox_offset, offset + messages.size());

  // A decision may be applied before the events that precede it in the journal. A stop request may not.
  if (position.event_count >= min_cached_event_count && !is_finished(row.status) && !projection.stop_request) {
    entries_.insert(row.key, entry, position.byte_count);
  } else {
    entries_.extract(row.key);
  }
  co_return std::shared_ptr<const RunProjection>(entry, &projection);
}

Task<RunState> RunReader::read_state(storage::Store& store, const storage::RunRow& row, std::size_t max_wait_count) {
  if (row.status != Status::running && row.last_event && row.last_event->kind == enum_to_string(RunStopped::kind)) {
    RunStopped stopped;
    co_await offload_call_if(row.last_event->data.size() > max_inline_bytes,
                             [&] { stopped = decode_payload<RunStopped>(decode_event(*row.last_event, 0).data); });
    // Format 1 did not store `attempt` here, so the journal has to supply it.
    const auto lacks_attempt = [](const Wait& wait) { return wait.takes_decision() && wait.attempt == 0; };
    if (stopped.status == row.status && stopped.inbox_offset == row.inbox_size && !stopped.omits_waits &&
        stopped.waits.size() <= max_wait_count && std::ranges::none_of(stopped.waits, lacks_attempt)) {
      co_return make_run_state(row, stopped);
    }
  }
  const auto projection = co_await read_projection(store, row);
  RunStopped stopped =
      projection->has_stopped_as(row.status) ? *projection->last_stop : RunStopped{.status = row.status};
  stopped.usage = projection->get_usage("");
  stopped.waits = projection->list_waits(row.status, max_wait_count);
  RunState state = make_run_state(row, stopped);
  if (const std::size_t open_count = projection->open_wait_names.size();
      open_count > max_wait_count && !is_finished(row.status))
    state.omitted_wait_count = open_count - max_wait_count;
  co_return state;
}

}  // namespace stepwell::engine
