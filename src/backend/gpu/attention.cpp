#include "backend/gpu/attention.h"

#include <algorithm>
#include <climits>
#include <numbers>

#include "base/arithmetic.h"
#include "base/error.h"

namespace weft::gpu {
namespace {

constexpr int kNoWindow = INT_MAX / 2;  // Positions may be added to it.

CacheType cache_type_of(const BackendOptions& options) {
  if (options.int8_cache) return CacheType::Int8;
  return options.float32 ? CacheType::F32 : CacheType::F16;
}

HeadNorm head_norm(const Norm& norm) { return {floats_of(norm.weight), norm.epsilon}; }

}  // namespace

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
  const AttendArguments arguments{.step = step.view,
                                  .pages = pages_of(op.pool, op.layer, op.shape),
                                  .group = op.shape.heads / op.shape.kv_heads,
                                  .q = floats_of(op.q),
                                  .scale = op.scale * std::numbers::log2e_v<float>,
                                  .window = op.window > 0 ? std::min(op.window, kNoWindow) : kNoWindow,
                                  .soft_cap = op.soft_cap * std::numbers::log2e_v<float>,
                                  .sinks = floats_of(op.sinks),
                                  .gate = floats_of(op.gate),
                                  .out = floats_of(op.out)};
  const int most_for_decode = 2 * plain_attention(Phase::Decode).tile_queries;
  attend(step, arguments, Phase::Prefill, most_for_decode + 1, INT_MAX);
  attend(step, arguments, Phase::Decode, 1, most_for_decode);
}

void Attention::attend(const Step& step, AttendArguments arguments, Phase phase, int fewest,
                       int most) {
  const AttendKernel kernel = plain_attention(phase);
  int tiles = 0;
  int most_queries = 0;
  for (const StepSequence& sequence : step.input.sequences) {
    const int queries = sequence.rows * arguments.group;
    if (queries < fewest || queries > most) continue;
    tiles += ceil_div(queries, kernel.tile_queries);
    most_queries = std::max(most_queries, queries);
  }
  if (tiles == 0) return;

  const int kv_heads = arguments.pages.kv_heads;
  int spread = device_.info().multiprocessors * kernel.blocks_per_multiprocessor / kv_heads;
  if (spread < 2 || (phase == Phase::Prefill && 2 * tiles > spread)) spread = 0;
  Division& division = arguments.division;
  division = {.fewest_queries = fewest,
              .most_queries = most,
              .tile_queries = std::min(kernel.tile_queries, most_queries),
              .split_keys = kernel.split_keys,
              .spread = spread,
              .items = tiles + std::max(spread - 1, 0)};
  if (spread > 0) {
    const size_t slots = size_t{1} * division.items * kv_heads;
    arguments.partials = partials_.ensure<float>(slots * division.tile_queries *
                                                 partial_floats(arguments.pages.head_size));
    arguments.counters = counters_.ensure<int>(slots);
  }
  kernel.launch(device_, arguments);
}

}  // namespace weft::gpu
