#include "backend/gpu/matrix/pack.h"

#include <algorithm>
#include <cstring>

#include "backend/source_rows.h"
#include "formats/block_decoders.h"

namespace weft::gpu {
namespace {

constexpr Codes codes_of(DType type) {
  if (!is_quantized(type)) {
    return type == DType::F32 ? Codes::F32 : type == DType::F16 ? Codes::F16 : Codes::BF16;
  }
  if (!quant_format(type).table.empty()) return Codes::Table4;
  switch (quant_format(type).code_bits) {
    case 2: return Codes::Bits2;
    case 3: return Codes::Bits3;
    case 4: return Codes::Bits4;
    case 5: return Codes::Bits5;
    case 6: return Codes::Bits6;
    default: return Codes::Bits8;
  }
}

constexpr Scales scales_of(const QuantFormat& format) {
  if (format.nibble_scales) return Scales::Nibbles;
  if (format.has_sub_scales()) return format.has_min ? Scales::SubScaleAndMin : Scales::SubScales;
  if (format.has_min) return Scales::F16WithMin;
  return format.bf16_scale ? Scales::BF16 : Scales::F16;
}

constexpr PackedFormat packed_format(DType type) {
  const QuantFormat format = quant_format(type);
  PackedFormat packed{codes_of(type), scales_of(format), format.offset};
  packed.piece_bytes = piece_bytes_of(packed.codes, packed.scales);
  for (int code = 0; code < std::ssize(format.table); ++code) {
    packed.table[code / 4] |= static_cast<uint32_t>(format.value(code) & 0xff) << 8 * (code % 4);
  }
  return packed;
}

template <int Words>
void put_words(const void* words, int run, std::byte* piece) {
  const auto* from = static_cast<const std::byte*>(words);
  for (int word = 0; word + 4 <= Words; word += 4) {
    std::memcpy(piece + 4 * word * kPieceRuns + 16 * run, from + 4 * word, 16);
  }
  for (int word = Words / 4 * 4; word < Words; ++word) {
    std::memcpy(piece + 4 * word * kPieceRuns + 4 * run, from + 4 * word, 4);
  }
}

template <int Bits, int FirstBit>
void pack_code_plane(const uint8_t* codes, uint32_t* words) {
  constexpr int kPairs = 16 / Bits;
  constexpr uint32_t kMask = ((1u << Bits) - 1) * 0x10001;
  for (int word = 0; word < Bits; ++word, codes += 2 * kPairs) {
    uint32_t bits = 0;
#pragma GCC unroll 16
    for (int pair = 0; pair < kPairs; ++pair) {
      const uint32_t both = codes[2 * pair] | codes[2 * pair + 1] << 16;
      bits |= (both >> FirstBit & kMask) << Bits * pair;
    }
    words[word] = bits;
  }
}

// `index` is the run's place in its block.
template <DType Type>
void put_scales(const DecodedBlock& block, int index, int run, std::byte* scales) {
  constexpr QuantFormat kFormat = quant_format(Type);
  constexpr Scales kScales = scales_of(kFormat);
  std::byte* more = scales + 2 * kPieceRuns;
  uint16_t own = block.scale;
  if constexpr (kScales == Scales::F16WithMin) {
    std::memcpy(more + 2 * run, &block.min_scale, 2);
  } else if constexpr (kFormat.has_sub_scales()) {
    const auto byte_for = [&](int half) {
      const int group = (index * kRunColumns + half * kRunColumns / 2) / kFormat.group;
      const auto scale = static_cast<uint8_t>(block.sub_scales[group]);
      if (kScales == Scales::Nibbles) return scale | block.sub_mins[group] << 4;
      return int{kScales == Scales::SubScaleAndMin && half == 1 ? block.sub_mins[group] : scale};
    };
    own = byte_for(0) | byte_for(1) << 8;
    const uint16_t row_scales[] = {block.scale, block.min_scale};
    std::memcpy(more + 4 * (run / kRowRuns), row_scales, 4);
  }
  std::memcpy(scales + 2 * run, &own, 2);
}

template <DType Type>
void pack_row(const std::byte* in, int columns, int row, std::byte* strip) {
  constexpr PackedFormat kPacked = packed_format(Type);
  static_assert(go_together(kPacked.codes, kPacked.scales));
  constexpr int kBits = code_bits(kPacked.codes);
  [[maybe_unused]] DecodedBlock block{};
  for (int column = 0; column < columns; column += kRunColumns) {
    std::byte* piece = strip + size_t{1} * (column / kPieceColumns) * kPacked.piece_bytes;
    const int run = row * kRowRuns + column / kRunColumns % kRowRuns;
    uint32_t words[kBits] = {};
    if constexpr (is_quantized(Type)) {
      constexpr int kLow = low_plane_bits(kPacked.codes);
      const int in_block = column % info(Type).block_elements;
      if (in_block == 0) decode_block<Type>(in + byte_size(Type, column), block);
      pack_code_plane<kLow, 0>(block.codes + in_block, words);
      if constexpr (kBits > kLow) {
        pack_code_plane<kBits - kLow, kLow>(block.codes + in_block, words + kLow);
      }
      for (uint32_t& word : words) word ^= kPacked.codes == Codes::Bits8 ? 0x80808080 : 0;
      put_scales<Type>(block, in_block / kRunColumns, run, piece + 4 * kBits * kPieceRuns);
    } else if (column + kRunColumns <= columns) {
      std::memcpy(words, in + byte_size(Type, column), sizeof words);
    } else {
      std::memcpy(words, in + byte_size(Type, column), byte_size(Type, columns - column));
    }
    put_words<kBits>(words, run, piece);
  }
}

}  // namespace

PackedShape packed_shape(const MatrixSource& source) {
  return {packed_format(source.keep_as), source.rows, source.columns};
}

size_t pack_scratch_bytes(const MatrixSource& source) {
  return kStripRows * row_scratch_bytes(source.columns);
}

void pack_strip(const MatrixSource& source, int strip, std::byte* out, std::byte* scratch) {
  const int count = std::min(kStripRows, source.rows - strip * kStripRows);
  const std::byte* rows[kStripRows];
  read_rows(source, source.keep_as, strip * kStripRows, {rows, rows + count}, scratch);
  if (count < kStripRows || source.columns % kPieceColumns != 0) {
    std::memset(out, 0, packed_shape(source).strip_bytes());
  }
  with_dtype(source.keep_as, [&]<DType Type>() {
    for (int row = 0; row < count; ++row) pack_row<Type>(rows[row], source.columns, row, out);
  });
}

}  // namespace weft::gpu
