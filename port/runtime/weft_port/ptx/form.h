// An instruction's modifiers and types, read from their text at compile time.
#pragma once

#include <cstdint>
#include <type_traits>

namespace weft_port::ptx {

enum class Type : uint32_t {};

// `kind` is b, u, s or f, and `bits` is the width of one lane.
constexpr Type make_type(char kind, int bits, int lanes = 1, int exponent_bits = 0) {
  return static_cast<Type>(kind | bits << 8 | lanes << 16 | exponent_bits << 24);
}
constexpr char kind_of(Type type) { return static_cast<char>(type); }
constexpr int bits_of(Type type) { return static_cast<int>(type) >> 8 & 255; }
constexpr int lanes_of(Type type) { return static_cast<int>(type) >> 16 & 255; }
constexpr int exponent_bits_of(Type type) { return static_cast<int>(type) >> 24; }
constexpr bool is_float(Type type) { return kind_of(type) == 'f'; }
constexpr bool is_signed(Type type) { return kind_of(type) == 's'; }
constexpr Type with_bits(Type type, int bits) { return make_type(kind_of(type), bits); }
constexpr Type lane_of(Type type) {
  return make_type(kind_of(type), bits_of(type), 1, exponent_bits_of(type));
}

inline constexpr Type kU32 = make_type('u', 32);
inline constexpr Type kS32 = make_type('s', 32);
inline constexpr Type kF16 = make_type('f', 16, 1, 5);
inline constexpr Type kBf16 = make_type('f', 16, 1, 8);
inline constexpr Type kTf32 = make_type('f', 19, 1, 8);
inline constexpr Type kF32 = make_type('f', 32, 1, 8);
inline constexpr Type kF64 = make_type('f', 64, 1, 11);

enum class Rounding { NearestEven, NearestAway, TowardZero, Down, Up };

struct Form {
  constexpr Form(const char* text) {
    int type_count = 0;
    while (*text != 0) {
      const Type found = read_type(text);
      if (found == Type{}) {
        words[word_count++] = hash(text);
      } else {
        types[type_count++] = found;
      }
      while (*text != 0 && *text++ != '.') {
      }
    }
  }

  constexpr bool has(const char* word) const {
    const uint32_t wanted = hash(word);
    for (int i = 0; i < word_count; ++i) {
      if (words[i] == wanted) return true;
    }
    return false;
  }

  constexpr Rounding rounding() const {
    if (has("rz") || has("rzi")) return Rounding::TowardZero;
    if (has("rm") || has("rmi")) return Rounding::Down;
    if (has("rp") || has("rpi")) return Rounding::Up;
    return has("rna") ? Rounding::NearestAway : Rounding::NearestEven;
  }

  constexpr int vector_length() const {
    return has("v8") ? 8 : has("v4") || has("x4") ? 4 : has("v2") || has("x2") ? 2 : 1;
  }

  // FNV-1a. "shared::cta" counts as "shared".
  static constexpr uint32_t hash(const char* word) {
    uint32_t state = 0x811c9dc5;
    for (; *word != 0 && *word != '.' && *word != ':'; ++word) state = (state ^ *word) * 0x1000193;
    return state;
  }

  static constexpr Type read_type(const char* word) {
    const char kind = word[0];
    if (kind == 'b' && word[1] == 'f' && word[2] == '1') {
      return make_type('f', 16, word[4] == 'x' ? 2 : 1, 8);
    }
    if (kind == 't' && word[1] == 'f') return kTf32;
    if (kind == 'e' && (word[1] == '4' || word[1] == '5')) {
      return make_type('f', 8, word[4] == 'x' ? 2 : 1, word[1] - '0');
    }
    if (kind == 'p' && word[1] == 'r') return make_type('b', 1);
    if (kind != 'b' && kind != 'u' && kind != 's' && kind != 'f') return {};
    int bits = 0;
    for (++word; *word >= '0' && *word <= '9'; ++word) bits = 10 * bits + *word - '0';
    if (bits == 0 || *word == 'e') return {};  // prmt has the modes f4e and b4e.
    const int exponent_bits = kind != 'f' ? 0 : bits == 16 ? 5 : bits == 32 ? 8 : 11;
    return make_type(kind, bits, *word == 'x' ? 2 : 1, exponent_bits);
  }

  Type types[4] = {};  // In the order written: a destination's comes before its sources'.
  int word_count = 0;
  uint32_t words[10] = {};
};

}  // namespace weft_port::ptx
