// Reads and decodes the runs of gpu/matrix/packed_format.h. The host gives BITS, SCALES, OFFSET and
// PIECE_BYTES, and for a table its four words.

#define STRIP_ROWS 8
#define PIECE_COLUMNS 128
#define PIECE_RUNS 32
#define ROW_RUNS 4
#define RUN_COLUMNS 32

#define SCALES_F16 0
#define SCALES_BF16 1
#define SCALES_F16_WITH_MIN 2
#define SCALES_SUB 3
#define SCALES_SUB_AND_MIN 4
#define SCALES_NIBBLES 5

#define LOW_BITS (BITS >= 8 ? 8 : BITS >= 4 ? 4 : 2)
#define HIGH_BITS (BITS - LOW_BITS)
#define HAS_MIN (SCALES == SCALES_F16_WITH_MIN || SCALES >= SCALES_SUB_AND_MIN)

// weight = step * value + min, for each half of the run.
typedef struct {
  uint words[BITS];
  float2 steps;
  float2 mins;
} Run;

// `run` counts along the row.
INLINE Run load_run(global const uchar* matrix, int pieces, uint row, uint run) {
  global const uint* words =
      (global const uint*)(matrix +
                           (size_t)(row / STRIP_ROWS * pieces + run / ROW_RUNS) * PIECE_BYTES);
  const int index = row % STRIP_ROWS * ROW_RUNS + run % ROW_RUNS;
  Run loaded;
  UNROLL for (int four = 0; four < BITS / 4; ++four) {
    vstore4(((global const uint4*)words)[four * PIECE_RUNS + index], four, loaded.words);
  }
  UNROLL for (int word = BITS / 4 * 4; word < BITS; ++word) {
    loaded.words[word] = words[word * PIECE_RUNS + index];
  }
  loaded.steps = loaded.mins = 0;
  if (BITS > 8) return loaded;

  global const uint* scales = words + BITS * PIECE_RUNS;
  const uint own = ((global const ushort*)scales)[index];
  const uint2 bytes = (uint2)(own & 0xff, own >> 8);
  float2 more = 0;
  if (SCALES >= SCALES_F16_WITH_MIN) {
    more =
        from_f16(scales[PIECE_RUNS / 2 + index / (SCALES == SCALES_F16_WITH_MIN ? 2 : ROW_RUNS)]);
  }
  if (SCALES == SCALES_NIBBLES) {
    loaded.steps = more.x * convert_float2(bytes & 15);
    loaded.mins = more.y * convert_float2(bytes >> 4);
  } else if (SCALES == SCALES_SUB) {
    loaded.steps = more.x * convert_float2(as_char2((ushort)own));
  } else if (SCALES == SCALES_SUB_AND_MIN) {
    loaded.steps = more.x * bytes.x;
    loaded.mins = more.y * bytes.y;
  } else {
    loaded.steps = SCALES == SCALES_BF16 ? from_bf16(own).x : from_f16(own).x;
    if (SCALES == SCALES_F16_WITH_MIN) loaded.mins = index % 2 == 0 ? more.x : more.y;
  }
  return loaded;
}

#if BITS <= 8

#ifdef TABLE_0
INLINE char table_value(uint code) {
  const uint word = code & 8 ? (code & 4 ? TABLE_3 : TABLE_2) : (code & 4 ? TABLE_1 : TABLE_0);
  return word >> 8 * (code & 3);
}
#endif

INLINE uint high_pair(const Run* run, int pair) {
#if HIGH_BITS > 0
  const uint bits = run->words[LOW_BITS + pair * HIGH_BITS / 16] >> pair * HIGH_BITS % 16;
  return (bits & ((1 << HIGH_BITS) - 1) * 0x10001) << LOW_BITS;
#else
  return 0;
#endif
}

// Four values, plus OFFSET, which one shift and one mask take from the low plane. They are of
// pairs i and j of the run's columns, in the order 2i, 2j, 2i + 1, 2j + 1. Quads 0 to 3 are the
// run's first half.
#define PAIR_STRIDE (8 / LOW_BITS)
INLINE int first_pair_of(int quad) { return quad / PAIR_STRIDE * PAIR_STRIDE + quad; }

INLINE char4 quad_of(const Run* run, int quad) {
  const int pair = first_pair_of(quad);
  const uint low = run->words[pair * LOW_BITS / 16] >> pair * LOW_BITS % 16;
  const uint codes = (low & ((1u << LOW_BITS) - 1) * 0x01010101) | high_pair(run, pair) |
                     high_pair(run, pair + PAIR_STRIDE) << 8;
#ifdef TABLE_0
  return (char4)(table_value(codes), table_value(codes >> 8), table_value(codes >> 16),
                 table_value(codes >> 24));
#else
  return as_char4(codes);
#endif
}

#endif

// 16 weights, as `dequantize` gives them.
INLINE float16 half_of(const Run* run, int side) {
#if BITS == 32
  return as_float16(vload16(side, run->words));
#elif BITS == 16
  return from_pairs(vload8(side, run->words));
#else
  float values[16];
  UNROLL for (int quad = 0; quad < 4; ++quad) {
    const float4 four = convert_float4(quad_of(run, 4 * side + quad)) - OFFSET;
    vstore2(four.even, first_pair_of(quad), values);
    vstore2(four.odd, first_pair_of(quad) + PAIR_STRIDE, values);
  }
  const float16 scaled = vload16(0, values) * (side ? run->steps.y : run->steps.x);
  return HAS_MIN ? scaled + (side ? run->mins.y : run->mins.x) : scaled;
#endif
}
