#pragma once

#include <cstdint>
#include <memory>
#include <utility>

#include <stepwell/engine/run_state.hpp>

namespace stepwell::engine {

/// The result of a step, a call, a model request or a wait. Only a failure can be handled, so `on_error` never catches
/// a wait, a cancel or a store error.
class Outcome {
 public:
  /// A task group has the greatest kind among its tasks.
  enum class Kind : std::uint8_t { value, suspended, stopped, failed };

  explicit Outcome(Json value = {}) : value_(std::move(value)) {}
  Outcome(Failure failure) : kind_(Kind::failed), failure_(std::make_shared<Failure>(std::move(failure))) {}
  /// It is blocked on a durable wait, and continues when it is executed again.
  static Outcome suspended() { return Outcome(Kind::suspended); }
  /// It was cancelled before it finished.
  static Outcome stopped() { return Outcome(Kind::stopped); }

  Kind get_kind() const { return kind_; }
  bool has_value() const { return kind_ == Kind::value; }
  bool is_suspended() const { return kind_ == Kind::suspended; }
  bool is_stopped() const { return kind_ == Kind::stopped; }
  bool is_failed() const { return kind_ == Kind::failed; }

  const Json& get_value() const { return value_; }
  const Failure& get_failure() const { return *failure_; }

 private:
  explicit Outcome(Kind kind) : kind_(kind) {}

  Kind kind_ = Kind::value;
  Json value_;
  std::shared_ptr<const Failure> failure_;
};

}  // namespace stepwell::engine
