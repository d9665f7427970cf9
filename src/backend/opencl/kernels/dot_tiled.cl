// Products of 64 rows by GROUP_TOKENS tokens on integer dot products, for GPUs with no matrix
// units. The work-group unpacks a piece of each row to bytes in local memory, and a work-item sums
// two rows of each side for 8 tokens. It is bound by arithmetic.

#include "common.cl"
#include "halves.cl"

#include "weights.cl"

#include "dot.cl"
#include "product_work.cl"

#define SIDE_ROWS 32
#define ROW_ITEMS 16
#define ITEM_TOKENS 8

__attribute__((reqd_work_group_size(ROW_ITEMS * GROUP_TOKENS / ITEM_TOKENS, 1, 1))) kernel void
dot_tiled(PRODUCT_PARAMETERS, global const ByteRun* in) {
  local uint4 quads[ROW_RUNS][2][2 * SIDE_ROWS];
  local float4 scales[ROW_RUNS][2 * SIDE_ROWS];
  const Work work = FIND_WORK(SIDE_ROWS, GROUP(1), GROUP(0));
  if (work.group.tokens == 0) return;
  const int first_row = ITEM % ROW_ITEMS;
  const int first_token = ITEM / ROW_ITEMS * ITEM_TOKENS;
  const int runs = a.pieces * ROW_RUNS;
  in += (size_t)(work.group.first + first_token) * runs;

  float4 sums[ITEM_TOKENS] = {0};  // Rows 0 and 16 of the first side, and then of the second.
  for (int first_run = 0; first_run < runs; first_run += ROW_RUNS) {
    LOCAL_BARRIER();
    for (int task = ITEM; task < 2 * SIDE_ROWS * ROW_RUNS; task += ITEMS) {
      const int place = task / ROW_RUNS;
      const int run = task % ROW_RUNS;
      const ByteWeights w =
          bytes_of(run_of(a, &work, place / SIDE_ROWS, place % SIDE_ROWS, first_run + run));
      quads[run][0][place] = w.quads.lo;
      quads[run][1][place] = w.quads.hi;
      scales[run][place] = w.scales;
    }
    LOCAL_BARRIER();
    if (first_token >= work.group.tokens) continue;
    ROLLED for (int run = 0; run < ROW_RUNS; ++run) {
      ByteWeights w[4];
      UNROLL for (int i = 0; i < 4; ++i) {
        const int place = i * ROW_ITEMS + first_row;
        w[i] =
            (ByteWeights){(uint8)(quads[run][0][place], quads[run][1][place]), scales[run][place]};
      }
      UNROLL for (int token = 0; token < ITEM_TOKENS; ++token) {
        const ByteRun x = in[token * runs + first_run + run];
        sums[token] +=
            (float4)(run_dot(w[0], &x), run_dot(w[1], &x), run_dot(w[2], &x), run_dot(w[3], &x));
      }
    }
  }
  // The sums move down to where they are read, since an index that varies would put them in memory.
  ROLLED for (int token = first_token; token < first_token + ITEM_TOKENS; ++token) {
    ROLLED for (int i = 0; i < 2; ++i) {
      finish(a, &work, token, i * ROW_ITEMS + first_row, i ? sums[0].odd : sums[0].even);
    }
    UNROLL for (int j = 1; j < ITEM_TOKENS; ++j) sums[j - 1] = sums[j];
  }
}
