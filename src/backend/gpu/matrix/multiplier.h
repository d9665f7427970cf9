#pragma once

#include <optional>
#include <span>
#include <tuple>

#include "backend/gpu/matrix/product.h"
#include "backend/gpu/matrix/weight_loader.h"

namespace weft::gpu {

// A product's activations, and the slots that they take.
struct Activations {
  const float* rows;
  const float* norm;
  float epsilon;
  int items;  // These three are as in Preparation.
  int items_per_row = 1;
  const int* slots = nullptr;
  int slot_count = items;
  const Group* groups = nullptr;  // For experts.
  int group_count = 0;
  int group_tokens = 0;
};

struct Factor {
  const PackedWeights* weights;
  const float* bias;
  float* out;
  float soft_cap = 0;
};

// Chooses the kernel of each product and its launch, and prepares the activations for it.
// `group_tokens`, `takes_raw_token` and `launch` know the kernels, so OpenCL has its own.
class Multiplier {
 public:
  Multiplier(Device& device, bool float32);

  // The size of group that suits so many tokens. Each kernel also takes any smaller one of these.
  int group_tokens(const PackedWeights& weights, int tokens) const;
  // Whether groups of one token can be read where they lie.
  bool takes_raw_token(const PackedWeights& weights, bool has_norm) const;

  void project(const Activations& in, std::span<const Factor> factors, bool accumulate);
  // gate.out = gating(gate, up)
  void project_gated(const Activations& in, const Factor& gate, const Factor& up,
                     const Gating& gating);
  void project_gated(const Activations& in, const Factor& gate, const float* up, int up_width,
                     const Gating& gating);

 private:
  MatrixUnits units_for(const PackedWeights& weights) const;
  void multiply(const Activations& in, std::span<const Factor> factors, Product product);
  void launch(const Activations& in, std::span<const Factor> factors, Product product);
  // For blocks of so many tiles.
  static void add_parts(Product& product, std::span<const Factor> factors, int tiles);
  const void* prepared(const Activations& in, const Product& product, InputForm form);

  Device& device_;
  bool float32_;
  Scratch input_;
  Scratch partials_;
  Scratch up_;
  std::optional<std::tuple<InputForm, Half, int>> input_form_;  // Within one operation.
};

}  // namespace weft::gpu
