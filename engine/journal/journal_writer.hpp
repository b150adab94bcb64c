#pragma once

#include <memory>
#include <optional>
#include <vector>

#include <stepwell/base/async.hpp>
#include <stepwell/engine/run_projection.hpp>
#include <stepwell/storage/store.hpp>

#include "journal/journal_position.hpp"

namespace stepwell::engine {

/// Appends to the journal of a claimed run. An append is immediate, and `flush` is the durability barrier. A failed
/// write is reported to the listener, which halts the run: after a flush, check for cancellation before acting.
class JournalWriter {
 public:
  class Listener {
   public:
    virtual const storage::RunIdentity& get_identity() const = 0;
    virtual void handle_committed_event(const Event& event) = 0;
    virtual void handle_inbox_message(const storage::InboxMessage& message) = 0;
    virtual void handle_woken_waiter(const storage::Waiter& waiter) = 0;
    virtual void abort_with_error(std::exception_ptr error) = 0;
    /// Keeps the writer alive during a flush that nothing awaits.
    virtual std::shared_ptr<void> share_ownership() = 0;

   protected:
    ~Listener() = default;
  };

  /// `projection` reflects all the stored events, as `position` says. Every reference must outlive the writer.
  JournalWriter(const Executor& executor, storage::Store& store, const Clock& clock, RunProjection& projection,
                Listener& listener, storage::Claim claim, JournalPosition position)
      : executor_(executor),
        store_(store),
        clock_(clock),
        projection_(projection),
        listener_(listener),
        claim_(claim),
        position_(position),
        committed_cost_(projection.get_usage("").cost) {}

  storage::Claim get_claim() const { return claim_; }
  const JournalPosition& get_position() const { return position_; }
  /// What is left of the tenant's `cost_per_day`, as of the latest commit. Nothing if there is no such limit.
  std::optional<double> get_remaining_cost() const { return remaining_cost_; }

  /// Applies `event` to the projection now. It and `keys` are committed atomically.
  void append_event(Event event, std::vector<storage::KeyWrite> keys = {});
  void write_keys(std::vector<storage::KeyWrite> keys);
  /// Writes `key` if it has its expected value, and only then appends `event`. Completes once that is committed.
  /// With `join`, the run must also be first in that key's queue.
  Task<bool> compare_and_set_key(storage::KeyWrite key, std::optional<Event> event,
                                 std::optional<storage::QueueJoin> join = std::nullopt);

  /// Takes a position in a key's queue, unless the run has it already.
  void join_queue(storage::QueueJoin join) { enqueue_write({.write = {.join = std::move(join)}}); }
  /// The same, and returns whether it is the first. The waiter is woken by the next change that concerns it.
  Task<bool> join_queue_and_check(storage::QueueJoin join) {
    return write_conditionally({.write = {.join = std::move(join)}});
  }
  /// Gives up the positions of the calls within `path`.
  void leave_queues(std::string path) { enqueue_write({.write = {.leave_path = std::move(path)}}); }

  /// Completes once everything appended so far is committed.
  Task<> flush() { return flush_through(appended_count_); }
  /// Starts a flush once the caller has suspended, and does not await it.
  void schedule_flush();

  /// Marks everything appended so far as something that nothing may act on before it is committed.
  void set_flush_barrier() { barrier_count_ = appended_count_; }
  bool has_pending_barrier() const { return committed_count_ < barrier_count_; }
  bool has_uncommitted_reply() const { return committed_count_ < count_at_last_reply_; }
  bool has_uncommitted_keys() const { return committed_count_ < count_at_last_keys_; }

  /// Flushes, which reads the inbox, even if there is nothing to write.
  Task<> poll_inbox();
  void schedule_inbox_poll();
  std::size_t get_inbox_offset() const { return position_.inbox_offset; }
  void apply_inbox_messages(const std::vector<storage::InboxMessage>& messages);

  /// Flushes, and releases the claim with `stopped` as the row of `release`. Returns false if inbox messages came
  /// first, or the write failed.
  Task<bool> release_claim(Event stopped, storage::Release release);

 private:
  struct PendingWrite {
    std::optional<Event> event;
    storage::AtomicWrite write;   // without its row
    bool* was_written = nullptr;  // set for a conditional write
  };

  void enqueue_write(PendingWrite write);
  Task<bool> write_conditionally(PendingWrite write);
  std::optional<storage::Spending> take_spending();
  Task<> flush_through(std::int64_t write_count);
  Task<bool> commit_pending(std::optional<storage::Release> release, Event* stopped = nullptr);
  void publish_event(Event& event, const storage::EventRow& row);

  const Executor& executor_;
  storage::Store& store_;
  const Clock& clock_;
  RunProjection& projection_;
  Listener& listener_;
  storage::Claim claim_;
  JournalPosition position_;
  double committed_cost_;
  std::optional<double> remaining_cost_;
  std::vector<PendingWrite> pending_writes_;
  // These count writes.
  std::int64_t appended_count_ = 0;
  std::int64_t committed_count_ = 0;
  std::int64_t barrier_count_ = 0;
  std::int64_t count_at_last_reply_ = 0;
  std::int64_t count_at_last_keys_ = 0;
  bool is_committing_ = false;
  bool is_flush_scheduled_ = false;
  bool is_closed_ = false;  // by a release or an error
  AsyncConditionVariable commit_ended_;
};

}  // namespace stepwell::engine
