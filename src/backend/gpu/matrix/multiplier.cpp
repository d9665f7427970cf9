#include "backend/gpu/matrix/multiplier.h"

#include <algorithm>

#include "base/arithmetic.h"

namespace weft::gpu {

Multiplier::Multiplier(Device& device, bool float32)
    : device_(device), float32_(float32), input_(device), partials_(device), up_(device) {}

MatrixUnits Multiplier::units_for(const PackedWeights& weights) const {
  return float32_ || weights.type == DType::F32 ? MatrixUnits::None : device_.info().matrix_units;
}

// Matrices of one type share a launch.
void Multiplier::project(const Activations& in, std::span<const Factor> factors, bool accumulate) {
  input_form_.reset();
  const auto type_of = [](const Factor& factor) { return factor.weights->type; };
  for (auto first = factors.begin(); first != factors.end(); ++first) {
    if (std::ranges::find(factors, type_of(*first), type_of) != first) continue;
    Factor alike[kMaxParts];
    const auto is_alike = [&](const Factor& factor) { return type_of(factor) == type_of(*first); };
    multiply(in, {alike, std::ranges::copy_if(factors, alike, is_alike).out},
             {.accumulate = accumulate});
  }
}

void Multiplier::project_gated(const Activations& in, const Factor& gate, const Factor& up,
                               const Gating& gating) {
  input_form_.reset();
  if (gate.weights->type == up.weights->type) {
    const Factor pair[] = {gate, up};
    return multiply(in, pair, {.paired = true, .gating = gating});
  }
  const int width = up.weights->shape.rows;
  const Factor apart{up.weights, up.bias, up_.ensure<float>(size_t{1} * in.slot_count * width)};
  multiply(in, {&apart, 1}, {});
  multiply(in, {&gate, 1}, {.given_up = apart.out, .given_width = width, .gating = gating});
}

void Multiplier::project_gated(const Activations& in, const Factor& gate, const float* up,
                               int up_width, const Gating& gating) {
  input_form_.reset();
  multiply(in, {&gate, 1}, {.given_up = up, .given_width = up_width, .gating = gating});
}

void Multiplier::multiply(const Activations& in, std::span<const Factor> factors, Product product) {
  if (in.items == 0) return;
  const PackedWeights& weights = *factors[0].weights;
  product.format = weights.shape.format;
  product.columns = weights.shape.columns;
  product.pieces = weights.shape.pieces();
  product.slot_count = round_up(in.slot_count, kFewTokens);
  product.tokens = in.items;
  product.groups = in.groups;
  product.group_tokens = in.groups ? in.group_tokens : group_tokens(weights, in.items);
  product.group_count = in.groups ? in.group_count : ceil_div(in.items, product.group_tokens);
  launch(in, factors, product);
}

void Multiplier::add_parts(Product& product, std::span<const Factor> factors, int tiles) {
  const int block_rows = tiles * (product.paired ? kStripRows : kTileRows);
  for (const auto& [matrix, bias, out, soft_cap] : factors) {
    const int rows = matrix->shape.rows;
    product.parts[product.part_count++] = {matrix->memory.get(), bias, out, rows, soft_cap,
                                           product.row_blocks};
    if (out) product.row_blocks += ceil_div(rows, block_rows);
  }
}

const void* Multiplier::prepared(const Activations& in, const Product& product, InputForm form) {
  const size_t values = size_t{1} * product.slot_count * product.pieces * kPieceColumns;
  const bool is_floats = form == InputForm::Floats || form == InputForm::FloatTiles;
  std::byte* out = input_.ensure(values * (is_floats ? 4 : 2));
  const Half half = half_for(product.format.codes);
  const int plane_bits = form == InputForm::Bytes ? low_plane_bits(product.format.codes) : 0;
  const std::tuple wanted(form, half, plane_bits);
  if (std::exchange(input_form_, wanted) == wanted) return out;
  prepare_input(device_, {.in = in.rows,
                          .norm = in.norm,
                          .epsilon = in.epsilon,
                          .columns = product.columns,
                          .items = in.items,
                          .items_per_row = in.items_per_row,
                          .slots = in.slots,
                          .out = out,
                          .slot_count = product.slot_count,
                          .form = form,
                          .half = half,
                          .plane_bits = plane_bits});
  return out;
}

}  // namespace weft::gpu
