#pragma once

#include <cstdint>
#include <string>

#include <boost/describe/enum.hpp>

#include <stepwell/base/json.hpp>
#include <stepwell/base/time.hpp>

namespace stepwell {

namespace engine {
class RunProjection;
}

/// One entry of a run's journal. docs/architecture.md lists the data of each kind.
struct Event {
  enum class Kind : std::uint8_t {
    run_created,
    run_resumed,
    stop_requested,
    run_stopped,
    step_started,
    step_ended,
    message_added,
    model_replied,
    attempt_failed,
    call_started,
    call_ended,
    wait_opened,
    wait_closed,
  };

  Kind kind = Kind::run_created;
  std::string path;
  Json data;
  std::string role;  ///< `system`, `user`, `assistant` or `tool` if it is a message
  std::string text;
  Time at;
  std::int64_t seq = 0;  ///< its index in the journal, from 0

  Json to_json() const;
};
BOOST_DESCRIBE_ENUM(Event::Kind, run_created, run_resumed, stop_requested, run_stopped, step_started, step_ended,
                    message_added, model_replied, attempt_failed, call_started, call_ended, wait_opened, wait_closed)

/// The run that an event belongs to.
struct RunInfo {
  /// The W3C span of whatever is at `path`, or of the run for an empty one. Each resume has spans of its own.
  std::string get_span_id(std::string_view path) const;
  std::string format_traceparent(std::string_view path) const;

  std::string id;
  std::string workflow;
  std::string tenant;
  std::string trace_id;        ///< the same in every process that the run passes through
  std::string parent_span_id;  ///< of the `traceparent` that it was started with, or empty
  bool sampled = true;         ///< as that `traceparent` says, and then as `EngineOptions::sample` does
  std::string span_seed;
  /// For Stepwell's own observers. It is valid only during a callback, and may be ahead of the event.
  const engine::RunProjection* projection = nullptr;
};

}  // namespace stepwell
