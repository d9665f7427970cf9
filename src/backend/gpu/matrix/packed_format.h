#pragma once

#include <cstddef>
#include <cstdint>

// How a GPU keeps a matrix, so that a warp's loads are whole cache lines that need no shuffling.
//
// A strip is 8 rows. It is a sequence of pieces, each of 128 columns. A piece is 32 runs: run 4g +
// t is columns 32t to 32t + 31 of row g, which is one block or group of a quantised format. Each
// field is stored for all 32 runs before the next begins:
//
//     codes        16 bytes x 32, as often as they fit; then 4 bytes x 32 for each word left
//     own scale     2 bytes x 32       in quantised formats
//     more scales   4 bytes x 16 or 8  see Scales
//
// Codes lie in one or two planes. In a plane of w bits, a word holds 16 / w pairs of columns: the
// first of each pair in the low half, and the second at the same place in the high half.
//
// A thread holds one run of each of two strips, and that is its share of eight 16 by 16 operands of
// a matrix instruction. The columns then come in another order than the instruction counts them, so
// the activations are put in that order too. Rows and columns are padded with zeros.
namespace weft::gpu {

inline constexpr int kStripRows = 8;
inline constexpr int kPieceColumns = 128;
inline constexpr int kRunColumns = 32;
inline constexpr int kPieceRuns = 32;
inline constexpr int kRowRuns = kPieceColumns / kRunColumns;

// Kernels are compiled for each of these. Bits8 is signed, and Table4 indexes signed bytes.
enum class Codes { F32, F16, BF16, Bits8, Bits6, Bits5, Bits4, Table4, Bits3, Bits2 };

// Also the words in a run.
constexpr int code_bits(Codes codes) {
  constexpr int kBits[] = {32, 16, 16, 8, 6, 5, 4, 4, 3, 2};
  return kBits[static_cast<int>(codes)];
}

constexpr bool has_scales(Codes codes) { return code_bits(codes) <= 8; }
constexpr int low_plane_bits(Codes codes) {
  return code_bits(codes) == 8 ? 8 : code_bits(codes) >= 4 ? 4 : 2;
}

// What a run's own scale field holds. From SubScales on, `more` is its row's scale and min_scale.
enum class Scales {
  F16,
  BF16,
  F16WithMin,      // `more` has the minimums of two runs.
  SubScales,       // A signed byte for each half of the run.
  SubScaleAndMin,  // A byte each.
  Nibbles,         // For each half of the run, the sub-scale and above it the sub-minimum.
};

constexpr int runs_sharing_more(Scales scales) { return scales == Scales::F16WithMin ? 2 : 4; }

constexpr int piece_bytes_of(Codes codes, Scales scales) {
  int bytes = 4 * code_bits(codes) * kPieceRuns;
  if (has_scales(codes)) bytes += 2 * kPieceRuns;
  if (scales >= Scales::F16WithMin) bytes += 4 * kPieceRuns / runs_sharing_more(scales);
  return bytes;
}

// Whether any format has both.
constexpr bool go_together(Codes codes, Scales scales) {
  using enum Scales;
  switch (codes) {
    case Codes::Bits2: return scales == Nibbles;
    case Codes::Bits3:
    case Codes::Bits6: return scales == SubScales;
    case Codes::Bits4:
    case Codes::Bits5: return scales == F16 || scales == F16WithMin || scales == SubScaleAndMin;
    case Codes::Table4: return scales == F16 || scales == BF16 || scales == SubScales;
    default: return scales == F16;
  }
}

struct PackedFormat {
  Codes codes = Codes::F32;
  Scales scales = Scales::F16;
  int offset = 0;  // Of unsigned codes: value = code - offset.
  int piece_bytes = 0;
  uint32_t table[4] = {};
};

struct PackedShape {
  PackedFormat format;
  int rows = 0;
  int columns = 0;

  constexpr int strips() const { return (rows + kStripRows - 1) / kStripRows; }
  constexpr int pieces() const { return (columns + kPieceColumns - 1) / kPieceColumns; }
  constexpr size_t strip_bytes() const { return size_t{1} * pieces() * format.piece_bytes; }
  constexpr size_t bytes() const { return strips() * strip_bytes(); }
};

}  // namespace weft::gpu
