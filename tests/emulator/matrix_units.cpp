// ldmatrix, mma and wgmma, with the fragments of the PTX specification. The hardware's order of
// additions is its own, so only their layout is exact.
#include <array>
#include <bit>
#include <cmath>
#include <cstring>

#include "base/float16.h"
#include "emulator/block.h"

namespace weft::gpu::emulator {
namespace {

constexpr int kLanes = 32;
constexpr uint64_t kAllLanes = 0xffffffff;
constexpr int kWarpgroupWarps = 4;
constexpr int kDepth = 16;
constexpr int kCoreBytes = 128;

using TileA = float[16][kDepth];
using TileB = float[kDepth][8];

template <Half Type>
float widen(uint16_t bits) {
  return Type == Half::F16 ? f16_to_float(bits) : bf16_to_float(bits);
}

// Rounding to odd on the way keeps the last rounding from being a second one.
template <Half Type>
uint32_t fma_half(uint16_t a, uint16_t b, uint16_t c) {
  const double exact = double{widen<Type>(a)} * widen<Type>(b) + widen<Type>(c);
  auto near = static_cast<float>(exact);
  if (near != exact && std::isfinite(near)) {
    near = std::bit_cast<float>(
        (std::bit_cast<uint32_t>(near) - (std::abs(near) > std::abs(exact))) | 1);
  }
  return Type == Half::F16 ? float_to_f16(near) : float_to_bf16(near);
}

template <Half Type>
uint32_t fma_pair(uint32_t a, uint32_t b, uint32_t c) {
  return fma_half<Type>(a, b, c) | fma_half<Type>(a >> 16, b >> 16, c >> 16) << 16;
}

template <Half Type>
void place_a(TileA& tile, int lane, const uint32_t* registers) {
  for (int i = 0; i < 4; ++i) {
    float* pair = &tile[lane / 4 + i % 2 * 8][lane % 4 * 2 + i / 2 * 8];
    pair[0] = widen<Type>(registers[i]);
    pair[1] = widen<Type>(registers[i] >> 16);
  }
}

// sums_of(lane) points at the lane's four sums.
template <class SumsOf>
void multiply(const TileA& a, const TileB& b, bool accumulate, const SumsOf& sums_of) {
  using Four = float __attribute__((vector_size(16)));
  Four halves[kDepth][2];
  std::memcpy(halves, b, sizeof(halves));
  for (int row = 0; row < 8; ++row) {
    Four four[2][2] = {};
#pragma GCC unroll 16
    for (int k = 0; k < kDepth; ++k) {
      four[0][0] += a[row][k] * halves[k][0];
      four[0][1] += a[row][k] * halves[k][1];
      four[1][0] += a[row + 8][k] * halves[k][0];
      four[1][1] += a[row + 8][k] * halves[k][1];
    }
#pragma GCC unroll 4
    for (int i = 0; i < 4; ++i) {
      const int first = i % 2 * 2;
      Four result = {four[0][i / 2][first], four[0][i / 2][first + 1], four[1][i / 2][first],
                     four[1][i / 2][first + 1]};
      float* sums = sums_of(row * 4 + i);
      Four before = {};
      if (accumulate) std::memcpy(&before, sums, sizeof(before));
      result += before;
      std::memcpy(sums, &result, sizeof(result));
    }
  }
}

struct MatrixLoad {
  uint32_t* matrices;
  const void* row;
};

template <bool Transpose>
void combine_loads(uint64_t /*mask*/, void* const* parts) {
  const auto part = [&](int lane) { return static_cast<const MatrixLoad*>(parts[lane]); };
  uint16_t rows[4][8][8];
  for (int lane = 0; lane < kLanes; ++lane)
    std::memcpy(rows[lane / 8][lane % 8], part(lane)->row, 16);
  for (int lane = 0; lane < kLanes; ++lane) {
    const int row = lane / 4;
    const int column = lane % 4 * 2;
    for (int i = 0; i < 4; ++i) {
      const auto at = [&](int c) -> uint32_t {
        return Transpose ? rows[i][c][row] : rows[i][row][c];
      };
      part(lane)->matrices[i] = at(column) | at(column + 1) << 16;
    }
  }
}

struct Mma {
  float* sums;
  const uint32_t* a;
  uint32_t b[2];
};

template <Half Type>
void combine_mma(uint64_t /*mask*/, void* const* parts) {
  const auto part = [&](int lane) { return static_cast<const Mma*>(parts[lane]); };
  TileA a;
  TileB b;
  for (int lane = 0; lane < kLanes; ++lane) {
    place_a<Type>(a, lane, part(lane)->a);
    for (int i = 0; i < 2; ++i) {
      b[lane % 4 * 2 + i * 8][lane / 4] = widen<Type>(part(lane)->b[i]);
      b[lane % 4 * 2 + i * 8 + 1][lane / 4] = widen<Type>(part(lane)->b[i] >> 16);
    }
  }
  multiply(a, b, true, [&](int lane) { return part(lane)->sums; });
}

using Core = std::array<std::array<uint16_t, 8>, 8>;

// Of a descriptor without swizzling: its start, leading and stride fields count 16 bytes.
Core read_core(uint64_t operand, int outer, int k) {
  if (operand & ~uint64_t{0x3fff3fff3fff}) fault("an operand has bits outside its three fields");
  const auto field = [&](int first) { return (operand >> first & 0x3fff) * 16; };
  const unsigned char* bytes = shared_memory() + field(0) + k * field(16) + outer * field(32);
  check_shared(bytes, kCoreBytes, 16, "a product's operand");
  Core core;
  std::memcpy(&core, bytes, kCoreBytes);
  return core;
}

int first_core_of_a() { return position.thread.x / kLanes % kWarpgroupWarps * 2; }

uint64_t checksum(const Product& product) {
  uint64_t sum = 0;
  const auto add = [&](uint64_t operand, int first, int count) {
    for (int i = 0; i < 2 * count; ++i) {
      const Core core = read_core(operand, first + i / 2, i % 2);
      uint64_t part = 0;
      for (const uint64_t word : std::bit_cast<std::array<uint64_t, 16>>(core)) part += word;
      sum = sum * 3 + part;
    }
  };
  add(product.b, 0, product.columns / 8);
  if (product.a_is_shared) add(product.a, first_core_of_a(), 2);
  return sum;
}

template <Half Type>
void run_product(const std::array<const Product*, kLanes>& lanes) {
  const Product& product = *lanes[0];
  TileA a;
  if (product.a_is_shared) {
    for (int i = 0; i < 4; ++i) {
      const Core core = read_core(product.a, first_core_of_a() + i / 2, i % 2);
      for (int row = 0; row < 8; ++row) {
        for (int k = 0; k < 8; ++k) a[i / 2 * 8 + row][i % 2 * 8 + k] = widen<Type>(core[row][k]);
      }
    }
  } else {
    for (int lane = 0; lane < kLanes; ++lane) place_a<Type>(a, lane, lanes[lane]->a_registers);
  }
  for (int outer = 0; outer < product.columns / 8; ++outer) {
    TileB b;
    for (int half = 0; half < 2; ++half) {
      const Core core = read_core(product.b, outer, half);
      for (int k = 0; k < 8; ++k) {
        for (int n = 0; n < 8; ++n) {
          b[half * 8 + k][n] = widen<Type>(product.transpose_b ? core[k][n] : core[n][k]);
        }
      }
    }
    multiply(a, b, product.accumulate, [&](int lane) { return lanes[lane]->sums + 4 * outer; });
  }
}

// The hardware may read an operand at any time between the start and the wait.
void combine_products(uint64_t /*mask*/, void* const* parts) {
  using Due = std::span<const StartedProduct>;
  const Due first = *static_cast<const Due*>(parts[0]);
  for (int lane = 0; lane < kLanes; ++lane) {
    if (static_cast<const Due*>(parts[lane])->size() != first.size()) {
      fault("the lanes of a warp started different numbers of products");
    }
  }
  for (size_t i = 0; i < first.size(); ++i) {
    const Product& product = first[i].product;
    std::array<const Product*, kLanes> lanes{};
    for (int lane = 0; lane < kLanes; ++lane) {
      lanes[lane] = &(*static_cast<const Due*>(parts[lane]))[i].product;
      if (lanes[lane]->a != product.a || lanes[lane]->b != product.b) {
        fault("the lanes of a warp describe different operands");
      }
    }
    if (checksum(product) != first[i].checksum) {
      fault("an operand changed between start_product and await_products");
    }
    (product.type == Half::F16 ? run_product<Half::F16> : run_product<Half::BF16>)(lanes);
  }
}

}  // namespace

uint32_t fma_halves(Half type, uint32_t a, uint32_t b, uint32_t c) {
  return type == Half::F16 ? fma_pair<Half::F16>(a, b, c) : fma_pair<Half::BF16>(a, b, c);
}

void load_matrices(uint32_t* matrices, const void* row, bool transpose) {
  require(MatrixUnits::Warp, "ldmatrix");
  check_shared(row, 16, 16, "a row of load_matrices");
  MatrixLoad own{matrices, row};
  meet("load_matrices", kAllLanes, &own, transpose ? combine_loads<true> : combine_loads<false>);
}

void multiply_add(Half type, float* sums, const uint32_t* a, uint32_t b0, uint32_t b1) {
  require(MatrixUnits::Warp, "mma");
  Mma own{sums, a, {b0, b1}};
  meet("multiply_add", kAllLanes, &own,
       type == Half::F16 ? combine_mma<Half::F16> : combine_mma<Half::BF16>);
}

void begin_products() {
  require(MatrixUnits::Warpgroup, "wgmma");
  if ((position.thread.x | 127) >= position.block_size.x) fault("it is in no whole warpgroup");
  current_thread().began_products = true;
  sync_warp(kAllLanes);
}

void start_product(const Product& product) {
  Thread& thread = current_thread();
  if (!thread.began_products) fault("start_product comes before begin_products");
  thread.products.add({product, current_lane() == 0 ? checksum(product) : 0});
}

void commit_products() { current_thread().products.commit(); }

void await_products(int pending) {
  Groups<StartedProduct>& products = current_thread().products;
  std::span<const StartedProduct> due = products.due(pending);
  meet("await_products", kAllLanes, &due, combine_products);
  products.drop_due(pending);
}

}  // namespace weft::gpu::emulator
