#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

namespace weft {

// Seeded test data. Unlike <random>'s distributions, it is the same with every standard library,
// and quick under a sanitizer.
class Random {
 public:
  explicit Random(uint64_t seed) : state_(seed) { bits(); }

  uint32_t bits() {
    state_ = state_ * 6364136223846793005u + 1442695040888963407u;
    return state_ >> 32;
  }

  // Both ends included.
  int between(int low, int high) {
    return low + static_cast<int>((uint64_t{bits()} * (high - low + 1)) >> 32);
  }

  float uniform(float low, float high) { return low + (high - low) * (bits() >> 8) * 0x1p-24f; }

  std::vector<float> floats(size_t count, float low = -1, float high = 1) {
    std::vector<float> values(count);
    for (float& value : values) value = uniform(low, high);
    return values;
  }

  template <class T>
  void shuffle(std::vector<T>& items) {
    for (int i = 1; i < std::ssize(items); ++i) std::swap(items[i], items[between(0, i)]);
  }

 private:
  uint64_t state_;
};

}  // namespace weft
