#pragma once

#include <stepwell/engine/engine_options.hpp>
#include <stepwell/engine/run_projection.hpp>
#include <stepwell/storage/store.hpp>

namespace stepwell::engine {

/// Whether it is a W3C `traceparent`. Any other is ignored, as the standard asks.
bool is_traceparent(std::string_view text);

/// `projection` must outlive the result.
RunInfo make_run_info(const storage::RunIdentity& identity, const RunProjection& projection, storage::Claim claim,
                      const EngineOptions& options);

}  // namespace stepwell::engine
