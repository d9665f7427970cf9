#include "backend/gpu/attention.h"

#include <algorithm>
#include <climits>
#include <numbers>

#include "base/arithmetic.h"
#include "base/error.h"

namespace weft::gpu {
namespace {

constexpr int kNoWindow = INT_MAX / 2;  // Positions may be added to it.
constexpr int kMaxDecodeTiles = 2;      // Each reads the keys again.

CacheType cache_type_of(const BackendOptions& options) {
  if (options.int8_cache) return CacheType::Int8;
  return options.float32 ? CacheType::F32 : CacheType::F16;
}

HeadNorm head_norm(const Norm& norm) { return {floats_of(norm.weight), norm.epsilon}; }

}  // namespace

// The step's sequences that have from `fewest` to `most` queries for each KV head. Nothing
// here looks at their contexts, which change when a graph is replayed.
struct Attention::Share {
  const Step& step;
  int group;
  int fewest;
  int most;

  int queries(const StepSequence& sequence) const {
    const int count = sequence.rows * group;
    return count >= fewest && count <= most ? count : 0;
  }

  int tiles(int tile_queries) const {
    int sum = 0;
    for (const StepSequence& own : step.input.sequences)
      sum += ceil_div(queries(own), tile_queries);
    return sum;
  }

  int most_queries() const {
    int largest = 0;
    for (const StepSequence& own : step.input.sequences) largest = std::max(largest, queries(own));
    return largest;
  }
};

Attention::Attention(Device& device, const BackendOptions& options)
    : device_(device),
      cache_type_(cache_type_of(options)),
      units_(options.float32 ? MatrixUnits::None : device.info().matrix_units),
      partials_(device),
      counters_(device) {}

Pages Attention::pages_of(const Buffer* pool, int layer, const HeadShape& shape) const {
  if (shape.head_size > kMaxHeadSize) {
    fail("attention heads of {} are too large for a GPU, which takes up to {}; use --backend cpu",
         shape.head_size, kMaxHeadSize);
  }
  return {bytes_of(pool), cache_type_, layer, shape.kv_heads, shape.head_size};
}

size_t Attention::page_bytes(const HeadShape& shape) const {
  return size_t{1} * shape.kv_heads * pages_of(nullptr, 0, shape).head_bytes();
}

void Attention::run(const Step& step, const op::RotaryTable& op) {
  launch_rotary_table(
      device_, {step.view, floats_of(op.frequencies), op.pairs, op.scale, floats_of(op.out)});
}

void Attention::run(const Step& step, const op::RotateAndStore& op) {
  launch_store(device_, {.step = step.view,
                         .pages = pages_of(op.pool, op.layer, op.shape),
                         .heads = op.shape.heads,
                         .q = floats_of(op.q),
                         .k = floats_of(op.k),
                         .v = floats_of(op.v),
                         .q_norm = head_norm(op.q_norm),
                         .k_norm = head_norm(op.k_norm),
                         .v_norm = head_norm(op.v_norm),
                         .rotary_table = floats_of(op.rotary_table),
                         .pairs = op.pairs,
                         .growth_beta = op.query_growth.beta,
                         .growth_period = op.query_growth.period});
}

void Attention::run(const Step& step, const op::Attend& op) {
  const AttendArguments arguments{
      .step = step.view,
      .pages = pages_of(op.pool, op.layer, op.shape),
      .group = op.shape.heads / op.shape.kv_heads,
      .q = floats_of(op.q),
      .scale = op.scale * std::numbers::log2e_v<float>,
      .window = op.window > 0 ? std::min(op.window, kNoWindow) : kNoWindow,
      .soft_cap = op.soft_cap * std::numbers::log2e_v<float>,
      .sinks = floats_of(op.sinks),
      .gate = floats_of(op.gate),
      .out = floats_of(op.out)};
  const bool is_plain = units_ == MatrixUnits::None;
  const AttendKernel decode = is_plain ? plain_attention(device_, arguments.pages, Phase::Decode)
                                       : decode_attention(device_, arguments.pages);
  const int most_for_decode = kMaxDecodeTiles * decode.tile_queries;
  const Share long_ones{step, arguments.group, most_for_decode + 1, INT_MAX};
  attend(prefill_kernel(long_ones, arguments.pages), long_ones, arguments);
  attend(decode, {step, arguments.group, 1, most_for_decode}, arguments);
}

AttendKernel Attention::prefill_kernel(const Share& share, const Pages& pages) const {
  if (units_ == MatrixUnits::None) return plain_attention(device_, pages, Phase::Prefill);
  if (const auto kernel = warpgroup_attention(pages); kernel && units_ == MatrixUnits::Warpgroup) {
    // It cannot split keys, so a few queries deep in a context would leave most of the GPU idle.
    const int blocks = share.tiles(kernel->tile_queries) * pages.kv_heads;
    if (3 * blocks >= device_.info().multiprocessors) return *kernel;
  }
  return prefill_attention(device_, pages);
}

void Attention::attend(const AttendKernel& kernel, const Share& share, AttendArguments arguments) {
  const int tiles = share.tiles(kernel.tile_queries);
  if (tiles == 0) return;
  const int kv_heads = arguments.pages.kv_heads;
  int spread = device_.info().multiprocessors * kernel.blocks_per_multiprocessor / kv_heads;
  const bool is_decode = share.fewest == 1;  // Only there do contexts differ much in length.
  if (kernel.split_keys == 0 || spread < 2 || (!is_decode && 2 * tiles > spread)) spread = 0;
  Division& division = arguments.division;
  division = {.fewest_queries = share.fewest,
              .most_queries = share.most,
              .tile_queries = std::min(kernel.tile_queries, share.most_queries()),
              .split_keys = kernel.split_keys,
              .spread = spread,
              .items = tiles + std::max(spread - 1, 0)};
  const size_t slots = spread > 0 ? size_t{1} * division.items * kv_heads : 0;
  arguments.partials = partials_.ensure<float>(slots * division.tile_queries *
                                               partial_floats(arguments.pages.head_size));
  arguments.counters = counters_.ensure<int>(std::max<size_t>(slots, 1));
  kernel.launch(device_, arguments);
}

}  // namespace weft::gpu
