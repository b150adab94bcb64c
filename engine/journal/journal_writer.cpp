#include "journal/journal_writer.hpp"

#include <algorithm>

#include <stepwell/base/offload.hpp>

#include "journal/event_codec.hpp"

namespace stepwell::engine {

/// A larger batch is encoded off the executor.
constexpr std::size_t max_inline_write_count = 2048;

void JournalWriter::enqueue_write(PendingWrite write) {
  if (write.event) write.event->at = clock_.now();
  if (write.event && write.was_written == nullptr) projection_.apply_event(*write.event);
  if (is_closed_) return;
  ++appended_count_;
  if (write.event && write.event->kind == Event::Kind::model_replied) count_at_last_reply_ = appended_count_;
  if (!write.write.keys.empty() || write.write.leave_path) count_at_last_keys_ = appended_count_;
  if (pending_writes_.empty()) pending_writes_.reserve(4);
  pending_writes_.push_back(std::move(write));
}

void JournalWriter::append_event(Event event, std::vector<storage::KeyWrite> keys) {
  enqueue_write({std::move(event), {.keys = std::move(keys)}});
}

void JournalWriter::write_keys(std::vector<storage::KeyWrite> keys) {
  enqueue_write({.write = {.keys = std::move(keys)}});
}

Task<bool> JournalWriter::compare_and_set_key(storage::KeyWrite key, std::optional<Event> event,
                                              std::optional<storage::QueueJoin> join) {
  return write_conditionally({std::move(event), {.keys = {std::move(key)}, .join = std::move(join)}});
}

Task<bool> JournalWriter::write_conditionally(PendingWrite write) {
  bool was_written = false;
  write.was_written = &was_written;
  enqueue_write(std::move(write));
  co_await flush();
  co_return was_written;
}

Task<> JournalWriter::flush_through(std::int64_t write_count) {
  while (committed_count_ < write_count && !is_closed_) {
    if (is_committing_) {
      co_await commit_ended_.wait();
    } else {
      co_await commit_pending(std::nullopt);
    }
  }
}

void JournalWriter::schedule_flush() {
  if (pending_writes_.empty() || std::exchange(is_flush_scheduled_, true)) return;
  post(executor_, [this, owner = listener_.share_ownership()] {
    is_flush_scheduled_ = false;
    if (!pending_writes_.empty() && !is_closed_) spawn(executor_, flush(), [owner](const std::exception_ptr&) {});
  });
}

Task<> JournalWriter::poll_inbox() {
  write_keys({});
  return flush();
}

void JournalWriter::schedule_inbox_poll() {
  write_keys({});
  schedule_flush();
}

void JournalWriter::apply_inbox_messages(const std::vector<storage::InboxMessage>& messages) {
  position_.inbox_offset += messages.size();
  for (const storage::InboxMessage& message : messages) listener_.handle_inbox_message(message);
}

Task<bool> JournalWriter::release_claim(Event stopped, storage::Release release) {
  const std::size_t inbox_offset = position_.inbox_offset;
  while (is_committing_) co_await commit_ended_.wait();
  if (is_closed_ || inbox_offset != position_.inbox_offset) co_return false;

  stopped.at = clock_.now();
  co_return co_await commit_pending(std::move(release), &stopped);
}

std::optional<storage::Spending> JournalWriter::take_spending() {
  const std::string& tenant = listener_.get_identity().tenant;
  if (tenant.empty()) return std::nullopt;
  const double cost = projection_.get_usage("").cost;
  const auto day = std::chrono::floor<std::chrono::days>(clock_.now()).time_since_epoch().count();
  return storage::Spending{tenant, day, cost - std::exchange(committed_cost_, cost)};
}

/// `stopped` is the event of `release`. Returns true if the commit succeeded and the inbox had no new message.
Task<bool> JournalWriter::commit_pending(std::optional<storage::Release> release, Event* stopped) {
  std::vector<PendingWrite> batch = std::exchange(pending_writes_, {});
  storage::Commit commit{claim_,         position_.event_count, {}, position_.inbox_offset, std::move(release),
                         take_spending()};
  bool is_inbox_empty = false;
  is_committing_ = true;
  try {
    const auto encode = [&] {
      commit.writes.reserve(batch.size());
      for (PendingWrite& pending : batch) {
        auto& write = commit.writes.emplace_back(std::move(pending.write));
        if (pending.event) write.row = encode_event(*pending.event);
      }
      if (stopped != nullptr) commit.release->row = encode_event(*stopped);
    };
    // Only these events hold a step's or a run's values.
    const auto is_large = [](const PendingWrite& pending) {
      return pending.event && pending.event->kind == Event::Kind::step_ended && is_large_value(pending.event->data);
    };
    if (batch.size() > max_inline_write_count || std::ranges::any_of(batch, is_large) ||
        (stopped != nullptr && is_large_value(stopped->data))) {
      co_await offload_call(encode);
    } else {
      encode();
    }
    const storage::CommitResult result = co_await store_.commit(commit);
    if (result.fenced) throw Error("owned", "another process has taken over run " + listener_.get_identity().id);

    committed_count_ += std::ssize(batch);
    for (std::size_t i = 0; i < batch.size(); ++i) {
      if (std::ranges::binary_search(result.skipped_indexes, i)) continue;
      PendingWrite& pending = batch[i];
      if (pending.was_written != nullptr) *pending.was_written = true;
      if (pending.was_written != nullptr && pending.event) projection_.apply_event(*pending.event);
      if (pending.event) publish_event(*pending.event, *commit.writes[i].row);
    }
    remaining_cost_ = result.remaining_cost;
    if (stopped != nullptr && result.messages.empty()) {
      is_closed_ = true;
      projection_.apply_event(*stopped);
      publish_event(*stopped, commit.release->row);
    }
    for (const storage::Waiter& waiter : result.woken_waiters) listener_.handle_woken_waiter(waiter);
    apply_inbox_messages(result.messages);
    is_inbox_empty = result.messages.empty();
  } catch (...) {
    is_closed_ = true;
    listener_.abort_with_error(std::current_exception());
  }
  is_committing_ = false;
  commit_ended_.notify_all();
  co_return is_inbox_empty;
}

void JournalWriter::publish_event(Event& event, const storage::EventRow& row) {
  event.seq = position_.event_count;
  position_.advance(JournalPosition::estimate_bytes(row));
  listener_.handle_committed_event(event);
}

}  // namespace stepwell::engine
