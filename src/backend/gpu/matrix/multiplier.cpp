#include "backend/gpu/matrix/multiplier.h"

#include <algorithm>
#include <bit>

#include "base/arithmetic.h"

namespace weft::gpu {
namespace {

constexpr int kMaxGroupTokens = 256;
constexpr int kLeastFewSplits = 4;

// Into at most so many parts, none of them empty.
void split_columns(Product& product, int splits) {
  product.split_pieces = ceil_div(product.pieces, std::max(splits, 1));
  product.splits = ceil_div(product.pieces, product.split_pieces);
}

}  // namespace

Multiplier::Multiplier(Device& device, bool float32)
    : device_(device), float32_(float32), input_(device), partials_(device), up_(device) {}

MatrixUnits Multiplier::units_for(const PackedWeights& weights) const {
  return float32_ || weights.type == DType::F32 ? MatrixUnits::None : device_.info().matrix_units;
}

int Multiplier::group_tokens(const PackedWeights& weights, int tokens) const {
  if (tokens <= kFewTokens) return kFewTokens;
  if (tokens <= 32) return 32;
  switch (units_for(weights)) {
    case MatrixUnits::None: return kPlainTokens;
    case MatrixUnits::Warp: return 128;
    default: return std::min<int>(std::bit_ceil<unsigned>(tokens), kMaxGroupTokens);
  }
}

// Before its norm, a row may be out of the range of f16.
bool Multiplier::takes_raw_token(const PackedWeights& weights, bool has_norm) const {
  return units_for(weights) != MatrixUnits::None && weights.shape.columns % 4 == 0 &&
         !(has_norm && weights.type == DType::F16);
}

Multiplier::Kernel Multiplier::kernel_for(const Activations& in, const PackedWeights& weights,
                                          int group_tokens) const {
  const MatrixUnits units = units_for(weights);
  if (units == MatrixUnits::None) {
    return group_tokens <= kFewTokens ? Kernel::Plain : Kernel::PlainTiled;
  }
  if (group_tokens > kFewTokens) {
    return units == MatrixUnits::Warp ? Kernel::Tiled : Kernel::Warpgroup;
  }
  const bool is_single = in.groups ? in.group_tokens == 1 : in.items == 1;
  return is_single && takes_raw_token(weights, in.norm) ? Kernel::Single : Kernel::Few;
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
  split_columns(product, 1);

  const Kernel kernel = kernel_for(in, weights, product.group_tokens);
  const int tiles = product.group_tokens <= kFewTokens ? kFewTiles
                    : kernel == Kernel::PlainTiled     ? kPlainTiles
                                                       : kTensorTiles;
  const int block_rows = tiles * (product.paired ? kStripRows : kTileRows);
  for (const auto& [matrix, bias, out, soft_cap] : factors) {
    const int rows = matrix->shape.rows;
    product.parts[product.part_count++] = {matrix->memory.get(), bias, out, rows, soft_cap,
                                           product.row_blocks};
    if (out) product.row_blocks += ceil_div(rows, block_rows);
  }

  switch (kernel) {
    case Kernel::Plain:
    case Kernel::PlainTiled:
      product.in = prepared(in, product, InputForm::Floats);
      return (kernel == Kernel::Plain ? multiply_plain : multiply_plain_tiled)(device_, product);
    case Kernel::Single:
      product.in = in.rows;
      product.norm = in.norm;
      product.epsilon = in.epsilon;
      product.items_per_row = std::max(in.items_per_row, 1);
      plan_few(product);
      return multiply_single(device_, product);
    case Kernel::Few:
      product.in = prepared(in, product, InputForm::Fragments);
      plan_few(product);
      return multiply_few(device_, product);
    case Kernel::Tiled:
    case Kernel::Warpgroup:
      product.in = prepared(in, product, InputForm::Cores);
      plan_tensor(product);
      (kernel == Kernel::Tiled ? multiply_tiled : multiply_warpgroup)(device_, product);
      if (product.splits > 1) join_splits(device_, product);
  }
}

const void* Multiplier::prepared(const Activations& in, const Product& product, InputForm form) {
  const size_t values = size_t{1} * product.slot_count * product.pieces * kPieceColumns;
  std::byte* out = input_.ensure(values * (form == InputForm::Floats ? 4 : 2));
  const std::pair wanted(form, half_for(product.format.codes));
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
                          .half = wanted.second});
  return out;
}

// Decoding codes takes more warps to hide its latency. With 16-bit weights fewer leave room for the
// next kernel to start its loads.
void Multiplier::plan_few(Product& product) const {
  const int wanted = (has_scales(product.format.codes) ? 12 : 6) * device_.info().multiprocessors;
  int splits = kLeastFewSplits;
  while (splits < kMaxFewSplits && product.row_blocks * product.group_count * splits < wanted) {
    splits *= 2;
  }
  const int piece_bytes = product.format.piece_bytes;
  product.stages = piece_bytes >= 2048 ? 3 : piece_bytes >= 1024 ? 4 : 6;
  const int fitting = device_.info().shared_bytes / few_warp_bytes(product.format, product.stages);
  split_columns(product, std::min(splits, fitting));
}

// Too few blocks to fill the device get smaller groups, and then share out the columns.
void Multiplier::plan_tensor(Product& product) {
  product.pieces_ahead = 2;
  if (product.groups) return;
  const int room = device_.info().multiprocessors * (product.group_tokens <= 64 ? 2 : 1);
  if (product.group_tokens == kMaxGroupTokens &&
      2 * product.row_blocks * product.group_count <= room) {
    product.group_tokens /= 2;
    product.group_count = ceil_div(product.tokens, product.group_tokens);
  }
  const int blocks = product.row_blocks * product.group_count;
  split_columns(product, std::min(room / blocks, product.pieces / 2));
  if (product.splits == 1) return;
  product.partials = partials_.ensure<float>(size_t{1} * product.splits * product.row_blocks *
                                             product.tokens * kTensorTiles * kTileRows);
}

}  // namespace weft::gpu
