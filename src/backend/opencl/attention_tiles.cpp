#include "backend/opencl/attention_tiles.h"

#include <algorithm>

#include "base/error.h"

namespace weft::opencl {
namespace {

// For heads up to a size. With DPAS a lane has 256 registers, of which the sums take
// query_blocks * head_size / slices, and the scores query_blocks * slice_keys. Without, it has 128.
struct TilesForSize {
  int head_size;
  AttentionTile dpas_8;   // Arc A, with 64 KB of local memory.
  AttentionTile dpas_16;  // Xe2 and PVC, with 128 KB.
  AttentionTile shuffled;
  AttentionTile decode;
};

constexpr TilesForSize kAttentionTiles[] = {
    {64, {2, 8, 2, 32}, {2, 4, 2, 32}, {1, 4, 4, 16}, {1, 1, 4, 16}},
    {96, {2, 8, 2, 32}, {2, 4, 2, 32}, {1, 4, 6, 16}, {1, 1, 6, 16}},
    {128, {2, 4, 4, 32}, {2, 2, 4, 32}, {1, 4, 8, 16}, {1, 1, 8, 16}},
    {256, {2, 4, 4, 16}, {2, 4, 4, 16}, {1, 2, 16, 16}, {1, 1, 16, 16}},
    {512, {2, 2, 8, 16}, {2, 2, 8, 16}, {1, 1, 32, 16}, {1, 1, 32, 16}},
};

constexpr AttentionTile kPlainPrefill{4, 4, 4, 16};
constexpr AttentionTile kPlainDecode{4, 1, 4, 16};

AttentionTile listed_tile(const Target& target, int head_size, gpu::Phase phase, bool is_exact) {
  const bool is_decode = phase == gpu::Phase::Decode;
  if (is_exact) return is_decode ? kPlainDecode : kPlainPrefill;
  const TilesForSize& row =
      *std::ranges::lower_bound(kAttentionTiles, head_size, {}, &TilesForSize::head_size);
  AttentionTile tile = is_decode                  ? row.decode
                       : target.path == Path::Dot ? row.shuffled
                       : target.lanes == 8        ? row.dpas_8
                                                  : row.dpas_16;
  tile.lanes = target.lanes;
  return tile;
}

Program on_pages(std::string_view file, const Target& target, const PageShape& pages) {
  return Program(file, target)
      .define("HEAD", pages.head_size)
      .define("CACHE_BYTES", gpu::element_bytes(pages.type))
      .define("BLOCK_PAGES", pages.block_tokens / kPageTokens);
}

}  // namespace

// Queries, two tiles of weights, and two of levels.
size_t AttentionTile::local_bytes(int head_size) const {
  const size_t operand_bytes = lanes == 1 ? 4 : 2;
  return queries() * ((head_size + 2 * keys()) * operand_bytes + 2 * sizeof(float) * slices);
}

AttentionTile attention_tile(const Target& target, int head_size, gpu::Phase phase, bool is_exact) {
  AttentionTile tile = listed_tile(target, head_size, phase, is_exact);
  while (tile.items() > target.max_items || tile.local_bytes(head_size) > target.local_bytes) {
    if (tile.query_teams > 1) {
      tile.query_teams /= 2;
    } else if (tile.items() <= target.max_items && tile.query_blocks > 1) {
      tile.query_blocks /= 2;
    } else {
      WEFT_ASSERT(tile.slices > 2);       // choose_target has checked the limits.
      tile.slices = tile.slices / 4 * 2;  // A tile is whole pages.
    }
  }
  return tile;
}

Program store_program(const Target& target, const PageShape& pages) {
  return on_pages("store.cl", target, pages)
      .define("BF16", target.attention_half == gpu::Half::BF16);
}

Program attention_program(const Target& target, const PageShape& pages, const AttentionTile& tile,
                          bool has_soft_cap) {
  return on_pages("attention.cl", target, pages)
      .with_matrix_step(target, tile.lanes, target.attention_half)
      .define("QUERY_BLOCKS", tile.query_blocks)
      .define("QUERY_TEAMS", tile.query_teams)
      .define("SLICES", tile.slices)
      .define("SLICE_KEYS", tile.slice_keys)
      .define("SOFT_CAP", has_soft_cap);
}

}  // namespace weft::opencl
