// Normalises activations, and puts them in the form that a product takes. A work-group has a token,
// and a work-item 32 columns. Rows are padded with zeros to whole pieces.
//
//     FLOATS                [slot][column]
//     TILES, FLOAT_TILES    [slot / 8][column / 16][slot % 8][column % 16]: the matrix step's A
//     BYTES                 [slot][column / 32] of ByteRun

#include "common.cl"
#include "halves.cl"

#include "byte_run.cl"

INLINE void store_run(global void* out, size_t slot, int runs, int run, const float x[32]) {
#if defined(BYTES)
  uint magnitude = 0;
  UNROLL for (int i = 0; i < 32; ++i) magnitude = max(magnitude, magnitude_bits(x[i]));
  const float largest = as_float(magnitude);
  const float factor = largest > 1e-30f ? 127 / largest : 0;
  ByteRun bytes = {.scale = largest / 127};
  UNROLL for (int quad = 0; quad < 8; ++quad) {
    const int i = quad / PAIR_STRIDE * PAIR_STRIDE + quad;
    const int j = i + PAIR_STRIDE;
    const float4 four = (float4)(x[2 * i], x[2 * j], x[2 * i + 1], x[2 * j + 1]);
    const int4 codes = convert_int4(rint(fmax(four * factor, -127)));
    bytes.quads[quad] = as_uint(convert_char4(codes));
    bytes.sums[quad / 4] += codes.x + codes.y + codes.z + codes.w;
  }
  ((global ByteRun*)out)[slot * runs + run] = bytes;
#else
  UNROLL for (int side = 0; side < 2; ++side) {
    const size_t in_tiles = ((slot / 8 * runs + run) * 2 + side) * 8 + slot % 8;
#if defined(TILES)
    ((global uint8*)out)[in_tiles] = to_pairs(vload16(side, x));
#elif defined(FLOAT_TILES)
    ((global float16*)out)[in_tiles] = vload16(side, x);
#else
    ((global float16*)out)[(slot * runs + run) * 2 + side] = vload16(side, x);
#endif
  }
#endif
}

// The arguments are those of Preparation in gpu/matrix/product.h.
KERNEL void prepare(global const float* in, global const float* norm, float epsilon, int columns,
                    int items_per_row, global const int* slots, global void* out) {
  local float space[MOST_ITEMS + 16];
  const int slot = slots ? slots[GROUP(0)] : GROUP(0);
  in += (size_t)(items_per_row > 0 ? GROUP(0) / items_per_row : slot) * columns;
  const float factor = inverse_rms(space, in, norm ? columns : 0, epsilon);
  const int runs = 4 * ceil_div(columns, 128);
  for (int run = ITEM; run < runs; run += ITEMS) {
    float x[32];
    UNROLL for (int i = 0; i < 32; ++i) {
      const int column = 32 * run + i;
      x[i] = column >= columns ? 0 : norm ? in[column] * factor * norm[column] : in[column];
    }
    store_run(out, slot, runs, run, x);
  }
}
