#pragma once

#include <cstddef>
#include <span>

#include "base/hash.h"

namespace weft {

// A 128-bit hash of all that decides a slot's bytes: the model, its numerics, the salt, the layer
// group and every token so far.
using TierKey = Hash128;

// Slower, larger storage for slots. It forgets the least recently used ones to stay within its
// size. Nothing here throws: whatever goes wrong is a miss.
class Tier {
 public:
  Tier() = default;
  Tier(const Tier&) = delete;
  virtual ~Tier() = default;

  // Quick, and hopeful: `load` may still miss.
  virtual bool contains(const TierKey& key) const = 0;
  // Marks an entry as just used. False if there is none.
  virtual bool touch(const TierKey& key) = 0;
  // Fills `bytes` and marks the entry as used. One that is damaged or of another size is dropped.
  virtual bool load(const TierKey& key, std::span<std::byte> bytes) = 0;
  virtual void store(const TierKey& key, std::span<const std::byte> bytes) = 0;
};

}  // namespace weft
