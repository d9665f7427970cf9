#pragma once

#include "backend/gpu/step_view.h"
#include "cache/page.h"

// A page holds, for each KV head in turn, its keys, its values and, in 8 bits, the scales of both.
// Keys and values are cut into cores of 8 tokens by 16 bytes, which is what ldmatrix and wgmma
// read, so they reach shared memory by straight copies:
//
//     [4 bands of 8 tokens][16-byte pieces of a head][8 tokens][16 bytes]
//
// Each 16 elements are in the order that gives a lane of the tensor cores four consecutive ones, so
// that it can read queries and write results 16 bytes at a time:
//
//     f16    0 1 4 5 8 9 12 13 | 2 3 6 7 10 11 14 15
//     int8   0 2 1 3 4 6 5 7 8 10 9 11 12 14 13 15
namespace weft::gpu {

enum class CacheType { F32, F16, Int8 };

inline constexpr int kBandTokens = 8;
inline constexpr int kPieceBytes = 16;
inline constexpr int kCoreBytes = 128;
inline constexpr int kCodeOfZero = 128;  // 8-bit codes are unsigned, which unpack faster.

constexpr int element_bytes(CacheType type) {
  return type == CacheType::F32 ? 4 : type == CacheType::F16 ? 2 : 1;
}

// Where four elements of a token's head start among the keys or the values. In f16, the last two
// are a core further on.
constexpr int offset_of_quad(CacheType type, int head_size, unsigned token, unsigned element) {
  const unsigned row_bytes = head_size * element_bytes(type);
  const unsigned byte =
      type == CacheType::F16 ? element / 16 * 32 + element % 16 : element * element_bytes(type);
  return token / kBandTokens * kBandTokens * row_bytes + byte / kPieceBytes * kCoreBytes +
         token % kBandTokens * kPieceBytes + byte % kPieceBytes;
}

// Where one of four codes lies in their word.
constexpr int shift_of_code(int index) { return index % 2 * 16 + index / 2 * 8; }

// One layer's pages.
struct Pages {
  std::byte* pool;
  CacheType type;
  int layer;
  int kv_heads;
  int head_size;

  constexpr int row_bytes() const { return head_size * element_bytes(type); }
  constexpr int values_offset() const { return kPageTokens * row_bytes(); }
  constexpr int scales_offset() const { return 2 * values_offset(); }
  constexpr int head_bytes() const {
    return scales_offset() + (type == CacheType::Int8 ? 2 * kPageTokens * int{sizeof(float)} : 0);
  }

  // The head that holds a position, in the sequence whose tables start at `table`.
  constexpr PageId find_head(const StepView& step, int table, int position, int kv_head) const {
    const int page = step.tables[table + position / step.block_tokens * step.layers + layer];
    const int heads_before = position % step.block_tokens / kPageTokens * kv_heads + kv_head;
    return PageId{page + heads_before * (head_bytes() / int{kPageAlignment})};
  }
  constexpr std::byte* address(PageId head) const { return pool + byte_offset(head); }
};

}  // namespace weft::gpu
