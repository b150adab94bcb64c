// Blocking file access, and descriptor limits. Every function is thread-safe.
#pragma once

#include <cstddef>
#include <filesystem>
#include <iosfwd>
#include <string>

namespace stepwell {

inline constexpr std::size_t max_data_bytes = std::size_t{64} << 20;

/// Reads the file or pipe at `path`. Throws `unreadable_file` if it cannot be read or is longer than `max_bytes`.
std::string read_file(const std::filesystem::path& path, std::size_t max_bytes = max_data_bytes);
/// As `read_file`, for `stream`. `name` identifies it in the error message.
std::string read_stream(std::istream& stream, const std::string& name, std::size_t max_bytes = max_data_bytes);

/// Returns the soft `RLIMIT_NOFILE` of this process.
std::size_t get_descriptor_limit();
/// Returns whether `count` more descriptors can be opened now. Include a margin: the store, DNS resolution and
/// certificate loading also open files, and cannot wait for a descriptor.
bool has_spare_descriptors(int count);

}  // namespace stepwell
