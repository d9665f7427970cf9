#pragma once

#include <compare>
#include <string_view>
#include <utility>
#include <vector>

namespace weft {

// A set of Unicode characters. It never holds surrogates, which UTF-8 cannot spell.
class CharSet {
 public:
  using Range = std::pair<char32_t, char32_t>;  // Both ends are included.
  static constexpr char32_t kLast = 0x10ffff;

  CharSet() = default;
  CharSet(char32_t first, char32_t last);
  static CharSet of(std::u32string_view characters);
  static CharSet all() { return {0, kLast}; }

  CharSet operator|(const CharSet& other) const;
  CharSet operator&(const CharSet& other) const { return ~(~*this | ~other); }
  CharSet operator-(const CharSet& other) const { return ~(~*this | other); }
  CharSet operator~() const;
  auto operator<=>(const CharSet&) const = default;

  bool empty() const { return ranges_.empty(); }
  size_t size() const;
  bool contains(char32_t character) const;
  // In order, with gaps between them.
  const std::vector<Range>& ranges() const { return ranges_; }

 private:
  void append(char32_t first, char32_t last);

  std::vector<Range> ranges_;
};

}  // namespace weft
