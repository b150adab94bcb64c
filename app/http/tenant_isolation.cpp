#include "http/tenant_isolation.hpp"

#include <algorithm>
#include <format>

#include <stepwell/base/text.hpp>

namespace stepwell::app::service {
namespace {

bool context_has_field(const Workflow& workflow, std::string_view name) {
  const Conformed conformed = workflow.plan().root().context.conform(Json().with(name, ""));
  return std::ranges::none_of(conformed.faults, [](const Fault& fault) {
    return fault.keyword == "additionalProperties" || fault.keyword == "unevaluatedProperties";
  });
}

std::string_view strip_tenant_prefix(const Principal& principal, std::string_view stored) {
  const std::string prefix = get_stored_id(principal, "");
  return stored.starts_with(prefix) ? stored.substr(prefix.size()) : stored;
}

}  // namespace

std::string get_stored_id(const Principal& principal, std::string_view id) {
  return principal.tenant.empty() ? std::string(id) : std::format("{}/{}", principal.tenant, id);
}

void require_same_tenant(const Principal& principal, std::string_view run_tenant) {
  // The prefix is not sufficient, because the command line can give a run any id.
  if (!principal.tenant.empty() && run_tenant != principal.tenant)
    throw Error("unknown_run", "the run is another tenant's");
}

RunState to_tenant_view(const Principal& principal, RunState state) {
  if (principal.tenant.empty()) return state;
  require_same_tenant(principal, state.tenant);
  state.id = std::string(strip_tenant_prefix(principal, state.id));
  for (Wait& wait : state.waiting) {
    const Json holder = wait.details["holder"];
    if (holder["run"].is_string())
      wait.details =
          wait.details.with("holder", holder.with("run", strip_tenant_prefix(principal, holder["run"].as_string())));
  }
  return state;
}

Json make_run_context(const Principal& principal, const Workflow& workflow, Json run_context) {
  const std::pair<std::string_view, Json> identity[] = {
      {"tenant", principal.tenant.empty() ? Json() : Json(principal.tenant)},
      {"user", principal.user},
      {"roles", principal.roles}};
  for (const auto& [name, value] : identity) {
    if (const Json* claimed = run_context.find(name); claimed != nullptr && *claimed != value)
      throw Error("forbidden", std::format("context.{} comes from the token; leave it out", name));
    // `tenant` is always set: without it, the run would share keys and sessions with other tenants.
    const bool is_included = name == "tenant" ? !value.is_null() : context_has_field(workflow, name);
    run_context = is_included ? run_context.with(name, value) : run_context.without(name);
  }
  return run_context;
}

void require_tenant_field(const Workflow& workflow) {
  if (context_has_field(workflow, "tenant")) return;
  throw Error("invalid_workflow", std::format("{} cannot be served to tenants, as its `context` has no field 'tenant'; "
                                              "add `tenant: string` to it",
                                              quote(workflow.name())));
}

}  // namespace stepwell::app::service
