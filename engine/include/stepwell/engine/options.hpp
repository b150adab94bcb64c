// What a run is started with, and what a wait is answered with.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include <stepwell/engine/run_state.hpp>
#include <stepwell/workflows/plan.hpp>

namespace stepwell {

using workflows::Limits;

/// Limits that several runs of one engine share.
struct Budget {
  Limits limits;
  Usage used;
  Usage reserved;  ///< by requests and calls in flight
};

class RunOptions {
 public:
  struct Values {
    std::string id;
    Json context;
    std::string model;
    std::string session;
    Limits limits;
    std::shared_ptr<Budget> budget;
    bool detach = false;
    std::string traceparent;
    std::optional<Duration> priority;
    bool wait_out_outages = false;
    void (*convert_answer)(const Json&) = nullptr;
  };

  RunOptions() : values_() {}

  /// By default a random one. Running an id again resumes that run, or returns its stored result.
  RunOptions& id(std::string id) { return set(values_.id, std::move(id)); }
  /// JSON or a described struct: `tenant`, `user`, `roles` and whatever the tools need.
  template <class T>
  RunOptions& context(const T& context) {
    return set(values_.context, to_json(context));
  }
  /// For every agent. On a resume, from then on.
  RunOptions& model(std::string model) { return set(values_.model, std::move(model)); }
  RunOptions& session(std::string session) { return set(values_.session, std::move(session)); }
  /// For the whole run. On resuming a run that a limit stopped, it raises that limit instead.
  RunOptions& limits(const Limits& limits) { return set(values_.limits, limits); }
  RunOptions& budget(std::shared_ptr<Budget> budget) { return set(values_.budget, std::move(budget)); }
  /// Returns once the run is on disk. A worker executes it: this engine at once, if its worker has a free slot. On
  /// a resume, it queues the run.
  RunOptions& detach(bool detach = true) { return set(values_.detach, detach); }
  /// Makes a new run part of the caller's W3C trace.
  RunOptions& traceparent(std::string header) { return set(values_.traceparent, std::move(header)); }
  /// A new run's head start in the queue, in place of the workflow's `priority`.
  RunOptions& priority(Duration head_start) { return set(values_.priority, std::optional(head_start)); }
  /// Retries a tool or a model that is unavailable for its `retry_for`, as a worker does, and not just three times.
  RunOptions& wait_out_outages(bool enabled = true) { return set(values_.wait_out_outages, enabled); }
  /// An agent's answer that `T` cannot hold goes back to the model, as one that breaks its schema does. For a workflow
  /// from `Engine::load_agent<T>`. It is not stored, so it applies only while this call executes the run.
  template <class T>
  RunOptions& answer_type() {
    return set(values_.convert_answer, +[](const Json& answer) { from_json<T>(answer); });
  }

  const Values& get_values() const { return values_; }

 private:
  template <class T>
  RunOptions& set(T& field, T value) {
    field = std::move(value);
    return *this;
  }

  Values values_;
};

/// The roles of whoever makes a request. No value stands for an operator, who may do anything.
using CallerRoles = std::optional<std::vector<std::string>>;

/// An answer to one opening of one wait.
class Decision {
 public:
  static Decision approve() { return {Wait::Kind::approval, true, std::nullopt}; }
  /// With other arguments, which are checked again.
  static Decision approve(Json args) { return {Wait::Kind::approval, true, std::move(args)}; }
  static Decision deny(const std::string& reason = {}) { return {Wait::Kind::approval, false, reason}; }
  static Decision answer(Json value) { return {Wait::Kind::answer, true, std::move(value)}; }
  static Decision happened(std::optional<Json> result = std::nullopt) {
    return {Wait::Kind::in_doubt, true, std::move(result)};
  }
  static Decision did_not_happen() { return {Wait::Kind::in_doubt, false, std::nullopt}; }

  /// Who made it, for the journal.
  Decision& by(std::string name) {
    author_ = std::move(name);
    return *this;
  }
  /// The `Wait::attempt` that it answers. Once a wait has been opened a second time, a decision without the current
  /// attempt is refused as `stale_decision`.
  Decision& attempt(std::int64_t number) {
    attempt_ = number;
    return *this;
  }
  /// Unless they include one of a tool's `roles`, approving, editing or resolving its call is refused as `forbidden`.
  Decision& roles(CallerRoles caller_roles) {
    roles_ = std::move(caller_roles);
    return *this;
  }

  std::optional<std::int64_t> get_attempt() const { return attempt_; }
  const CallerRoles& get_roles() const { return roles_; }
  Wait::Kind get_wait_kind() const { return wait_kind_; }
  bool is_affirmative() const { return is_affirmative_; }
  const std::optional<Json>& get_value() const { return value_; }
  const std::string& get_author() const { return author_; }

 private:
  Decision(Wait::Kind wait_kind, bool is_affirmative, std::optional<Json> value)
      : wait_kind_(wait_kind), is_affirmative_(is_affirmative), value_(std::move(value)) {}

  Wait::Kind wait_kind_;
  bool is_affirmative_;
  std::optional<Json> value_;
  std::string author_;
  std::optional<std::int64_t> attempt_;
  CallerRoles roles_;
};

}  // namespace stepwell
