// Removes the reasoning and special tokens that a server without the right parser leaves in a reply.
// Both functions are pure, take linear time, and return a view of `text`: all of it if there is no residue.
#pragma once

#include <string_view>

namespace stepwell::engine {

/// The part of `text` after its reasoning and its assistant header. Empty if the reasoning never ends.
std::string_view strip_reasoning(std::string_view text);

/// The part of `text` before its first end-of-turn token.
std::string_view strip_turn_tokens(std::string_view text);

}  // namespace stepwell::engine
