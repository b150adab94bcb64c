// An in-process engine on a real store, with a scripted model that records its requests. Link to stepwell::engine and
// stepwell::models.
#pragma once

#include <atomic>
#include <map>
#include <mutex>
#include <string>
#include <vector>

#include <stepwell/engine/engine.hpp>
#include <stepwell/engine/reports.hpp>
#include <stepwell/models/providers.hpp>

#include "support/matchers.hpp"
#include "support/temporary_directory.hpp"

template <>
struct Catch::StringMaker<stepwell::Status> {
  static std::string convert(stepwell::Status status) { return stepwell::to_json(status).text(); }
};

namespace stepwell::test {

/// A thread-safe, append-only vector. Reads return copies.
template <class T>
class SynchronizedVector {
 public:
  void add(T item) {
    const std::lock_guard lock(mutex_);
    items_.push_back(std::move(item));
  }
  std::vector<T> all() const {
    const std::lock_guard lock(mutex_);
    return items_;
  }
  std::size_t size() const { return all().size(); }
  T operator[](std::size_t index) const { return all().at(index); }

 private:
  mutable std::mutex mutex_;
  std::vector<T> items_;
};

/// A copy of a request that the model received.
struct RecordedRequest {
  /// The text of every message, one per line.
  std::string text() const {
    std::string joined;
    for (const auto& message : messages) joined += message.text + '\n';
    return joined;
  }
  const std::string& last() const { return messages.back().text; }

  std::string model;
  std::string path;
  std::string instructions;
  std::vector<models::Message> messages;
  std::vector<std::string> tools;
  models::ToolChoice tool_choice;
  std::string named_tool;
  models::Format format;
};

class RecordingModel final : public models::Model {
 public:
  RecordingModel(std::string name, std::shared_ptr<Model> inner, SynchronizedVector<RecordedRequest>& requests)
      : name_(std::move(name)), inner_(std::move(inner)), requests_(requests) {}

  Task<models::AttemptResult> attempt(const models::Request& request, std::stop_token stop) override {
    RecordedRequest recorded{name_,
                             std::string(request.path),
                             std::string(request.instructions),
                             {},
                             {},
                             request.tool_choice,
                             request.named_tool,
                             request.format};
    for (const auto& message : request.messages) recorded.messages.push_back(*message);
    for (const auto& tool : request.declarations->tools) recorded.tools.push_back(tool.name);
    requests_.add(std::move(recorded));
    return inner_->attempt(request, std::move(stop));
  }

 private:
  std::string name_;
  std::shared_ptr<Model> inner_;
  SynchronizedVector<RecordedRequest>& requests_;
};

/// The real clock, with the offset `skew` added to its wall time.
class SkewedClock final : public Clock {
 public:
  SkewedClock(const Executor& executor, const std::atomic<Duration>& skew)
      : real_clock_(make_real_clock(executor)), skew_(skew) {}
  Time now() const override { return real_clock_->now() + skew_.load(); }
  Time get_monotonic_time() const override { return real_clock_->get_monotonic_time(); }

 private:
  void reschedule() override {
    const auto next = get_next_deadline();
    timer_ =
        next ? real_clock_->schedule_timer(*next - get_monotonic_time(), [this] { fire_expired_timers(); }) : nullptr;
  }

  std::shared_ptr<Clock> real_clock_;
  const std::atomic<Duration>& skew_;
  Timer timer_;
};

class EngineFixture {
 public:
  EngineFixture() {
    options.db = directory / "test.db";
    options.clock = [this](const Executor& executor) { return std::make_shared<SkewedClock>(executor, skew_); };
    options.model = [this](const std::string& name) -> std::shared_ptr<models::Model> {
      const auto iterator = scripts_.find(name);
      if (iterator == scripts_.end()) return nullptr;
      return std::make_shared<RecordingModel>(name, iterator->second, requests);
    };
  }

  /// Sets the replies of `model` to the script `yaml`. Call it only between runs.
  void script(const std::string& yaml, const std::string& model = "script:main") {
    scripts_[model] = models::make_scripted_model(workflows::read_data(yaml, "script"), "script");
  }
  /// Writes `yaml` to the file `name` and compiles it. The default model is `script:main`.
  Workflow load(const std::string& yaml, const std::string& name = "flow.yaml") const {
    const bool has_model = yaml.starts_with("model:") || yaml.contains("\nmodel:");
    return Workflow::load(directory.write(name, yaml + (has_model ? "" : "\nmodel: script:main\n")), tools);
  }

  /// Constructs the engine on first use, from the current `tools` and `options`.
  Engine& engine() {
    if (!engine_) engine_ = std::make_unique<Engine>(tools, options);
    return *engine_;
  }
  /// Destroys the engine, to simulate a process restart.
  void restart() { engine_.reset(); }
  /// Steps the wall clock, which moves no timer.
  void advance_clock(Duration duration) { skew_ = skew_.load() + duration; }

  /// The run id is `r` unless `run_options` sets one.
  RunState run(const std::string& yaml, const Json& input = {}, RunOptions run_options = RunOptions()) {
    if (run_options.get_values().id.empty()) run_options.id("r");
    return engine().run(load(yaml), input, run_options);
  }
  RunState resume(const RunOptions& run_options = RunOptions()) { return engine().resume("r", run_options); }
  RunState decide(const std::string& path, const Decision& decision) { return engine().decide("r", path, decision); }

  TemporaryDirectory directory;
  Tools tools;
  EngineOptions options;
  SynchronizedVector<RecordedRequest> requests;

 private:
  std::map<std::string, std::shared_ptr<models::Model>> scripts_;
  std::atomic<Duration> skew_{};
  std::unique_ptr<Engine> engine_;
};

/// The result of a succeeded run; otherwise the whole `state`, so that a failed assertion prints it.
inline Json get_result(const RunState& state) {
  return state.status == Status::succeeded ? state.result : state.to_json();
}

/// The error code of a failed run; otherwise the whole `state`.
inline std::string get_error_code(const RunState& state) {
  return state.error ? state.error->code : state.to_json().dump();
}

/// The waits of a waiting run, such as `approval at pay, timer at nap`; otherwise the whole `state`.
inline std::string format_waits(const RunState& state) {
  if (state.status != Status::waiting) return state.to_json().dump();
  std::string text;
  for (const Wait& wait : state.waiting) {
    text += (text.empty() ? "" : ", ") + to_json(wait.kind).text() + " at " + wait.path;
  }
  return text;
}

/// The code of the `Error` that `action` throws.
template <class Action>
std::string get_thrown_error_code(const Action& action) {
  try {
    action();
  } catch (const Error& error) {
    return error.code();
  }
  return "nothing was thrown";
}

}  // namespace stepwell::test
