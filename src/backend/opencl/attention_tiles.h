#pragma once

#include "backend/gpu/attention/kernels.h"
#include "backend/opencl/program.h"

namespace weft::opencl {

// How a work-group of kernels/attention.cl is cut up.
struct AttentionTile {
  int query_blocks;  // Of `lanes` queries, in a team.
  int query_teams;
  int slices;
  int slice_keys;  // 16 or 32.
  int lanes = 1;

  int queries() const { return query_blocks * query_teams * lanes; }
  int keys() const { return slices * slice_keys; }
  int items() const { return slices * query_teams * lanes; }
  size_t local_bytes(int head_size) const;
};

// From the table, and made smaller until the device can run it. `is_exact` takes the plain step.
AttentionTile attention_tile(const Target& target, int head_size, gpu::Phase phase, bool is_exact);

// What the kernels that touch pages are specialised for.
struct PageShape {
  int head_size;
  gpu::CacheType type;
  int block_tokens;
};

Program store_program(const Target& target, const PageShape& pages);
Program attention_program(const Target& target, const PageShape& pages, const AttentionTile& tile,
                          bool has_soft_cap);

}  // namespace weft::opencl
