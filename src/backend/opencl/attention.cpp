// The launches of gpu/attention/kernels.h, on OpenCL.

#include "backend/opencl/attention_tiles.h"
#include "backend/opencl/queue.h"

namespace weft::gpu {
namespace {

using opencl::launch;
using opencl::Program;
using opencl::target_of;

constexpr int kLeastSplitKeys = 256;
constexpr int kGroupsInACore = 4;

// These two are mirrored in the kernels.
struct StoreShape {
  int layers, layer, heads, kv_heads, pairs, growth_period;
  float growth_beta, q_epsilon, k_epsilon, v_epsilon;
};

struct AttendShape {
  int sequence_count, layers, layer, kv_heads, group, head_size, window;
  int fewest_queries, most_queries, tile_queries, split_keys, spread, items;
  float scale, soft_cap;
};

static_assert(sizeof(SequenceView) == 7 * sizeof(int) && kPageTokens == 32 && kPageAlignment == 256,
              "kernels/step.cl mirrors these");

opencl::PageShape shape_of(const Pages& pages, const StepView& step) {
  return {pages.head_size, pages.type, step.block_tokens};
}

template <Phase ForPhase, bool IsExact>
void launch_attention(Device& device, const AttendArguments& a) {
  const opencl::Target& target = target_of(device);
  const auto tile = attention_tile(target, a.pages.head_size, ForPhase, IsExact);
  const Division& division = a.division;
  const AttendShape shape{a.step.sequence_count,
                          a.step.layers,
                          a.pages.layer,
                          a.pages.kv_heads,
                          a.group,
                          a.pages.head_size,
                          a.window,
                          division.fewest_queries,
                          division.most_queries,
                          division.tile_queries,
                          division.split_keys,
                          division.spread,
                          division.items,
                          a.scale,
                          a.soft_cap};
  const int groups = division.items * a.pages.kv_heads;
  const char* name = IsExact                     ? "attend.plain"
                     : ForPhase == Phase::Decode ? "attend.decode"
                                                 : "attend.prefill";
  launch(device, attention_program(target, shape_of(a.pages, a.step), tile, a.soft_cap > 0),
         {name, "attend", groups, 1, tile.items()}, shape, a.step.sequences, a.step.tables,
         a.pages.pool, a.q, a.sinks, a.gate, a.out, a.partials);
  if (division.spread == 0) return;
  launch(device, Program("merge.cl", target), {"attend.merge", "merge", groups}, shape,
         a.step.sequences, a.sinks, a.gate, a.out, a.partials);
}

template <Phase ForPhase, bool IsExact>
AttendKernel attend_kernel(const Device& device, const Pages& pages) {
  return {attention_tile(target_of(device), pages.head_size, ForPhase, IsExact).queries(),
          kLeastSplitKeys, kGroupsInACore, launch_attention<ForPhase, IsExact>};
}

}  // namespace

void launch_rotary_table(Device& device, const RotaryArguments& a) {
  launch(device, Program("rows.cl", target_of(device)),
         {"attend.rotary_table", "rotary_table", a.step.rows}, a.step.positions, a.frequencies,
         a.pairs, a.scale, a.out);
}

void launch_store(Device& device, const StoreArguments& a) {
  const StoreShape shape{a.step.layers,    a.pages.layer,   a.heads,       a.pages.kv_heads,
                         a.pairs,          a.growth_period, a.growth_beta, a.q_norm.epsilon,
                         a.k_norm.epsilon, a.v_norm.epsilon};
  launch(device, store_program(target_of(device), shape_of(a.pages, a.step)),
         {"attend.store", "store", a.step.rows, a.heads + (a.k ? a.pages.kv_heads : 0)}, shape,
         a.step.sequences, a.step.tables, a.step.positions, a.step.row_sequences, a.pages.pool, a.q,
         a.k, a.v, a.q_norm.weight, a.k_norm.weight, a.v_norm.weight, a.rotary_table);
}

AttendKernel plain_attention(const Device& device, const Pages& pages, Phase phase) {
  return phase == Phase::Decode ? attend_kernel<Phase::Decode, true>(device, pages)
                                : attend_kernel<Phase::Prefill, true>(device, pages);
}

AttendKernel decode_attention(const Device& device, const Pages& pages) {
  return attend_kernel<Phase::Decode, false>(device, pages);
}

AttendKernel prefill_attention(const Device& device, const Pages& pages) {
  return attend_kernel<Phase::Prefill, false>(device, pages);
}

std::optional<AttendKernel> warpgroup_attention(const Pages& /*pages*/) { return {}; }

}  // namespace weft::gpu
