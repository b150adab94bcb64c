#pragma once

#include <stepwell/storage/store.hpp>

namespace stepwell::storage::sqlite {

std::unique_ptr<Store> open(const Executor& executor, const std::string& path, IfMissing if_missing);
/// Opens an empty store that is gone when it is destroyed. Throws `bad_store`.
std::unique_ptr<Store> open_temporary(const Executor& executor);

}  // namespace stepwell::storage::sqlite
