#pragma once

#include <stdexcept>
#include <string>
#include <utility>

namespace stepwell {

/// The base of Stepwell's exceptions. `code` is stable and listed in docs/errors.md; `message` is for the user.
class Error : public std::runtime_error {
 public:
  Error(std::string code, const std::string& message) : std::runtime_error(message), code_(std::move(code)) {}

  const std::string& code() const noexcept { return code_; }

 private:
  std::string code_;
};

/// A read or write of the store failed, or its data is corrupt. The code is `store_error`.
class StoreError : public Error {
 public:
  explicit StoreError(const std::string& message) : Error("store_error", message) {}
};

}  // namespace stepwell
