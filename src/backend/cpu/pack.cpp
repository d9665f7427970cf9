#include "backend/cpu/pack.h"

#include <algorithm>
#include <cstring>

#include "backend/source_rows.h"
#include "formats/block_decoders.h"

namespace weft::cpu {
namespace {

// Copies consecutive fields of one row to their places among those of the other rows.
template <int FieldBytes, int Count>
void scatter(const void* fields, int panel_rows, std::byte* out) {
#pragma GCC unroll 16
  for (int i = 0; i < Count; ++i) {
    std::memcpy(out + i * panel_rows * FieldBytes,
                static_cast<const char*>(fields) + i * FieldBytes, FieldBytes);
  }
}

template <BitPlane Plane>
inline void pack_plane(const uint8_t* run, uint32_t* words) {
  uint32_t quads[kQuadsPerRun];
  std::memcpy(quads, run, sizeof quads);
  for (int word = 0; word < Plane.width; ++word) {
    uint32_t bits = 0;
#pragma GCC unroll 8
    for (int shift = 0; shift < 8; shift += Plane.width) {
      bits |= ((quads[word + shift] >> Plane.first_bit) & Plane.mask()) << shift;
    }
    words[Plane.first_word + word] = bits;
  }
}

template <DType Type>
inline void pack_quantized_block(const std::byte* in, int lane, int panel_rows, std::byte* out) {
  constexpr QuantFormat kFormat = quant_format(Type);
  constexpr PackedLayout kLayout = packed_layout(Type);
  DecodedBlock block;
  decode_block<Type>(in, block);

  uint32_t words[kLayout.words];
  if constexpr (kFormat.has_sub_scales()) {
    auto* bytes = reinterpret_cast<uint8_t*>(words);
    for (int g = 0; g < kFormat.groups(); ++g) {
      bytes[g] = block.sub_scales[g];
      if constexpr (kFormat.nibble_scales) {
        bytes[g] |= block.sub_mins[g] << 4;
      } else if constexpr (kFormat.has_min) {
        bytes[4 * kLayout.first_min_word + g] = block.sub_mins[g];
      }
    }
  }
#pragma GCC unroll 8
  for (int run = 0; run < kFormat.block / 32; ++run) {
    uint32_t* run_words = words + kLayout.first_code_word + run * kFormat.code_bits;
    pack_plane<kLayout.low>(block.codes + 32 * run, run_words);
    if constexpr (kLayout.high.width > 0)
      pack_plane<kLayout.high>(block.codes + 32 * run, run_words);
  }

  scatter<2, 1>(&block.scale, panel_rows, out + 2 * lane);
  if (kFormat.has_min) scatter<2, 1>(&block.min_scale, panel_rows, out + 2 * (panel_rows + lane));
  scatter<4, kLayout.words>(words, panel_rows, out + 2 * kLayout.halves * panel_rows + 4 * lane);
}

template <DType Type>
inline void pack_block(const std::byte* in, int lane, int panel_rows, std::byte* out) {
  constexpr PackedLayout kLayout = packed_layout(Type);
  if constexpr (is_quantized(Type)) {
    pack_quantized_block<Type>(in, lane, panel_rows, out);
  } else if constexpr (Type == DType::F16) {
    scatter<2, kLayout.halves>(in, panel_rows, out + 2 * lane);
  } else {
    scatter<4, kLayout.words>(in, panel_rows, out + 4 * lane);
  }
}

// Block by block, so that each is written whole while it is in the L1 cache.
template <DType Type>
void pack_panel(std::span<const std::byte* const> rows, int columns, int panel_rows,
                std::byte* out) {
  constexpr PackedLayout kLayout = packed_layout(Type);
  constexpr size_t kSourceBytes = byte_size(Type, kLayout.block);
  size_t offset = 0;
  for (int block = 0; block < columns / kLayout.block; ++block, offset += kSourceBytes) {
    for (int lane = 0; lane < std::ssize(rows); ++lane) {
      pack_block<Type>(rows[lane] + offset, lane, panel_rows, out);
    }
    out += kLayout.row_bytes() * panel_rows;
  }
  if constexpr (!is_quantized(Type)) {
    const int rest = columns % kLayout.block;
    for (int lane = 0; rest > 0 && lane < std::ssize(rows); ++lane) {
      std::byte padded[kSourceBytes] = {};
      std::memcpy(padded, rows[lane] + offset, byte_size(Type, rest));
      pack_block<Type>(padded, lane, panel_rows, out);
    }
  }
}

}  // namespace

size_t pack_scratch_bytes(const PackedShape& shape, int columns) {
  return shape.panel_rows * row_scratch_bytes(columns);
}

void pack_strip(const MatrixSource& source, const PackedShape& shape, int strip, std::byte* out,
                size_t panel_stride, std::byte* scratch) {
  for (int panel = 0; panel < kStripPanels; ++panel, out += panel_stride) {
    const int first = strip * shape.strip_rows() + panel * shape.panel_rows;
    const int count = std::clamp(source.rows - first, 0, shape.panel_rows);
    static_assert(kMaxLanes <= kMaxRowsRead);
    const std::byte* rows[kMaxLanes];
    if (count > 0) read_rows(source, shape.type, first, {rows, rows + count}, scratch);
    if (count < shape.panel_rows) std::memset(out, 0, shape.panel_bytes());
    with_dtype(shape.type, [&]<DType Type>() {
      pack_panel<Type>({rows, rows + count}, source.columns, shape.panel_rows, out);
    });
  }
}

}  // namespace weft::cpu
