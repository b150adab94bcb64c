#pragma once

#include <optional>
#include <string>

#include "types/type.hpp"

namespace stepwell::workflows {

struct Mismatch {
  std::string message;
  std::string hint;
};

/// Why no value of type `actual` is assignable to `expected`, or why it may be null where null is not allowed.
std::optional<Mismatch> find_mismatch(Type actual, Type expected);

/// An integer quotient in `actual`, at any depth, for which the schema of `expected` declares a `number`; else null.
const Expression::Node* find_quotient_given_as_number(Type actual, Type expected);

}  // namespace stepwell::workflows
