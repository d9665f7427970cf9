// The matrix step, C[8][LANES] += A[8][16] B[16][LANES], by a team of LANES work-items. Lane n has
// column n of B and of C. It has three bodies:
//
//     DPAS             the built-in, on a sub-group of 8 or 16
//     LANES > 1        the same operands in the same lanes, on shuffles
//     LANES == 1       a work-item by itself, in f32, for devices with no sub-groups
//
// In a sub-group, component m of A has row m: columns 2n and 2n + 1 in lane n of 8, or column n in
// lane n of 16. That is what a block read makes of a tile that is stored row by row.

#if LANES == 1

#define TEAM_KERNEL(items) __attribute__((reqd_work_group_size(items, 1, 1))) kernel
#define LANE 0
#define TEAM ITEM
#define B_WORDS 16

typedef struct {
  float16 rows[8];
} TileA;
typedef float16 TileB;

#define DEFINE_LOAD(name, Type, row)                    \
  INLINE TileA name(global const Type* tile) {          \
    TileA a;                                            \
    UNROLL for (int m = 0; m < 8; ++m) a.rows[m] = row; \
    return a;                                           \
  }
DEFINE_LOAD(load_floats, float, vload16(m, tile))
DEFINE_LOAD(load_codes, char, convert_float16(vload16(m, tile)))
#if BF16
DEFINE_LOAD(load_halves, ushort, from_pairs(vload8(m, (global const uint*)tile)))
#else
DEFINE_LOAD(load_halves, ushort, vload_half16(m, (global const half*)tile))
#endif

INLINE TileA first_columns(TileA a, int count) {
  const int16 is_kept = (int16)(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15) < count;
  UNROLL for (int m = 0; m < 8; ++m) a.rows[m] = select((float16)0, a.rows[m], is_kept);
  return a;
}

INLINE TileB make_b(float16 column) { return column; }
INLINE void store_b(local uint* tile, TileB b) { vstore16(as_uint16(b), 0, tile); }
INLINE TileB load_b(local const uint* tile) { return as_float16(vload16(0, tile)); }

INLINE float8 matrix_step(TileA a, TileB b, float8 c) {
  float8 folded[8];
  UNROLL for (int m = 0; m < 8; ++m) folded[m] = a.rows[m].lo * b.lo + a.rows[m].hi * b.hi;
  UNROLL for (int count = 4; count > 0; count /= 2) {
    UNROLL for (int m = 0; m < count; ++m) {
      const float16 both = (float16)(folded[2 * m], folded[2 * m + 1]);
      folded[m] = both.even + both.odd;
    }
  }
  return c + folded[0];
}

#else

#define TEAM_KERNEL(items)                           \
  __attribute__((reqd_work_group_size(items, 1, 1))) \
  __attribute__((intel_reqd_sub_group_size(LANES))) kernel
#define LANE ((int)get_sub_group_local_id())
#define TEAM ((int)get_sub_group_id())
#define B_WORDS (8 * LANES)

typedef uint8 TileB;

#if LANES == 8

typedef uint8 TileA;
#define BUILT_IN_A as_int8

INLINE TileA load_halves(global const ushort* tile) {
  return intel_sub_group_block_read8((global const uint*)tile);
}

INLINE TileA load_codes(global const char* tile) {
  const ushort8 pairs = intel_sub_group_block_read_us8((global const ushort*)tile);
  return codes_to_pairs(as_char16(pairs));
}

INLINE TileA first_columns(TileA a, int count) {
  return a & ((2 * LANE < count ? 0xffffu : 0) | (2 * LANE + 1 < count ? 0xffff0000u : 0));
}

INLINE float16 own_columns(TileA a) { return from_pairs(a); }

#else

typedef ushort8 TileA;
#define BUILT_IN_A as_short8

INLINE TileA load_halves(global const ushort* tile) { return intel_sub_group_block_read_us8(tile); }

INLINE TileA load_codes(global const char* tile) {
  const char8 codes = as_char8(intel_sub_group_block_read_uc8((global const uchar*)tile));
  return as_ushort8(codes_to_pairs((char16)(codes, codes)).lo);
}

INLINE TileA first_columns(TileA a, int count) { return a & (ushort)(LANE < count ? 0xffff : 0); }

INLINE float8 own_columns(TileA a) { return from_pairs((uint8)(as_uint4(a), (uint4)0)).lo; }

#endif

INLINE TileB make_b(float16 column) { return to_pairs(column); }

#ifdef cl_intel_subgroup_local_block_io
INLINE void store_b(local uint* tile, TileB b) { intel_sub_group_block_write8(tile, b); }
INLINE TileB load_b(local const uint* tile) { return intel_sub_group_block_read8(tile); }
#else
INLINE void store_b(local uint* tile, TileB b) {
  ((local uint4*)tile)[LANE] = b.lo;
  ((local uint4*)tile)[LANES + LANE] = b.hi;
}
INLINE TileB load_b(local const uint* tile) {
  return (uint8)(((local const uint4*)tile)[LANE], ((local const uint4*)tile)[LANES + LANE]);
}
#endif

INLINE float8 matrix_step(TileA a, TileB b, float8 c) {
#if DPAS && BF16
  return intel_sub_group_bf16_bf16_matrix_mad_k16(BUILT_IN_A(a), as_int8(b), c);
#elif DPAS
  return intel_sub_group_f16_f16_matrix_mad_k16(BUILT_IN_A(a), as_int8(b), c);
#else
  float column[16];
  vstore16(from_pairs(b), 0, column);
  float8 sum = 0;
  UNROLL for (int lane = 0; lane < LANES; ++lane) {
#if LANES == 8
    sum += intel_sub_group_shuffle(own_columns(a).even, lane) * column[2 * lane];
    sum += intel_sub_group_shuffle(own_columns(a).odd, lane) * column[2 * lane + 1];
#else
    sum += intel_sub_group_shuffle(own_columns(a), lane) * column[lane];
#endif
  }
  return c + sum;
#endif
}

#endif
