// 128-bit integers, which SYCL lacks.
#pragma once

#include <cstdint>

namespace weft_port::ptx {

struct Wide {
  uint64_t high;
  uint64_t low;

  static constexpr Wide of(int64_t n) {
    return {static_cast<uint64_t>(n >> 63), static_cast<uint64_t>(n)};
  }

  static constexpr Wide product(uint64_t a, uint64_t b) {
    constexpr uint64_t kLow = 0xffffffff;
    const uint64_t first = (a >> 32) * (b & kLow) + ((a & kLow) * (b & kLow) >> 32);
    const uint64_t second = (a & kLow) * (b >> 32) + (first & kLow);
    return {(a >> 32) * (b >> 32) + (first >> 32) + (second >> 32), a * b};
  }

  constexpr bool is_negative() const { return high >> 63 != 0; }
  constexpr Wide operator-() const { return {~high + (low == 0), -low}; }
  constexpr Wide operator+(Wide other) const {
    return {high + other.high + (low + other.low < low), low + other.low};
  }

  // Shifts right, and sets the lowest bit if any that is lost was set.
  constexpr Wide shift_sticky(int count) const {
    if (count == 0) return *this;
    if (count >= 128) return {0, (high | low) != 0};
    if (count < 64) {
      return {high >> count, high << (64 - count) | low >> count | (low << (64 - count) != 0)};
    }
    const uint64_t kept = high >> (count - 64);
    return {0, kept | (low != 0 || kept << (count - 64) != high)};
  }
};

}  // namespace weft_port::ptx
