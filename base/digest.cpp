#include <array>
#include <system_error>

#include <boost/algorithm/hex.hpp>
// The newer interface loads OpenSSL's providers, which costs more than the rest of a command's start-up.
#define OPENSSL_SUPPRESS_DEPRECATED
#include <openssl/sha.h>
#include <unistd.h>

#include <stepwell/base/digest.hpp>

namespace stepwell {

std::string compute_digest(std::initializer_list<std::string_view> parts) {
  SHA256_CTX state;
  SHA256_Init(&state);
  for (const std::string_view part : parts) {
    const std::string length = std::to_string(part.size()) + ':';
    SHA256_Update(&state, length.data(), length.size());
    SHA256_Update(&state, part.data(), part.size());
  }
  std::array<unsigned char, SHA256_DIGEST_LENGTH> hash{};
  SHA256_Final(hash.data(), &state);
  std::string hex(hash.size(), '0');
  boost::algorithm::hex_lower(hash.begin(), hash.begin() + hash.size() / 2, hex.data());
  return hex;
}

std::string generate_random_hex(std::size_t bytes) {
  std::string random(bytes, '\0');
  if (getentropy(random.data(), bytes) != 0) throw std::system_error(errno, std::system_category(), "getentropy");
  return boost::algorithm::hex_lower(random);
}

}  // namespace stepwell
