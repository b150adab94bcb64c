#pragma once

#include <cstdint>
#include <string>

#include <boost/describe/enum.hpp>

#include <stepwell/base/json.hpp>

namespace stepwell {

/// A tool's side effect, which decides what happens after an attempt whose outcome is unknown.
enum class Effect : std::uint8_t {
  none,        ///< it only reads, so it runs again
  idempotent,  ///< its target honours the idempotency key, so it runs again with the same key
  once,        ///< anything else: it never runs again by itself
};
BOOST_DESCRIBE_ENUM(Effect, none, idempotent, once)

/// The declaration of a C++ tool, as a workflow sees it.
struct Signature {
  std::string name;
  std::string description;
  Effect effect = Effect::once;
  Json input;   ///< a self-contained JSON Schema
  Json output;  ///< likewise
};

}  // namespace stepwell
