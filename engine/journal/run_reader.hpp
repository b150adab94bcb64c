// Reads a stored run without claiming it.
#pragma once

#include <functional>
#include <memory>

#include <stepwell/engine/run_projection.hpp>
#include <stepwell/storage/store.hpp>

#include "common/lru_cache.hpp"
#include "journal/journal_position.hpp"

namespace stepwell::engine {

/// A cache of projections holds at most this many bytes of journals.
inline constexpr std::size_t max_cached_journal_bytes = std::size_t{32} << 20;
/// A shorter journal is cheaper to read again than to cache.
inline constexpr std::int64_t min_cached_event_count = 32;

RunState make_run_state(const storage::RunRow& row, const RunStopped& stopped);

/// Passes the events of `run` after `position` to `on_event`, and advances `position`. Other work runs between pages,
/// and may advance it too.
Task<> for_each_event(storage::Store& store, storage::RunKey run, JournalPosition& position,
                      std::function<void(Event&)> on_event);

/// Applies the run's events after `position` to `projection`, and advances `position`.
Task<> load_events(storage::Store& store, storage::RunKey run, RunProjection& projection, JournalPosition& position);

/// Moves a large `projection` away, to be destroyed off the executor.
void destroy_if_large(RunProjection& projection, const JournalPosition& position);

/// It keeps the projections of long, unfinished runs, so that reading one again costs only its new events.
class RunReader {
 public:
  /// The projection as it will be once the run's owner has read its inbox. It may advance while the caller is
  /// suspended.
  Task<std::shared_ptr<const RunProjection>> read_projection(storage::Store& store, const storage::RunRow& row);
  /// Reads the journal only if the run's last event is not enough. Lists at most `max_wait_count` open waits.
  Task<RunState> read_state(storage::Store& store, const storage::RunRow& row,
                            std::size_t max_wait_count = std::numeric_limits<std::size_t>::max());

 private:
  struct Entry {
    ~Entry() { destroy_if_large(projection, position); }

    RunProjection projection;
    JournalPosition position;
  };

  LruCache<storage::RunKey, std::shared_ptr<Entry>> entries_{max_cached_journal_bytes};
};

}  // namespace stepwell::engine
