// What can be read of a run.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include <stepwell/base/reflect.hpp>
#include <stepwell/base/status.hpp>
#include <stepwell/base/time.hpp>

namespace stepwell {

struct Usage {
  std::int64_t turns = 0;
  std::int64_t tool_calls = 0;
  std::int64_t input_tokens = 0;   ///< with `cached_tokens`
  std::int64_t output_tokens = 0;  ///< with `reasoning_tokens`
  std::int64_t cached_tokens = 0;
  std::int64_t reasoning_tokens = 0;
  double cost = 0;  ///< of the models that have a price

  Usage& operator+=(const Usage& more);
  Json to_json() const;
  static Usage from_json(const Json& json);
};

/// Why a step or a run failed.
struct Failure {
  std::string code;
  std::string message;
  std::string path;
  Json details;  ///< null, or an object whose members depend on the code

  Json to_json() const;
  static Failure from_json(const Json& json);
};

/// Something that a run needs before it can continue.
struct Wait {
  /// A run waits for a `permit`, a `rate_limit` or an `outage` only while it is running.
  enum class Kind : std::uint8_t { approval, answer, timer, key, in_doubt, permit, rate_limit, outage };

  Kind kind = Kind::timer;
  std::string path;
  /// `tool` and `args` for a call; `question` and `schema` for an answer; `reason`, `key`, `holder`, `tool` and `model`
  /// where they apply.
  Json details;
  std::optional<Time> until;  ///< when a timer ends, a decision is too late, or `reconcile` is asked again
  Time since;
  /// Identifies this opening of the wait, for `Decision::attempt`: the call's attempt that is in doubt, or how many
  /// times the approval or question has been asked. 0 for a wait that takes no decision.
  std::int64_t attempt = 0;

  bool takes_decision() const { return kind == Kind::approval || kind == Kind::answer || kind == Kind::in_doubt; }
  Json to_json() const;
};
BOOST_DESCRIBE_ENUM(Wait::Kind, approval, answer, timer, key, in_doubt, permit, rate_limit, outage)

struct RunState {
  std::string id;
  std::string workflow;
  std::string tenant;
  Status status = Status::running;
  Json result;
  std::optional<Failure> error;
  std::vector<Wait> waiting;
  std::size_t omitted_wait_count = 0;   ///< of the waits past the first 20, which the result of a decision leaves out
  std::vector<std::string> not_undone;  ///< the paths of the effects that a rollback has left in place
  Usage usage;
  Time created;
  Time updated;
  std::int64_t number = 0;  ///< later runs have larger ones; see `RunFilter::before`

  /// The result as a C++ type. Throws the run's error, or `not_finished`, unless it has succeeded.
  template <class T>
  T result_as() const {
    expect_success();
    return from_json<T>(result);
  }
  void expect_success() const;

  Json to_json() const;
};

struct RunFilter {
  std::optional<Status> status;
  std::optional<std::string> tenant;
  std::optional<std::string> workflow;
  std::string id_prefix;
  std::optional<std::int64_t> before;  ///< a run's `number`, for the next page
  std::size_t limit = 100;
};

}  // namespace stepwell
