#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include <stepwell/base/async.hpp>
#include <stepwell/engine/event.hpp>
#include <stepwell/engine/providers.hpp>
#include <stepwell/tools/attempt.hpp>
#include <stepwell/workflows/plan.hpp>

namespace stepwell {

namespace storage {
class Store;
}

struct LogOptions {
  std::string level = "off";  ///< `debug`, `info`, `warn`, `error` or `off`
  bool json = false;          ///< a JSON object a line
  bool content = false;       ///< with prompts, arguments and results
  std::string file;           ///< by default, stderr
};

/// What a C++ tool passed to `Call::report_progress`.
struct Progress {
  std::string path;     ///< of the call
  double fraction = 0;  ///< from 0 to 1
  std::string message;  ///< one printable line, with secrets redacted
};

struct EngineOptions {
  std::string db = "stepwell.db";
  LogOptions log;
  std::size_t tool_threads = 64;  ///< for blocking tools and providers
  Providers providers;
  /// A run sleeps through a timer that is due within this time. For a later one it returns as `waiting`.
  Duration linger = std::chrono::seconds(10);
  /// For trying a workflow out: no run shares a business key, a cache entry or a tool's circuit breaker with another,
  /// and a `sleep` ends at once.
  bool evaluation_mode = false;
  /// Decides whether a run's spans are recorded; `Tracing` sets it. Without it, tools and providers are sent only the
  /// `traceparent` that the run was given.
  std::function<bool(const RunInfo& run)> sample;

  /// Gets each event once it is on disk. These callbacks run on the engine's executor, and must not block or throw.
  std::function<void(const RunInfo& run, const Event& event)> on_event;
  /// Gets a model's text as it arrives, before it is checked or stored.
  std::function<void(const RunInfo& run, const std::string& path, std::string_view text)> on_text;
  /// Gets the latest progress of each running call, at most ten times a second, and once more as its attempt ends.
  std::function<void(const RunInfo& run, const Progress& progress)> on_progress;

  /// Gets an error that has no caller, such as a store that fails under `work`. The id may be empty.
  std::function<void(const std::string& run_id, const Error& error)> on_error;

  /// Replacements for the engine's own parts. `model` may return null, for the usual one of that name.
  std::function<std::shared_ptr<models::Model>(const std::string& name)> model;
  /// Returns what is used in place of `model`, whether that is a replacement or the usual one.
  std::function<std::shared_ptr<models::Model>(const std::string& name, std::shared_ptr<models::Model> model)>
      wrap_model;
  std::function<std::unique_ptr<storage::Store>(const Executor&)> store;
  std::function<std::shared_ptr<Clock>(const Executor&)> clock;
  std::function<std::string()> random;  ///< 32 hex digits, never the same twice
  /// Asked before each attempt at any tool but a sub-agent. If it returns a result, the tool is not called.
  std::function<std::optional<tools::AttemptResult>(const RunInfo& run, const std::string& path,
                                                    const workflows::Tool& tool, const Json& args)>
      intercept;
};

}  // namespace stepwell
