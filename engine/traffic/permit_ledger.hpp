#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include <stepwell/workflows/plan.hpp>

namespace stepwell::engine {

/// How the `concurrency` and the `rate` of one tool or provider are divided among the processes on a store. It is the
/// value of one key, which each process reads, changes with `allocate_permits`, and writes by compare-and-set.
struct PermitLedger {
  struct Holder {
    std::int64_t owner_id = 0;
    std::int64_t leased_count = 0;
    std::int64_t demand = 0;
  };
  /// The attempts that started within a short interval. All count as having started at its `end`.
  struct StartBucket {
    Time start, end;
    std::int64_t count = 0;
  };

  struct Request {
    std::int64_t owner_id = 0;
    std::int64_t retained_count = 0;  ///< the permits that the process may be using until it gets the grant
    std::int64_t demand = 0;          ///< its calls in flight or waiting
    std::int64_t start_count = 0;     ///< the attempts that are ready to start
    bool yields_turn = false;         ///< to a process that has no permit
  };
  struct Grant {
    std::int64_t allowance = 0;     ///< the attempts that the process may have in flight
    std::int64_t leased_count = 0;  ///< more than `allowance` while it has permits to return
    std::int64_t start_count = 0;
    std::int64_t free_start_count = 0;         ///< that `rate` still allows
    std::int64_t start_share = 0;              ///< of `rate`, for one process
    std::optional<Duration> next_start_delay;  ///< until `rate` allows more
  };

  /// An empty `text` is an empty ledger. Throws `StoreError`.
  static PermitLedger parse(const std::string& text);
  std::string serialize() const;

  /// The leases never add up to more than `concurrency`, and converge on equal shares of the demand.
  Grant allocate_permits(const workflows::CallPolicy& policy, const Request& request, Time now);

  std::vector<Holder> holders;      ///< the earlier ones get what does not divide equally
  std::vector<StartBucket> starts;  ///< oldest first

 private:
  std::int64_t compute_share(std::int64_t concurrency, std::size_t holder_index) const;
  void allocate_starts(const workflows::Rate& rate, std::int64_t start_count, Time now, Grant& grant);
};

}  // namespace stepwell::engine
