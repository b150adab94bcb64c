#include "scheduler/tenant_limits.hpp"

#include <format>

#include <stepwell/base/digest.hpp>
#include <stepwell/base/text.hpp>

namespace stepwell::engine {
namespace {

/// This key has an entry while `tenant` has a limit.
std::string make_tenant_key(const std::string& tenant) { return "tenant/" + compute_digest({tenant}); }

}  // namespace

Task<> write_tenant_limits(storage::Store& store, const std::string& tenant, const TenantLimits& limits) {
  if (tenant.empty()) throw Error("invalid_usage", "limits need the name of a tenant");
  if (limits.concurrency.value_or(1) < 1 || !(limits.cost_per_day.value_or(0) >= 0))
    throw Error("invalid_usage",
                std::format("the tenant {} needs a `concurrency` of 1 or more, and a `cost_per_day` of 0 or more",
                            quote(tenant)));
  const bool is_limited = limits.concurrency || limits.cost_per_day;
  const storage::KeyWrite marker{make_tenant_key(tenant), is_limited ? "true" : ""};
  // In this order, a crash leaves no limit without its marker.
  if (is_limited) co_await store.write_key(marker);
  co_await store.write_tenant_limits(tenant, {limits.concurrency, limits.cost_per_day});
  if (!is_limited) co_await store.write_key(marker);
}

Task<bool> has_tenant_limits(storage::Store& store, const std::string& tenant, Time now) {
  try {
    co_return !(co_await store.read_key(make_tenant_key(tenant), now)).empty();
  } catch (const StoreError&) {
    co_return true;
  }
}

}  // namespace stepwell::engine
