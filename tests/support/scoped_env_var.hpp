#pragma once

#include <cstdlib>
#include <optional>
#include <string>
#include <utility>

namespace stepwell::test {

/// Sets the environment variable `name` to `value`, or unsets it for `nullopt`. The destructor restores it.
class ScopedEnvVar {
 public:
  ScopedEnvVar(std::string name, const std::optional<std::string>& value) : name_(std::move(name)) {
    if (const char* previous = std::getenv(name_.c_str())) previous_value_ = previous;
    set(value);
  }
  ScopedEnvVar(const ScopedEnvVar&) = delete;
  ScopedEnvVar& operator=(const ScopedEnvVar&) = delete;
  ~ScopedEnvVar() { set(previous_value_); }

  void set(const std::optional<std::string>& value) const {
    value ? setenv(name_.c_str(), value->c_str(), 1) : unsetenv(name_.c_str());
  }

 private:
  std::string name_;
  std::optional<std::string> previous_value_;
};

}  // namespace stepwell::test
