#pragma once

#include <stepwell/storage/store.hpp>

#include "postgres/connection.hpp"

namespace stepwell::storage::postgres {

/// A connection whose current schema is now a store of the current format. Throws as `open_store` does.
Connection open_database(const ConnectionConfig& config, IfMissing if_missing, const char* name,
                         Duration response_timeout);

/// The routines of the current format.
extern const std::string_view key_queue_routines;
extern const std::string_view run_queue_routines;
extern const std::string_view write_routines;
extern const std::string_view search_routines;

}  // namespace stepwell::storage::postgres
