#include "engine/placement.h"

#include <fmt/format.h>

#include <algorithm>

namespace weft {
namespace {

bool has_experts(const LayerSpec& layer) { return layer.experts.has_value(); }

}  // namespace

WeightSources Placement::mark(WeightSources weights) const {
  const int layers = static_cast<int>(weights.layers.size());
  weights.embedding.keep_on_cpu = is_split;
  weights.output.matrix.keep_on_cpu = is_split && cpu_layers == layers;
  if (weights.layer_inputs) {
    weights.layer_inputs->embedding.keep_on_cpu = is_split;
    weights.layer_inputs->projection.matrix.keep_on_cpu = cpu_layers > 0;
  }
  for (int index = 0; index < layers; ++index) {
    for (auto& [part, linear] : weights.layers[index].linears) {
      linear.matrix.keep_on_cpu = index < cpu_layers;
    }
    for (auto& [part, stack] : weights.layers[index].stacks) {
      for (MatrixSource& matrix : stack.matrices) matrix.keep_on_cpu = index < cpu_expert_layers;
    }
  }
  return weights;
}

std::string Placement::describe(const ModelSpec& spec) const {
  const auto first = spec.layers.begin();
  const auto experts = std::count_if(first + cpu_layers, first + cpu_expert_layers, has_experts);
  std::string text = "the embedding";
  if (cpu_layers > 0) text += fmt::format(", {} of {} layers", cpu_layers, spec.layers.size());
  if (experts > 0) {
    text += fmt::format(", the experts of {} {}layer{}", experts, cpu_layers > 0 ? "more " : "",
                        experts == 1 ? "" : "s");
  }
  return text;
}

std::vector<Placement> allowed_placements(const Config& config, const ModelSpec& spec) {
  const int layers = static_cast<int>(spec.layers.size());
  const auto others = [&](int on_gpu) { return layers - std::min(on_gpu, layers); };
  const std::optional<int> gpu_expert_layers =
      std::ranges::any_of(spec.layers, has_experts) ? config.gpu_expert_layers : std::nullopt;

  Placement next{.cpu_layers = others(config.gpu_layers.value_or(layers))};
  next.cpu_expert_layers = std::max(next.cpu_layers, others(gpu_expert_layers.value_or(layers)));
  std::vector<Placement> all;
  if (next.cpu_expert_layers == 0) all.push_back(next);
  next.is_split = true;
  all.push_back(next);
  while (!gpu_expert_layers && next.cpu_expert_layers < layers) {
    if (has_experts(spec.layers[next.cpu_expert_layers++])) all.push_back(next);
  }
  while (!config.gpu_layers && next.cpu_layers < next.cpu_expert_layers) {
    ++next.cpu_layers;
    all.push_back(next);
  }
  return all;
}

}  // namespace weft
