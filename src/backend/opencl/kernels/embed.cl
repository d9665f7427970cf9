// op::Embed. A work-group has a token, and a work-item a run.

#include "common.cl"
#include "halves.cl"

#include "weights.cl"

KERNEL void embed(global const uchar* matrix, global const int* tokens, global const int* previous,
                  int columns, float scale, global float* out) {
  int token = tokens[GROUP(0)];
  if (token < 0) token = max(0, previous[-1 - token]);
  out += (size_t)GROUP(0) * columns;
  for (int first = ITEM * RUN_COLUMNS; first < columns; first += ITEMS * RUN_COLUMNS) {
    const Run run = load_run(matrix, ceil_div(columns, PIECE_COLUMNS), token, first / RUN_COLUMNS);
    float values[RUN_COLUMNS];
    UNROLL for (int side = 0; side < 2; ++side) vstore16(half_of(&run, side) * scale, side, values);
    UNROLL for (int i = 0; i < RUN_COLUMNS; ++i) {
      if (first + i < columns) out[first + i] = values[i];
    }
  }
}
