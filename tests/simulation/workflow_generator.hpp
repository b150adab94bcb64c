// Generates random workflows that use every step kind.
#pragma once

#include <stepwell/base/json.hpp>
#include <stepwell/base/signature.hpp>

#include "seeded_random.hpp"

namespace stepwell::simulation {

/// A fake tool and its policy. Every tool takes `{to: string}`.
struct ToolKind {
  const char* name;
  Effect effect;
  bool has_reconcile = false;  ///< with the tool `find`
  bool has_business_key = false;
  bool needs_approval = false;
  bool has_undo = false;  ///< with the tool `refund`
};

inline constexpr ToolKind tool_kinds[] = {
    {"look", Effect::none},
    {"put", Effect::idempotent},
    {"pay", Effect::once},
    {"pay_checked", Effect::once, true},
    {"pay_keyed", Effect::once, false, true},
    {"put_keyed", Effect::idempotent, true, true, false, true},
    {"pay_gated", Effect::once, false, false, true},
    {"book", Effect::once, false, false, false, true},
    {"refund", Effect::once},
    {"find", Effect::none},
};

/// The sub-workflow that generated workflows reference as `inner.json`.
Json make_inner_workflow();
Json generate_workflow(SeededRandom& random, Features features);

}  // namespace stepwell::simulation
