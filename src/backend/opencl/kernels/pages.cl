// A page holds, for each KV head in turn, its keys, its values and, in 8 bits, the scales of both.
// Keys and values are cut into the tiles of 8 by 16 that a matrix step takes as A, each in one
// piece, so that a block read needs no shuffle. Values are transposed:
//
//     keys     [4 times 8 tokens][HEAD / 16][8 tokens][16 elements]
//     values   [2 times 16 tokens][HEAD / 8][8 elements][16 tokens]
//
// The host gives HEAD, CACHE_BYTES for an element, and BLOCK_PAGES for a block of the tables.

#if CACHE_BYTES == 4
typedef float Cached;
#elif CACHE_BYTES == 2
typedef ushort Cached;
#else
typedef char Cached;
#endif

#define VALUES (PAGE_TOKENS * HEAD)
#define SCALES (2 * VALUES)
#define HEAD_BYTES (SCALES * CACHE_BYTES + (CACHE_BYTES == 1 ? 2 * PAGE_TOKENS * 4 : 0))

INLINE int key_index(int token, int element) {
  return token / 8 * 8 * HEAD + element / 16 * 128 + token % 8 * 16 + element % 16;
}

INLINE int value_index(int token, int element) {
  return VALUES + token / 16 * 16 * HEAD + element * 16 + token % 16;
}

// One KV head of one layer of one sequence.
typedef struct {
  global uchar* pool;
  global const int* table;
  int layers;
  int kv_heads;
  int kv_head;
} Heads;

INLINE global Cached* head_at(Heads heads, uint position) {
  const uint part = position / PAGE_TOKENS;
  const int page = heads.table[part / BLOCK_PAGES * heads.layers];
  const int before = part % BLOCK_PAGES * heads.kv_heads + heads.kv_head;
  return (global Cached*)(heads.pool + page_offset(page) + before * HEAD_BYTES);
}
