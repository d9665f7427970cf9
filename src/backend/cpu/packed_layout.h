#pragma once

#include <cstddef>

#include "base/arithmetic.h"
#include "formats/quant_format.h"

// How the CPU keeps a matrix. A vector lane is an output row, so kernels broadcast activations and
// never sum across lanes.
//
// A panel is one vector's worth of rows. It is a sequence of blocks, and a block is a sequence of
// fields, each stored for all the panel's rows before the next begins:
//
//     scale       2 bytes x rows
//     min_scale   2 bytes x rows                 if the format has a minimum
//     word 0      4 bytes x rows                 sub-scales, sub-minimums, then codes
//     word 1 ...
//
// A word holds bits of one or more quads: four consecutive weights, one in each byte, which is
// what a byte dot product takes. Float formats have blocks of 32 and no scales. A word is one f32
// or two bf16; f16 is stored in 2-byte fields.
//
// A strip is kStripPanels panels, and is the unit of work. Its panels lie far apart, in separate
// regions, so that a thread that walks along the strips reads that many sequential streams.
// Hardware prefetchers fetch several streams faster than they fetch one.
namespace weft::cpu {

inline constexpr int kMaxLanes = 16;
inline constexpr int kStripPanels = 4;
inline constexpr int kQuadsPerRun = 8;  // Codes are packed in runs of 32.

// Some bits of every code in a run, in `width` words: quad q is in word q % width, at bit
// q / width * width of each byte.
struct BitPlane {
  int width = 0;
  int first_word = 0;  // In the run.
  int first_bit = 0;   // In the code.

  constexpr int word(int quad) const { return first_word + quad % width; }
  constexpr int shift(int quad) const { return quad / width * width; }
  constexpr unsigned mask() const { return ((1u << width) - 1) * 0x01010101u; }
};

struct PackedLayout {
  int block = 32;
  int halves = 0;  // 2-byte fields.
  int words = 0;
  int first_min_word = 0;  // Sub-scales start at word 0. Nibble scales share theirs.
  int first_code_word = 0;
  BitPlane low;
  BitPlane high;  // Of width 0 if one plane holds the code.

  constexpr size_t row_bytes() const { return 2 * halves + 4 * words; }
};

constexpr PackedLayout packed_layout(DType type) {
  if (type == DType::F16) return {.halves = 32};
  if (!is_quantized(type)) return {.words = 8 * info(type).block_bytes};
  const QuantFormat format = quant_format(type);
  const int scale_words = format.groups() / 4;
  const int first_min_word = format.has_min && !format.nibble_scales ? scale_words : 0;
  const int first_code_word = first_min_word + scale_words;
  const int low_width = format.code_bits == 8 ? 8 : format.code_bits >= 4 ? 4 : 2;
  return {.block = format.block,
          .halves = format.has_min ? 2 : 1,
          .words = first_code_word + format.block / 32 * format.code_bits,
          .first_min_word = first_min_word,
          .first_code_word = first_code_word,
          .low = {.width = low_width},
          .high = {format.code_bits - low_width, low_width, low_width}};
}

// The sizes of a packed matrix. Rows and columns are padded with zeros.
struct PackedShape {
  DType type = DType::F32;
  int panel_rows = 0;
  int blocks = 0;
  int strips = 0;

  constexpr PackedShape(DType packed_type, int lanes, int rows, int columns)
      : type(packed_type),
        panel_rows(lanes),
        blocks(ceil_div(columns, packed_layout(type).block)),
        strips(ceil_div(rows, strip_rows())) {}

  constexpr int strip_rows() const { return kStripPanels * panel_rows; }
  constexpr size_t panel_bytes() const {
    return packed_layout(type).row_bytes() * panel_rows * blocks;
  }
  constexpr size_t bytes() const { return panel_bytes() * kStripPanels * strips; }
};

}  // namespace weft::cpu
