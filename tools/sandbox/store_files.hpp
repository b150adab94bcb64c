// Recognises the files of Stepwell's SQLite stores, under any name.
#pragma once

#include <cstdint>
#include <filesystem>
#include <set>
#include <span>

namespace stepwell::tools {

/// Whether the regular file at `path`, of `size_bytes`, could show that a store exists.
bool is_store_candidate(const std::filesystem::path& path, std::int64_t size_bytes);

/// Returns the stores that `candidates` belong to, with their -wal, -shm, -journal and -owners files.
/// The calling process opens none of the files. Throws `std::system_error`.
std::set<std::filesystem::path> find_store_files(std::span<const std::filesystem::path> candidates);

}  // namespace stepwell::tools
