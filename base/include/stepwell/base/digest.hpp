#pragma once

#include <cstddef>
#include <initializer_list>
#include <string>
#include <string_view>

namespace stepwell {

/// Returns 32 hex digits: the first half of the SHA-256 of `parts`, each preceded by its length and a colon.
/// Thread-safe.
std::string compute_digest(std::initializer_list<std::string_view> parts);

/// Returns `bytes` random bytes (at most 256) from the kernel, in hex. Throws `std::system_error`. Thread-safe.
std::string generate_random_hex(std::size_t bytes);

}  // namespace stepwell
