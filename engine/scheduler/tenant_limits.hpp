#pragma once

#include <string>

#include <stepwell/engine/scheduling.hpp>
#include <stepwell/storage/store.hpp>

namespace stepwell::engine {

/// Throws `invalid_usage` or `StoreError`.
Task<> write_tenant_limits(storage::Store& store, const std::string& tenant, const TenantLimits& limits);

/// The store enforces a tenant's limits only in claims and commits, so a new run of such a tenant must not start
/// without one. Returns true if the store cannot be read.
Task<bool> has_tenant_limits(storage::Store& store, const std::string& tenant, Time now);

}  // namespace stepwell::engine
