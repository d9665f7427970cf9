#pragma once

#include <array>
#include <cstddef>
#include <span>

namespace weft {

using Sha256 = std::array<unsigned char, 32>;

// For what clients choose. hash.h has a quicker one for the rest.
Sha256 sha256(std::span<const std::byte> bytes);

// Its time does not depend on where they differ.
bool equal_in_constant_time(const Sha256& left, const Sha256& right);

}  // namespace weft
