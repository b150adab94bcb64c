#pragma once

#include <stepwell/storage/store.hpp>

#include "postgres/connection_config.hpp"

namespace stepwell::storage::postgres {

std::unique_ptr<Store> open(const Executor& executor, const ConnectionConfig& config, IfMissing if_missing);

}  // namespace stepwell::storage::postgres
