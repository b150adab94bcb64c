#pragma once

#include <algorithm>
#include <map>
#include <string>

#include <stepwell/base/time.hpp>

namespace stepwell::engine {

/// Detects the outage of one tool or model. Each tenant has its own circuit, so failures that one tenant's inputs cause
/// delay no other. While a circuit is open, one request at a time probes it, at growing intervals. Times are monotonic.
class CircuitBreaker {
 public:
  static constexpr int failure_threshold = 8;
  static constexpr Duration min_probe_interval{500};
  static constexpr Duration max_probe_interval = std::chrono::seconds(5);
  /// A circuit that has had no request for this long is forgotten.
  static constexpr Duration idle_timeout = std::chrono::minutes(15);

  /// How long `tenant` must wait before it may send a request.
  Duration get_delay(const std::string& tenant, Time now) const {
    const auto found = circuits_.find(tenant);
    if (found == circuits_.end() || !found->second.is_open()) return Duration::zero();
    return std::max(found->second.next_probe_at - now, Duration::zero());
  }
  bool has_open_circuit(Time now) const {
    return std::ranges::any_of(circuits_,
                               [now](const auto& each) { return each.second.is_open() && !each.second.is_idle(now); });
  }

  /// If the circuit is open, this request is its probe.
  void record_request(const std::string& tenant, Time now) {
    if (const auto found = circuits_.find(tenant); found != circuits_.end()) found->second.schedule_probe(now);
  }
  /// Returns whether it has closed an open circuit.
  bool record_success(const std::string& tenant) {
    const auto node = circuits_.extract(tenant);
    return node && node.mapped().is_open();
  }
  void record_failure(const std::string& tenant, Time now) {
    if (now >= next_eviction_at_) {
      std::erase_if(circuits_, [now](const auto& each) { return each.second.is_idle(now); });
      next_eviction_at_ = now + idle_timeout;
    }
    Circuit& circuit = circuits_[tenant];
    if (circuit.is_open()) return;
    ++circuit.failure_count;
    circuit.opened_at = now;
    circuit.schedule_probe(now);
  }

 private:
  struct Circuit {
    bool is_open() const { return failure_count >= failure_threshold; }
    bool is_idle(Time now) const { return now > next_probe_at + idle_timeout; }
    void schedule_probe(Time now) {
      next_probe_at = now + std::clamp((now - opened_at) / 4, min_probe_interval, max_probe_interval);
    }

    int failure_count = 0;  // of attempts in a row
    Time opened_at;
    Time next_probe_at;
  };

  std::map<std::string, Circuit> circuits_;  // of the tenants whose latest attempt failed
  Time next_eviction_at_;
};

}  // namespace stepwell::engine
