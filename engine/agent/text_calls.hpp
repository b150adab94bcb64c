// Detects a tool call that a model wrote as text, because its server did not parse the model's call format.
#pragma once

#include <string_view>

#include "agent/text_call_options.hpp"

namespace stepwell::engine {

/// Whether `text` contains a call, whole or truncated, outside code spans and strings. Pure, and linear in `text`.
bool contains_text_call(std::string_view text, const TextCallOptions& options);

}  // namespace stepwell::engine
