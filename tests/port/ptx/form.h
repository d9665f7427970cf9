// An instruction form as the host models read it: its opcode, modifiers, types and operands.
#pragma once

#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <string>
#include <vector>

using u8 = std::uint8_t;
using u16 = std::uint16_t;
using u32 = std::uint32_t;
using u64 = unsigned long long;
using s64 = long long;
using u128 = unsigned __int128;
using s128 = __int128;

inline u64 ones(int bits) { return bits >= 64 ? ~0ull : (1ull << bits) - 1; }
inline u64 field(u128 word, int index, int bits) { return (word >> (index * bits)) & ones(bits); }
inline s128 clamp(s128 x, s128 low, s128 high) { return x < low ? low : x > high ? high : x; }

struct Type {
  char kind = 'b';  // b, u, s or f, as in PTX.
  int bits = 32;    // Of one lane.
  int lanes = 1;
  int exponent_bits = 0;

  bool is_float() const { return kind == 'f'; }
  s128 lowest() const { return kind == 's' ? -(s128{1} << (bits - 1)) : 0; }
  s128 highest() const { return ones(kind == 's' ? bits - 1 : bits); }
  s128 saturate(s128 x) const { return clamp(x, lowest(), highest()); }

  // The integer that a lane of `word` holds.
  s128 read(u64 word, int lane = 0) const {
    const s128 x = field(word, lane, bits);
    return x > highest() ? x - (s128{1} << bits) : x;
  }
};

constexpr Type kU32{'u', 32};
constexpr Type kS32{'s', 32};
constexpr Type kF32{'f', 32, 1, 8};
constexpr Type kF64{'f', 64, 1, 11};

// Reads text such as "vadd.s32.u32.s32.sat %0, %1.b0, %2;". The operands are optional.
class Form {
 public:
  explicit Form(const char* text) : text_(text) {
    const size_t head = std::strcspn(text, " ");
    dotted_ = text_.substr(0, head) + ".";
    for (const char* at = dotted_.c_str(); *at != 0; at = std::strchr(at, '.') + 1) {
      const std::string word(at, std::strcspn(at, "."));
      if (opcode_.empty()) {
        opcode_ = word;
      } else {
        modifiers_.push_back(word);
        add_if_type(word);
      }
    }
  }

  const char* text() const { return text_.c_str(); }
  bool is(const char* opcode) const { return std::strcmp(opcode_.c_str(), opcode) == 0; }
  bool begins(const char* start) const {
    return std::strncmp(text(), start, std::strlen(start)) == 0;
  }
  bool mentions(const char* part) const { return std::strstr(text(), part) != nullptr; }

  bool has(const char* modifier) const {
    for (const std::string& word : modifiers_) {
      if (word[0] == modifier[0] && std::strcmp(word.c_str(), modifier) == 0) return true;
    }
    return false;
  }

  // The types in the order written: a destination's comes before its sources'.
  Type type(int index = 0) const { return types_.at(index); }
  Type last_type() const { return types_.back(); }
  int vector_length() const { return has("v8") ? 8 : has("v4") ? 4 : has("v2") ? 2 : 1; }

 private:
  void add_if_type(const std::string& word) {
    const char* name = word.c_str();
    const int lanes = std::strstr(name, "x2") != nullptr ? 2 : 1;
    if (std::strncmp(name, "bf16", 4) == 0) {
      types_.push_back({'f', 16, lanes, 8});
    } else if (word == "tf32") {
      types_.push_back({'f', 19, 1, 8});
    } else if (std::strncmp(name, "e4m3", 4) == 0 || std::strncmp(name, "e5m2", 4) == 0) {
      types_.push_back({'f', 8, lanes, name[1] - '0'});
    } else if (word == "pred") {
      types_.push_back({'b', 1});
    } else if (std::strchr("busf", name[0]) != nullptr) {
      char* end = nullptr;
      const int bits = static_cast<int>(std::strtol(name + 1, &end, 10));
      if (bits == 0 || (*end != 0 && *end != 'x')) return;
      const int exponent_bits = name[0] != 'f' ? 0 : bits == 16 ? 5 : bits == 32 ? 8 : 11;
      types_.push_back({name[0], bits, lanes, exponent_bits});
    }
  }

  std::string text_;
  std::string dotted_;
  std::string opcode_;
  std::vector<std::string> modifiers_;
  std::vector<Type> types_;
};
