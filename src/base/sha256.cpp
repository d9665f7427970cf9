#include "base/sha256.h"

#include <openssl/crypto.h>
#include <openssl/evp.h>

#include "base/error.h"

namespace weft {

Sha256 sha256(std::span<const std::byte> bytes) {
  // Looking it up takes longer than hashing a block of tokens.
  static const EVP_MD* const kind = EVP_MD_fetch(nullptr, "SHA256", nullptr);
  Sha256 digest{};
  if (!kind || !EVP_Digest(bytes.data(), bytes.size(), digest.data(), nullptr, kind, nullptr)) {
    fail("OpenSSL offers no SHA-256; check its configuration");
  }
  return digest;
}

bool equal_in_constant_time(const Sha256& left, const Sha256& right) {
  return CRYPTO_memcmp(left.data(), right.data(), left.size()) == 0;
}

}  // namespace weft
