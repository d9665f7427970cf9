// Which of the CUDA kernels takes a product, and in what shape.

#include <algorithm>
#include <bit>

#include "backend/gpu/matrix/multiplier.h"
#include "base/arithmetic.h"

namespace weft::gpu {
namespace {

enum class Kernel { Plain, PlainTiled, Single, Few, Tiled, Warpgroup };

constexpr int kMaxGroupTokens = 256;
constexpr int kLeastFewSplits = 4;

// Into at most so many parts, none of them empty.
void split_columns(Product& product, int splits) {
  product.split_pieces = ceil_div(product.pieces, std::max(splits, 1));
  product.splits = ceil_div(product.pieces, product.split_pieces);
}

Kernel kernel_for(MatrixUnits units, int group_tokens, bool takes_raw_token) {
  if (units == MatrixUnits::None) {
    return group_tokens <= kFewTokens ? Kernel::Plain : Kernel::PlainTiled;
  }
  if (group_tokens > kFewTokens) {
    return units == MatrixUnits::Warp ? Kernel::Tiled : Kernel::Warpgroup;
  }
  return takes_raw_token ? Kernel::Single : Kernel::Few;
}

// Decoding codes takes more warps to hide its latency. With 16-bit weights fewer leave room for the
// next kernel to start its loads.
void plan_few(const DeviceInfo& info, Product& product) {
  const int wanted = (has_scales(product.format.codes) ? 12 : 6) * info.multiprocessors;
  int splits = kLeastFewSplits;
  while (splits < kMaxFewSplits && product.row_blocks * product.group_count * splits < wanted) {
    splits *= 2;
  }
  const int piece_bytes = product.format.piece_bytes;
  product.stages = piece_bytes >= 2048 ? 3 : piece_bytes >= 1024 ? 4 : 6;
  const int fitting = info.shared_bytes / few_warp_bytes(product.format, product.stages);
  split_columns(product, std::min(splits, fitting));
}

// Too few blocks to fill the device get smaller groups, and then share out the columns.
void plan_tensor(const DeviceInfo& info, Scratch& partials, Product& product) {
  product.pieces_ahead = 2;
  if (product.groups) return;
  const int room = info.multiprocessors * (product.group_tokens <= 64 ? 2 : 1);
  if (product.group_tokens == kMaxGroupTokens &&
      2 * product.row_blocks * product.group_count <= room) {
    product.group_tokens /= 2;
    product.group_count = ceil_div(product.tokens, product.group_tokens);
  }
  const int blocks = product.row_blocks * product.group_count;
  split_columns(product, std::min(room / blocks, product.pieces / 2));
  if (product.splits == 1) return;
  product.partials = partials.ensure<float>(size_t{1} * product.splits * product.row_blocks *
                                            product.tokens * kTensorTiles * kTileRows);
}

}  // namespace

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

void Multiplier::launch(const Activations& in, std::span<const Factor> factors, Product product) {
  const PackedWeights& weights = *factors[0].weights;
  const bool is_single = in.groups ? in.group_tokens == 1 : in.items == 1;
  const Kernel kernel = kernel_for(units_for(weights), product.group_tokens,
                                   is_single && takes_raw_token(weights, in.norm));
  add_parts(product, factors,
            product.group_tokens <= kFewTokens ? kFewTiles
            : kernel == Kernel::PlainTiled     ? kPlainTiles
                                               : kTensorTiles);
  split_columns(product, 1);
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
      plan_few(device_.info(), product);
      return multiply_single(device_, product);
    case Kernel::Few:
      product.in = prepared(in, product, InputForm::Fragments);
      plan_few(device_.info(), product);
      return multiply_few(device_, product);
    case Kernel::Tiled:
    case Kernel::Warpgroup:
      product.in = prepared(in, product, InputForm::Cores);
      plan_tensor(device_.info(), partials_, product);
      (kernel == Kernel::Tiled ? multiply_tiled : multiply_warpgroup)(device_, product);
      if (product.splits > 1) join_splits(device_, product);
  }
}

}  // namespace weft::gpu
