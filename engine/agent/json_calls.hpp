#pragma once

#include <string_view>
#include <vector>

#include "agent/text_call_options.hpp"

namespace stepwell::engine {

/// Recognises a JSON object that has the shape of a tool call. It is fed tokens instead of a parsed value, so the
/// object may be surrounded by prose, malformed or truncated.
class JsonCallMatcher {
 public:
  /// `options` must outlive the matcher.
  explicit JsonCallMatcher(const TextCallOptions& options) : options_(options) {}

  bool is_in_object() const { return !objects_.empty(); }
  void open_object();
  /// `key` must outlive the matcher.
  void read_key(std::string_view key);
  void read_string_value(std::string_view value);
  /// Returns whether the innermost open object is a call.
  bool close_object();
  /// Whether any object that is still open is a call.
  bool has_truncated_call() const;

 private:
  static constexpr std::size_t max_depth = 64;

  struct Object {
    std::string_view key;    ///< the last one read
    bool is_data = false;    ///< a member of other data, a tool's definition, or the record of a finished call
    bool is_tagged = false;  ///< its `type`, or its key in its parent, says that it is a call
    bool has_tool_name = false;
    bool has_arguments = false;
    bool has_other_key = false;
  };

  bool is_call(const Object& object, bool is_truncated) const;

  const TextCallOptions& options_;
  std::vector<Object> objects_;
  std::size_t excess_depth_ = 0;  // open objects beyond `max_depth`, which are ignored
};

}  // namespace stepwell::engine
