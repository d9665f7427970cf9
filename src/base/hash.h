#pragma once

#include <compare>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string_view>
#include <type_traits>

// XXH3: quick, the same in every run, and no defence against someone who seeks a collision.
namespace weft {

struct Hash128 {
  uint64_t high = 0;
  uint64_t low = 0;

  auto operator<=>(const Hash128&) const = default;
};

Hash128 hash_bytes(std::span<const std::byte> bytes);

// Hashes a series of values. Lists and strings count with their lengths, so that moving a boundary
// between two of them changes the result.
class Hasher {
 public:
  Hasher();

  Hasher& add_bytes(std::span<const std::byte> bytes);
  Hasher& add(std::string_view text) { return add_list(std::span(text)); }
  Hasher& add(const Hash128& hash) { return add(hash.high).add(hash.low); }

  template <class T>
    requires std::is_arithmetic_v<T> || std::is_enum_v<T>
  Hasher& add(T value) {
    return add_bytes(std::as_bytes(std::span(&value, 1)));
  }

  template <class List>
  Hasher& add_list(const List& values) {
    return add(uint64_t{values.size()}).add_bytes(std::as_bytes(std::span(values)));
  }

  Hash128 result() const;

 private:
  std::unique_ptr<void, void (*)(void*)> state_;
};

}  // namespace weft
