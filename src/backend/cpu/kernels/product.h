#pragma once

#include "backend/cpu/kernels/vector.h"

namespace weft::cpu {

// A tile is at least this tall, so that each broadcast activation is used twice.
inline constexpr int kTilePanels = 2;

// Walks along the blocks of a strip's panels. Vector v comes from panel v.
template <class Isa, DType Type>
struct PackedCursor {
  static constexpr PackedLayout kLayout = packed_layout(Type);
  static constexpr int kBlockBytes = kLayout.row_bytes() * Isa::kLanes;
  // In bytes. Wider vectors pass over more of them while a request is on its way.
  static constexpr int kPrefetchDistance = Isa::kLanes == 16 ? 3072 : 1024;

  const std::byte* block;
  size_t panel_stride;

  WEFT_INLINE const std::byte* field(int v, int row_offset) const {
    return block + v * panel_stride + row_offset * Isa::kLanes;
  }
  WEFT_INLINE const std::byte* half(int v, int index) const { return field(v, 2 * index); }
  WEFT_INLINE typename Isa::Words word(int v, int index, int skip_bytes = 0) const {
    const std::byte* at = field(v, 2 * kLayout.halves + 4 * index) + skip_bytes;
    return Vector<Isa>::template load<typename Isa::Words>(at);
  }

  // Asks for one of `Parts` shares of a later block, so that requests are spread over this one.
  // A tile that reads all the strip's streams is faster with the hardware prefetcher alone.
  template <int Vectors, int Parts>
  WEFT_INLINE void prefetch(int part) const {
    constexpr int kLines = ceil_div(kBlockBytes, 64 * Parts);
    WEFT_UNROLL
    for (int v = 0; v < (Vectors < kStripPanels ? Vectors : 0); ++v) {
      const std::byte* ahead = field(v, 0) + kPrefetchDistance + part * (kBlockBytes / Parts);
      WEFT_UNROLL
      for (int line = 0; line < kLines; ++line) __builtin_prefetch(ahead + 64 * line);
    }
  }

  WEFT_INLINE void advance() { block += kBlockBytes; }
};

// The loops around a format's tile, which computes some vectors of rows for some tokens.
//
// A few tokens are bound by memory: tiles unpack weights in registers, and read all the panels of
// the strip at once. Many tokens are bound by arithmetic: a stretch of two panels is unpacked once,
// into the L1 cache, and all the tokens stream past it. Either way each output adds up its blocks
// in order, from the first.
template <class Isa, class Kernel>
struct Product {
  using Activations = typename Kernel::Activations;
  using Packed = typename Kernel::Packed;
  using Unpacked = typename Kernel::UnpackedBlock;
  static constexpr int kTile = Kernel::kTileTokens;
  static constexpr int kStripRows = kStripPanels * Isa::kLanes;
  // Codes in two bit planes cost more to unpack, so doing it once pays sooner.
  static constexpr int kUnpackFromTokens = (Packed::kLayout.high.width > 0 ? 4 : 8) * kTile;
  static constexpr int kUnpackedBlocks = std::max<int>(1, 20'000 / sizeof(Unpacked));
  static constexpr int kTurnBytes = 512;  // Of a panel, for each tile of tokens.

  static void prepare(std::span<const float> values, int token, std::byte* activations) {
    constexpr size_t kBlock = Packed::kLayout.block;
    const size_t blocks = ceil_div(values.size(), kBlock);
    auto* out = reinterpret_cast<Activations*>(activations);
    out += token / kTile * blocks * kTile + token % kTile;
    for (; values.size() >= kBlock; values = values.subspan(kBlock), out += kTile) {
      Kernel::prepare_block(values.data(), *out);
    }
    if (values.empty()) return;
    float padded[kBlock] = {};
    std::ranges::copy(values, padded);
    Kernel::prepare_block(padded, *out);
  }

  static void multiply(const StripProduct& product) {
    std::memset(product.out, 0, sizeof(float) * kStripRows * product.tokens);
    const bool unpacks = product.tokens >= kUnpackFromTokens && product.panels >= kTilePanels;
    const int tiles = unpacks ? product.tokens / kTile : 0;
    if (tiles > 0) multiply_unpacked(product, tiles);
    // Tiles that cannot cover the strip take short turns, which keeps all its streams moving.
    const int rest = product.tokens - tiles * kTile;
    const int turn = std::max(1, ceil_div(rest, kTile) * kTurnBytes / Packed::kBlockBytes);
    const int length = covers_strip(rest) ? product.blocks : turn;
    for (int first = 0; first < product.blocks; first += length) {
      for (int token = tiles * kTile; token < product.tokens; token += kTile) {
        multiply_packed<kTile>(product, token, first, std::min(length, product.blocks - first));
      }
    }
  }

  static constexpr MatrixKernel entry(DType type) {
    return {type, kTile, sizeof(Activations), prepare, multiply};
  }

 private:
  static constexpr bool covers_strip(int tokens) {
    return tokens * kStripPanels <= kTile * kTilePanels;
  }

  static const Activations* activations_at(const StripProduct& product, int token, int block) {
    return reinterpret_cast<const Activations*>(product.activations) +
           (token / kTile * product.blocks + block) * kTile + token % kTile;
  }

  template <int Tokens>
  static void multiply_packed(const StripProduct& product, int token, int first, int blocks) {
    if constexpr (Tokens > 1) {
      if (product.tokens - token < Tokens)
        return multiply_packed<Tokens - 1>(product, token, first, blocks);
    }
    constexpr int kPanels = covers_strip(Tokens) ? kStripPanels : kTilePanels;
    if (product.panels >= kPanels)
      return multiply_tiles<kPanels, Tokens>(product, token, first, blocks);
    for (int one = token; one < token + Tokens; ++one) {
      multiply_tiles<1, 1>(product, one, first, blocks);
    }
  }

  template <int Panels, int Tokens>
  static void multiply_tiles(const StripProduct& product, int token, int first, int blocks) {
    for (int panel = 0; panel < product.panels; panel += Panels) {
      Kernel::template tile<Panels, Tokens, kStripRows>(
          Packed{{product.weights + panel * product.panel_stride + first * Packed::kBlockBytes,
                  product.panel_stride}},
          activations_at(product, token, first), blocks,
          product.out + token * kStripRows + panel * Isa::kLanes);
    }
  }

  static void multiply_unpacked(const StripProduct& product, int tiles) {
    alignas(64) Unpacked stretch[kUnpackedBlocks];
    const int length = ceil_div(product.blocks, ceil_div(product.blocks, kUnpackedBlocks));
    for (int panel = 0; panel < product.panels; panel += kTilePanels) {
      Packed packed{{product.weights + panel * product.panel_stride, product.panel_stride}};
      for (int first = 0; first < product.blocks; first += length) {
        const int blocks = std::min(length, product.blocks - first);
        for (int block = 0; block < blocks; ++block, packed.advance()) {
          Kernel::unpack(packed, stretch[block]);
        }
        for (int token = 0; token < tiles * kTile; token += kTile) {
          Kernel::template tile<kTilePanels, kTile, kStripRows>(
              typename Kernel::Unpacked{stretch}, activations_at(product, token, first), blocks,
              product.out + token * kStripRows + panel * Isa::kLanes);
        }
      }
    }
  }
};

}  // namespace weft::cpu
