#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include <stepwell/base/json.hpp>
#include <stepwell/base/names.hpp>

namespace stepwell::models {

/// The cached serialization of a value that is sent repeatedly. Only `models/` accesses it, on the engine's executor.
struct WireCache {
  WireCache() = default;
  /// A copy starts empty, because the copy of its owner may be modified.
  WireCache(const WireCache& /*other*/) noexcept {}
  WireCache& operator=(const WireCache& /*other*/) noexcept {  // NOLINT(bugprone-unhandled-self-assignment)
    format = 0;
    return *this;
  }

  std::size_t format = 0;
  std::string bytes;
  std::size_t text_offset = std::string::npos;  ///< where to insert the message text, if `bytes` omits it
};

enum class Role : std::uint8_t { user, assistant, tool };

constexpr auto list_enum_names(Role /*tag*/) {
  using enum Role;
  return std::to_array<EnumName<Role>>({{user, "user"}, {assistant, "assistant"}, {tool, "tool"}});
}

struct ToolCall {
  /// As received, it may be empty or reused. The engine then replaces it, and the dialect sends the replacement.
  std::string id;
  std::string name;
  std::string arguments;  ///< JSON text as the model wrote it: possibly empty, truncated or malformed
};

/// A provider-independent message. Not thread-safe even when const, as sending it writes to `wire`.
struct Message {
  Role role = Role::user;
  std::string text;

  // For `Role::assistant`:
  std::vector<ToolCall> calls;
  std::string origin;  ///< the only `provider:model` that is sent `opaque`; empty if that is null
  Json opaque;         ///< reasoning and signatures. It is stored, so it does not repeat `text` or `calls`

  // For `Role::tool`:
  std::string call_id;
  std::string tool;
  bool is_error = false;

  mutable WireCache wire;
};

using MessagePtr = std::shared_ptr<const Message>;

}  // namespace stepwell::models
