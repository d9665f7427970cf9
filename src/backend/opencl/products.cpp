// The launches of products and of the routing around experts, on OpenCL.

#include <climits>

#include "backend/gpu/matrix/multiplier.h"
#include "backend/gpu/matrix/routing.h"
#include "backend/opencl/product_kernels.h"
#include "backend/opencl/queue.h"
#include "base/arithmetic.h"

namespace weft::gpu {
namespace {

// Mirrored in kernels/product_work.cl.
struct alignas(16) ProductShape {
  int rows[kMaxParts];
  int first_blocks[kMaxParts];
  float soft_caps[kMaxParts];
  int pieces, tokens, group_tokens, accumulate, paired, given_width;
  Gating gating;
};
static_assert(kMaxParts == 4 && sizeof(ProductShape) == 96 && sizeof(Group) == 12);

ProductShape shape_of(const Product& product) {
  ProductShape shape{.pieces = product.pieces,
                     .tokens = product.tokens,
                     .group_tokens = product.group_tokens,
                     .accumulate = product.accumulate,
                     .paired = product.paired,
                     .given_width = product.given_width,
                     .gating = product.gating};
  for (int i = 0; i < kMaxParts; ++i) {
    const ProductPart& part = product.parts[i];
    shape.rows[i] = part.rows;
    shape.first_blocks[i] = part.out ? part.first_block : INT_MAX;
    shape.soft_caps[i] = part.soft_cap;
  }
  return shape;
}

opencl::Program routing_program(const Device& device, const Routing& routing) {
  return opencl::Program("routing.cl", opencl::target_of(device))
      .define("EXPERTS", routing.experts);
}

}  // namespace

int Multiplier::group_tokens(const PackedWeights& /*weights*/, int tokens) const {
  if (tokens <= kFewTokens) return kFewTokens;
  return tokens <= 32 ? 32 : opencl::most_group_tokens(opencl::target_of(device_));
}

bool Multiplier::takes_raw_token(const PackedWeights& /*weights*/, bool /*has_norm*/) const {
  return false;
}

void Multiplier::launch(const Activations& in, std::span<const Factor> factors, Product product) {
  const opencl::ProductKernel kernel =
      opencl::product_kernel(opencl::target_of(device_), product.format, product.group_tokens,
                             units_for(*factors[0].weights) == MatrixUnits::None);
  add_parts(product, factors, kernel.tiles);
  const void* input = prepared(in, product, kernel.input);
  opencl::Launch shape{kernel.name, kernel.function, product.row_blocks, product.group_count,
                       kernel.items};
  // Neighbours then share their weights in the cache.
  if (kernel.tiles > 1) std::swap(shape.groups, shape.groups_y);
  const auto& [a, b, c, d] = product.parts;
  opencl::launch(device_, kernel.program, shape, shape_of(product), a.weights, a.bias, a.out,
                 b.weights, b.bias, b.out, c.weights, c.bias, c.out, d.weights, d.bias, d.out,
                 product.groups, product.given_up, input);
}

void prepare_input(Device& device, const Preparation& a) {
  opencl::launch(device, opencl::preparation_program(opencl::target_of(device), a),
                 {"product.prepare", "prepare", a.items}, a.in, a.norm, a.epsilon, a.columns,
                 a.items_per_row, a.slots, a.out);
}

void look_up(Device& device, const Lookup& a) {
  opencl::launch(device, opencl::embedding_program(opencl::target_of(device), a.shape.format),
                 {"embed.rows", "embed", a.rows}, a.weights, a.tokens, a.previous, a.shape.columns,
                 a.scale, a.out);
}

void choose_experts(Device& device, const Routing& a) {
  opencl::launch(device, routing_program(device, a), {"experts.choose", "choose", a.rows}, a.logits,
                 a.expert_scales, a.chosen, int{a.renormalize}, a.choices, a.weights);
}

void gather_choices(Device& device, const Routing& a) {
  opencl::launch(device, routing_program(device, a),
                 {"experts.gather", "gather", 1, 1, opencl::target_of(device).max_items}, a.choices,
                 a.rows * a.chosen, a.slots, a.groups, a.group_count, a.group_tokens);
}

void mix_results(Device& device, const Mixing& a) {
  const Routing& routing = a.routing;
  opencl::launch(device, routing_program(device, routing),
                 {"experts.mix", "mix_results", ceil_div(a.width, opencl::kFewItems), routing.rows},
                 routing.weights, routing.slots, routing.chosen, a.results, a.width,
                 int{a.accumulate}, a.out);
}

}  // namespace weft::gpu
