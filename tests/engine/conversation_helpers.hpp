// Shared by the session, history and cache tests.
#pragma once

#include <deque>
#include <string>

#include "support/engine_fixture.hpp"

namespace stepwell::test {

/// One agent, `a`, with the additional `keys`. Its prompt is the input `say`.
inline std::string make_chat_workflow(const std::string& keys) {
  return "input: {say: {type: string, default: Go}}\nsteps:\n  a: {prompt: '${{ input.say }}', tools: [look, pay], " +
         keys + "}\nresult: ${{ steps.a }}";
}

/// Whether `request` starts with a user message, and each call is followed by exactly one result.
inline bool is_well_formed(const RecordedRequest& request) {
  using models::Role;
  std::deque<std::string> pending_call_ids;
  for (const models::Message& message : request.messages) {
    if ((message.role == Role::tool) == pending_call_ids.empty()) return false;
    if (message.role == Role::tool && message.call_id != pending_call_ids.front()) return false;
    if (message.role == Role::tool) pending_call_ids.pop_front();
    for (const auto& call : message.calls) pending_call_ids.push_back(call.id);
  }
  return pending_call_ids.empty() && request.messages.front().role == Role::user;
}

}  // namespace stepwell::test
