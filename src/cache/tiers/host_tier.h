#pragma once

#include <cstdint>
#include <memory>

#include "cache/tier.h"

namespace weft {

// A tier in this process's memory. It takes memory as entries arrive, up to `bytes`.
std::unique_ptr<Tier> make_host_tier(uint64_t bytes);

}  // namespace weft
