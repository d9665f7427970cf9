// Products of 64 rows by GROUP_TOKENS tokens on the matrix step, bound by the matrix units.
// Activations are its A, and a lane owns a row of weights, whose run is two of its B. The
// work-group decodes STAGE_RUNS runs of each row into local memory, once for all tokens, while the
// last stage is being multiplied.

#include "common.cl"
#include "halves.cl"
#include "matrix.cl"

#include "weights.cl"

#include "product_work.cl"

#define SIDE_ROWS 32
#define SIDE_BLOCKS (SIDE_ROWS / LANES)
// A team has ROW_BLOCKS of LANES rows on each side, and TOKEN_BLOCKS of 8 tokens.
#define ROW_TEAMS (SIDE_BLOCKS / ROW_BLOCKS)
#define TEAMS (ROW_TEAMS * GROUP_TOKENS / (8 * TOKEN_BLOCKS))
#define STAGE_RUNS (LANES == 1 ? 1 : 2)

#if LANES == 1
typedef float Input;
#define load_input load_floats
#else
typedef ushort Input;
#define load_input load_halves
#endif

typedef uint Stage[2 * SIDE_BLOCKS][2 * STAGE_RUNS][B_WORDS];

INLINE void decode_stage(ProductShape a, const Work* work, int first_run, local Stage* stage) {
  ROLLED for (int task = TEAM; task < 2 * SIDE_BLOCKS * STAGE_RUNS; task += TEAMS) {
    const int block = task / STAGE_RUNS;
    const int own = task % STAGE_RUNS;
    const Run run =
        run_of(a, work, block / SIDE_BLOCKS, block % SIDE_BLOCKS * LANES + LANE, first_run + own);
    UNROLL for (int side = 0; side < 2; ++side) {
#if BITS == 16 && LANES > 1
      store_b((*stage)[block][2 * own + side], vload8(side, run.words));
#else
      store_b((*stage)[block][2 * own + side], make_b(half_of(&run, side)));
#endif
    }
  }
}

TEAM_KERNEL(TEAMS* LANES)
void tiled(PRODUCT_PARAMETERS, global const Input* in) {
  local Stage stages[2] __attribute__((aligned(64)));
  const Work work = FIND_WORK(SIDE_ROWS, GROUP(1), GROUP(0));
  if (work.group.tokens == 0) return;
  const int first_block = TEAM % ROW_TEAMS * ROW_BLOCKS;
  const int first_token = TEAM / ROW_TEAMS * TOKEN_BLOCKS * 8;
  const int runs = a.pieces * ROW_RUNS;

  float8 sums[TOKEN_BLOCKS * ROW_BLOCKS * 2];  // By tokens, then rows, then side.
  global const Input* tiles[TOKEN_BLOCKS];
  UNROLL for (int t = 0; t < TOKEN_BLOCKS; ++t) {
    UNROLL for (int i = 0; i < 2 * ROW_BLOCKS; ++i) sums[t * ROW_BLOCKS * 2 + i] = 0;
    const int token = min(first_token + 8 * t, work.group.tokens - 1) & -8;
    tiles[t] = in + (size_t)(work.group.first + token) * runs * RUN_COLUMNS;
  }

  decode_stage(a, &work, 0, &stages[0]);
  for (int run = 0, side = 0; run < runs; run += STAGE_RUNS, side ^= 1) {
    LOCAL_BARRIER();
    if (run + STAGE_RUNS < runs) decode_stage(a, &work, run + STAGE_RUNS, &stages[side ^ 1]);
    if (first_token >= work.group.tokens) continue;
    ROLLED for (int step = 0; step < 2 * STAGE_RUNS; ++step) {
      TileB b[2 * ROW_BLOCKS];
      UNROLL for (int i = 0; i < 2 * ROW_BLOCKS; ++i) {
        b[i] = load_b(stages[side][i % 2 * SIDE_BLOCKS + first_block + i / 2][step]);
      }
      UNROLL for (int t = 0; t < TOKEN_BLOCKS; ++t) {
        const TileA x = load_input(tiles[t] + (2 * run + step) * 128);
        UNROLL for (int i = 0; i < 2 * ROW_BLOCKS; ++i) {
          sums[t * ROW_BLOCKS * 2 + i] = matrix_step(x, b[i], sums[t * ROW_BLOCKS * 2 + i]);
        }
      }
    }
  }

  // Chosen and rotated into place, since an index that varies would put the sums in memory.
  ROLLED for (int i = 0; i < TOKEN_BLOCKS * ROW_BLOCKS; ++i) {
    float8 first = sums[0];
    float8 second = sums[1];
    UNROLL for (int j = 1; j < TOKEN_BLOCKS * ROW_BLOCKS; ++j) {
      first = i == j ? sums[2 * j] : first;
      second = i == j ? sums[2 * j + 1] : second;
    }
    const int place = (first_block + i % ROW_BLOCKS) * LANES + LANE;
    ROLLED for (int m = 0; m < 8; ++m) {
      finish(a, &work, first_token + i / ROW_BLOCKS * 8 + m, place, (float2)(first.s0, second.s0));
      first = first.s12345670;
      second = second.s12345670;
    }
  }
}
