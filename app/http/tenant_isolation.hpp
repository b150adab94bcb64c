// Tenant isolation. A tenant's run `ID` is stored as `TENANT/ID`, so ids of different tenants cannot collide. The
// engine scopes keys, sessions and caches by the tenant in a run's context.
#pragma once

#include <stepwell/engine/engine.hpp>

#include "http/authentication.hpp"

namespace stepwell::app::service {

std::string get_stored_id(const Principal& principal, std::string_view id);
/// Throws `unknown_run` unless `principal` is an operator, or of the tenant `run_tenant`.
void require_same_tenant(const Principal& principal, std::string_view run_tenant);
/// Returns `state` without tenant prefixes in its run ids. Throws `unknown_run` if the run is another tenant's.
RunState to_tenant_view(const Principal& principal, RunState state);

/// Returns `run_context` with the identity of `principal` added. Throws `forbidden` if it specifies another identity.
Json make_run_context(const Principal& principal, const Workflow& workflow, Json run_context);
/// Throws `invalid_workflow` if the context schema of `workflow` does not allow the field `tenant`.
void require_tenant_field(const Workflow& workflow);

}  // namespace stepwell::app::service
