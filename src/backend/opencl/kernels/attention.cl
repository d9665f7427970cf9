// Paged flash attention. K and V are the matrix step's A, straight from their pages, and queries
// are its B. So a lane owns its queries throughout: the softmax needs no shuffle, and weights are
// already laid out as the next B.
//
// A work-group has SLICES teams for each of its QUERY_TEAMS sets of queries:
//
//     scores   = K Q       a slice has SLICE_KEYS of the tile's keys, and the whole head
//     sums    += V' P      a slice has part of the head, and all of the tile's keys
//
// Weights P cross from one to the other in local memory. The loop is pipelined: a tile's values are
// added during the next tile's turn, so one barrier a tile serves both the maximums and the
// weights. Prefill is bound by the matrix units, and decode, with its keys split, by memory.

#include "common.cl"
#include "halves.cl"
#include "matrix.cl"
#include "step.cl"

#include "attention_work.cl"
#include "pages.cl"

#define TILE_BLOCKS (QUERY_TEAMS * QUERY_BLOCKS)
#define TILE_QUERIES (TILE_BLOCKS * LANES)
#define TILE_KEYS (SLICES * SLICE_KEYS)
#define KEY_BLOCKS (SLICE_KEYS / 8)
#define SUM_BLOCKS ((HEAD / 8 + SLICES - 1) / SLICES)
#define SLICE (TEAM / QUERY_TEAMS)
#define FIRST_BLOCK (TEAM % QUERY_TEAMS * QUERY_BLOCKS)
#define QUERY(q) ((FIRST_BLOCK + (q)) * LANES + LANE)

#define EACH(index, count) UNROLL for (int index = 0; index < (count); ++index)

#if CACHE_BYTES == 4
#define load_cached load_floats
#elif CACHE_BYTES == 2
#define load_cached load_halves
#else
#define load_cached load_codes
#endif

// For each of a lane's queries. With 8-bit values a weight includes its value's scale, so the
// weights in `sums` are relative to another power of two than those in `total`.
typedef struct {
  int last_key[QUERY_BLOCKS];
  int first_key[QUERY_BLOCKS];
  float exponent[QUERY_BLOCKS];  // Of `total`.
  float total[QUERY_BLOCKS];     // Over this slice's keys.
  float level[QUERY_BLOCKS];     // The exponent of `sums`, which the slices agree on.
  float8 scores[QUERY_BLOCKS][KEY_BLOCKS];
  float8 sums[QUERY_BLOCKS][SUM_BLOCKS];
} Lane;

typedef uint Weights[TILE_BLOCKS][TILE_KEYS / 16][B_WORDS];

INLINE float largest_of(const float8 values[KEY_BLOCKS]) {
  float8 x = values[0];
  EACH(k, KEY_BLOCKS) if (k > 0) x = fmax(x, values[k]);
  const float4 y = fmax(x.lo, x.hi);
  return fmax(fmax(y.x, y.y), fmax(y.z, y.w));
}

INLINE float sum_of(const float8 values[KEY_BLOCKS]) {
  float8 x = values[0];
  EACH(k, KEY_BLOCKS) if (k > 0) x += values[k];
  const float4 y = x.lo + x.hi;
  return (y.x + y.y) + (y.z + y.w);
}

INLINE void score(Lane* own, global const Cached* head, int token,
                  local const uint (*queries)[HEAD / 16][B_WORDS]) {
  EACH(q, QUERY_BLOCKS) EACH(k, KEY_BLOCKS) own->scores[q][k] = 0;
  global const Cached* keys = head + token * HEAD;
  UNROLL for (int step = 0; step < HEAD / 16; ++step) {
    TileB b[QUERY_BLOCKS];
    EACH(q, QUERY_BLOCKS) b[q] = load_b(queries[FIRST_BLOCK + q][step]);
    UNROLL for (int k = 0; k < KEY_BLOCKS; ++k) {
      const TileA a = load_cached(keys + key_index(8 * k, 16 * step));
      UNROLL for (int q = 0; q < QUERY_BLOCKS; ++q) {
        own->scores[q][k] = matrix_step(a, b[q], own->scores[q][k]);
      }
    }
  }
#if CACHE_BYTES == 1
  global const float* scales = (global const float*)(head + SCALES) + token;
  EACH(k, KEY_BLOCKS) EACH(q, QUERY_BLOCKS) own->scores[q][k] *= vload8(k, scales);
#endif
}

// The built-in has branches, and takes too many registers.
INLINE float8 short_tanh(float8 x) {
  const float8 y = x * x;
  const float8 series =
      x + x * y * (-1.0f / 3 + y * (2.0f / 15 + y * (-17.0f / 315 + y * (62.0f / 2835))));
  return select(1 - 2 * FAST_INVERSE(FAST_EXP2(2 * LOG2_E * x) + 1), series, y < 0.09f);
}

INLINE uint bits_below(int count) { return count >= 32 ? ~0u : (1u << max(count, 0)) - 1; }

// By a minimum with plus or minus infinity, since a GPU has too few flags for so many comparisons.
// A NaN that is seen becomes infinity, which spoils the softmax just as well.
INLINE void mask(Lane* own, int first_key) {
  EACH(q, QUERY_BLOCKS) {
    const uint unseen =
        bits_below(own->first_key[q] - first_key) | ~bits_below(own->last_key[q] + 1 - first_key);
    EACH(k, KEY_BLOCKS) {
      const uint8 signs = (uint8)unseen
                          << ((uint8)(31, 30, 29, 28, 27, 26, 25, 24) - (uint)(8 * k));
      own->scores[q][k] = fmin(own->scores[q][k], as_float8((signs & 0x80000000) | 0x7f800000));
    }
  }
}

INLINE void exponentiate(Lane* own, int q, float exponent) {
  EACH(k, KEY_BLOCKS) own->scores[q][k] = FAST_EXP2(own->scores[q][k] - exponent);
  own->total[q] = own->total[q] * FAST_EXP2(own->exponent[q] - exponent) + sum_of(own->scores[q]);
  own->exponent[q] = exponent;
}

// The two halves of the softmax. Between them the slices take the largest of their levels.
#if CACHE_BYTES == 1

INLINE float propose_level(Lane* own, int q, global const Cached* head, int token) {
  exponentiate(own, q, fmax(own->exponent[q], largest_of(own->scores[q])));
  global const float* scales = (global const float*)(head + SCALES) + PAGE_TOKENS + token;
  EACH(k, KEY_BLOCKS) {  // An unseen key's scale may be anything.
    const float8 weights = own->scores[q][k];
    own->scores[q][k] = select(weights * vload8(k, scales), (float8)0, weights == 0);
  }
  const int heaviest = (as_int(fmax(largest_of(own->scores[q]), 1e-30f)) >> 23) - 126;
  return ceil(own->exponent[q]) + heaviest;
}

INLINE void weigh(Lane* own, int q, float level) {
  const float factor = FAST_EXP2(own->exponent[q] - level);
  EACH(k, KEY_BLOCKS) own->scores[q][k] *= factor;
}

#else

INLINE float propose_level(Lane* own, int q, global const Cached* head, int token) {
  return largest_of(own->scores[q]);
}

INLINE void weigh(Lane* own, int q, float level) { exponentiate(own, q, level); }

#endif

// For 16 keys, of which only `count` are there. What follows them in the page may be NaN.
INLINE void add_step(Lane* own, global const Cached* values, local const Weights* weights, int step,
                     int count) {
  TileB b[QUERY_BLOCKS];
  EACH(q, QUERY_BLOCKS) b[q] = load_b((*weights)[FIRST_BLOCK + q][step]);
  UNROLL for (int s = 0; s < SUM_BLOCKS; ++s) {
    const int block = SLICE * SUM_BLOCKS + s;
    TileA a = load_cached(values + 128 * (HEAD / 8 % SLICES ? min(block, HEAD / 8 - 1) : block));
    if (count < 16) a = first_columns(a, count);
    UNROLL for (int q = 0; q < QUERY_BLOCKS; ++q) {
      own->sums[q][s] = matrix_step(a, b[q], own->sums[q][s]);
    }
  }
}

INLINE void add_tile(Lane* own, Heads heads, int first_key, local const Weights* weights) {
  UNROLL for (int page = 0; page < TILE_KEYS / PAGE_TOKENS; ++page) {
    global const Cached* head = head_at(heads, first_key + page * PAGE_TOKENS);
    UNROLL for (int step = 0; step < 2; ++step) {
      add_step(own, head + value_index(16 * step, 0), weights, 2 * page + step, 16);
    }
  }
}

INLINE void add_last_tile(Lane* own, Heads heads, int first_key, int end_key,
                          local const Weights* weights) {
  for (int key = first_key; key < end_key; key += 16) {
    add_step(own, head_at(heads, key) + value_index(key & 16, 0), weights, (key - first_key) / 16,
             end_key - key);
  }
}

TEAM_KERNEL(SLICES * QUERY_TEAMS * LANES)
void attend(AttendShape a, global const Sequence* sequences, global const int* tables,
            global uchar* pool, global const float* q_rows, global const float* sinks,
            global const float* gate, global float* out, global float* partials) {
  local uint queries[TILE_BLOCKS][HEAD / 16][B_WORDS] __attribute__((aligned(64)));
  local Weights weights[2] __attribute__((aligned(64)));
  local float levels[2][SLICES][TILE_QUERIES];
  const Work work = find_work(a, sequences);
  if (work.queries == 0) return;
  const Heads heads = {pool, tables + work.sequence.pages + a.layer, a.layers, a.kv_heads,
                       work.kv_head};

  Lane own;
  EACH(q, QUERY_BLOCKS) {
    const int query = min(QUERY(q), work.queries - 1);
    global const float* row = q_rows + offset_of(a, work, query);
    for (int step = SLICE; step < HEAD / 16; step += SLICES) {
      store_b(queries[FIRST_BLOCK + q][step], make_b(vload16(step, row) * a.scale));
    }
    own.first_key[q] = position_of(a, work, query) + 1 - a.window;
    own.last_key[q] = min(position_of(a, work, query), work.end_key - 1);
    own.exponent[q] = own.level[q] = NO_EXPONENT;
    own.total[q] = 0;
    EACH(s, SUM_BLOCKS) own.sums[q][s] = 0;
  }
  const int first_seen_by_all = position_of(a, work, work.queries - 1) + 1 - a.window;
  const int end_seen_by_all = min(position_of(a, work, 0) + 1, work.end_key);
  LOCAL_BARRIER();

  int side = 0;
  int tile = work.first_key;
  for (; tile < work.end_key; tile += TILE_KEYS, side ^= 1) {
    // A slice beyond the end repeats the last keys, and masks them.
    const int first_key = tile + SLICE * SLICE_KEYS;
    const int read_key = min(first_key, work.end_key - 1) & -SLICE_KEYS;
    global const Cached* head = head_at(heads, read_key);
    const int token = read_key & (PAGE_TOKENS - 1);
    score(&own, head, token, queries);
#if SOFT_CAP
    EACH(q, QUERY_BLOCKS) EACH(k, KEY_BLOCKS) {
      own.scores[q][k] = a.soft_cap * short_tanh(own.scores[q][k] * (1 / a.soft_cap));
    }
#endif
    if (first_key < first_seen_by_all || first_key + SLICE_KEYS > end_seen_by_all) {
      mask(&own, first_key);
    }
    EACH(q, QUERY_BLOCKS) levels[side][SLICE][QUERY(q)] = propose_level(&own, q, head, token);
    LOCAL_BARRIER();

    float kept[QUERY_BLOCKS];
    EACH(q, QUERY_BLOCKS) {
      float level = own.level[q];
      EACH(slice, SLICES) level = fmax(level, levels[side][slice][QUERY(q)]);
      kept[q] = FAST_EXP2(own.level[q] - level);
      own.level[q] = level;
      weigh(&own, q, level);
      EACH(step, KEY_BLOCKS / 2) {
        store_b(weights[side][FIRST_BLOCK + q][SLICE * KEY_BLOCKS / 2 + step],
                make_b((float16)(own.scores[q][2 * step], own.scores[q][2 * step + 1])));
      }
    }
    if (tile > work.first_key) add_tile(&own, heads, tile - TILE_KEYS, &weights[side ^ 1]);
    EACH(q, QUERY_BLOCKS) EACH(s, SUM_BLOCKS) own.sums[q][s] *= kept[q];
  }
  LOCAL_BARRIER();
  EACH(q, QUERY_BLOCKS) {
    levels[0][SLICE][QUERY(q)] = own.exponent[q];
    levels[1][SLICE][QUERY(q)] = own.total[q];
  }
  add_last_tile(&own, heads, max(tile - TILE_KEYS, work.first_key), work.end_key,
                &weights[side ^ 1]);
  LOCAL_BARRIER();

  float factors[QUERY_BLOCKS];
  EACH(q, QUERY_BLOCKS) {
    const int query = min(QUERY(q), work.queries - 1);
    float exponent = NO_EXPONENT;
    float total = 0;
    EACH(slice, SLICES) exponent = fmax(exponent, levels[0][slice][query]);
    EACH(slice, SLICES)
    total += levels[1][slice][query] * FAST_EXP2(levels[0][slice][query] - exponent);
    factors[q] = FAST_EXP2(own.level[q] - exponent);
    if (work.splits == 1) {
      factors[q] *= final_factor(sinks, head_of(a, work, query), exponent, total);
    } else if (SLICE == 0 && query == QUERY(q)) {
      vstore2((float2)(exponent, total), 0,
              partials + partial_of(a, work, work.split, query) + HEAD);
    }
  }
  EACH(q, QUERY_BLOCKS) {
    if (QUERY(q) >= work.queries) continue;
    global float* to = work.splits == 1 ? out + offset_of(a, work, QUERY(q))
                                        : partials + partial_of(a, work, work.split, QUERY(q));
    EACH(s, SUM_BLOCKS) {
      const int block = SLICE * SUM_BLOCKS + s;
      if (block < HEAD / 8) vstore8(own.sums[q][s] * factors[q], block, to);
    }
  }
  // Apart, since it would not fit in registers beside the sums.
  if (!gate || work.splits > 1) return;
  ROLLED for (int i = 0; i < QUERY_BLOCKS * SUM_BLOCKS; ++i) {
    const int query = QUERY(i / SUM_BLOCKS);
    const int block = SLICE * SUM_BLOCKS + i % SUM_BLOCKS;
    if (query >= work.queries || block >= HEAD / 8) continue;
    const size_t at = offset_of(a, work, query) + 8 * block;
    write_result(out, gate, at, vload8(0, out + at));
  }
}
