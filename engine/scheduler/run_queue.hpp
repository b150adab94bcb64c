#pragma once

#include <functional>
#include <optional>
#include <string>

#include "runtime/run_context.hpp"

namespace stepwell::engine {

/// The name of the store's queue for the runs of a definition whose agents all use `model`, unless that is empty. All
/// the runs in a queue need the same tools, API keys and secrets.
std::string make_queue_name(const std::string& definition_hash, const std::string& model);
inline std::string make_queue_name(const RunContext& run) {
  return make_queue_name(run.get_identity().definition, run.get_projection().model);
}

/// Knows which queues this process can execute.
class QueueFilter {
 public:
  /// `on_refusal` is told once why a queue is left to other workers.
  QueueFilter(EngineServices& services, std::function<void(const Error&)> on_refusal)
      : services_(services), on_refusal_(std::move(on_refusal)) {}

  Task<bool> can_execute(std::string queue);

 private:
  void require_resources(const Definition& definition, const std::string& model) const;

  static constexpr std::size_t max_verdict_count = 4096;

  EngineServices& services_;
  std::function<void(const Error&)> on_refusal_;
  LruCache<std::string, bool> verdicts_{max_verdict_count};
};

}  // namespace stepwell::engine
