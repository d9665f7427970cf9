#include "backend/gpu/matrix/expert_mixer.h"

#include <algorithm>
#include <climits>

#include "backend/gpu/matrix/routing.h"
#include "backend/gpu/resources.h"
#include "base/arithmetic.h"

namespace weft::gpu {
namespace {

const PackedWeights& weights_of(const StackedLinear& linear) {
  return static_cast<const GpuStack*>(linear.matrices)->weights;
}

Factor factor_of(const StackedLinear& linear, float* out) {
  return {&weights_of(linear), floats_of(linear.bias), out};
}

}  // namespace

ExpertMixer::ExpertMixer(Device& device, Multiplier& multiplier)
    : device_(device),
      multiplier_(multiplier),
      choices_(device),
      weights_(device),
      slots_(device),
      groups_(device),
      inner_(device),
      results_(device) {}

// It is 1 while few choices can share an expert: then gathering them costs more than it saves.
int ExpertMixer::group_tokens(const op::MixExperts& op) const {
  const int experts = weights_of(op.gate).count;
  const int choices = op.rows * op.chosen;
  bool alone = op.rows == 1 || 4 * choices <= experts;
  // Routing is uneven, and an expert with a second group is read twice.
  const int likely_most = std::min(op.rows, ceil_div(3 * choices, 2 * experts) + 2);
  int tokens = INT_MAX;
  for (const StackedLinear* linear : {&op.gate, &op.up, &op.down}) {
    const bool has_norm = op.norm.weight && linear != &op.down;
    alone = alone && multiplier_.takes_raw_token(weights_of(*linear), has_norm);
    tokens = std::min(tokens, multiplier_.group_tokens(weights_of(*linear), likely_most));
  }
  return alone ? 1 : tokens;
}

void ExpertMixer::run(const op::MixExperts& op) {
  if (op.rows == 0) return;
  const int choices = op.rows * op.chosen;
  Routing routing{.logits = floats_of(op.router_logits),
                  .expert_scales = floats_of(op.expert_scales),
                  .rows = op.rows,
                  .experts = weights_of(op.gate).count,
                  .chosen = op.chosen,
                  .renormalize = op.renormalize,
                  .choices = choices_.ensure<Group>(choices),
                  .weights = weights_.ensure<float>(choices),
                  .group_count = choices,
                  .group_tokens = group_tokens(op)};
  choose_experts(device_, routing);
  routing.groups = routing.choices;
  int slot_count = choices;
  if (routing.group_tokens > 1) {
    const int busy = std::min(choices, routing.experts);
    slot_count += busy * (kFewTokens - 1);
    routing.group_count = busy + (choices - busy) / routing.group_tokens;
    routing.groups = groups_.ensure<Group>(routing.group_count);
    routing.slots = slots_.ensure<int>(choices);
    gather_choices(device_, routing);
  }

  const int width = weights_of(op.down).shape.rows;
  auto* inner = inner_.ensure<float>(size_t{1} * slot_count * weights_of(op.gate).shape.rows);
  auto* results = results_.ensure<float>(size_t{1} * slot_count * width);
  Activations in{.rows = floats_of(op.in),
                 .norm = floats_of(op.norm.weight),
                 .epsilon = op.norm.epsilon,
                 .items = choices,
                 .items_per_row = op.chosen,
                 .slots = routing.slots,
                 .slot_count = slot_count,
                 .groups = routing.groups,
                 .group_count = routing.group_count,
                 .group_tokens = routing.group_tokens};
  multiplier_.project_gated(in, factor_of(op.gate, inner), factor_of(op.up, nullptr), op.gating);
  in.rows = inner;
  in.norm = nullptr;
  in.items_per_row = 0;
  const Factor down = factor_of(op.down, results);
  multiplier_.project(in, {&down, 1}, false);
  mix_results(device_, {routing, results, width, op.accumulate, floats_of(op.out)});
}

}  // namespace weft::gpu
