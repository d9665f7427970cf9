// Tensor-core instructions, with NVIDIA's lane layouts. With g = lane / 4, t = lane % 4, and e
// elements to a register, element j of register r is:
//
//   A   row g + 8 * (r % 2),   column (r / 2) * 4e + t * e + j     (m8: one register, row g)
//   B   row r * 4e + t * e + j,   column g
//
// and element i of C and D is at row g + 8 * (i / 2), column 2t + i % 2. Their speed is bound by
// the reading of other lanes' registers.
#pragma once

#include "block.h"
#include "memory.h"
#include "real.h"
#include "warp.h"

namespace weft_port::ptx {

// Lets each lane read a register of any other. A CPU device shuffles far more slowly than it
// loads, so SYCL goes through shared memory. Registers that are in use together need different
// slots.
template <class T>
class Published {
 public:
  __device__ Published(int slot, T own) : own_(own) {
    if constexpr (kIsStaged) {
      words_ = &block_variable<Stage>().words[slot][warp_id() * warp_size()];
      warp_barrier();
      words_[lane_id()] = own;
      warp_barrier();
    }
  }

  __device__ T of(int lane) const {
    if constexpr (kIsStaged) {
      return words_[lane];
    } else {
      return shuffle(own_, lane);
    }
  }

 private:
#ifdef SYCL_LANGUAGE_VERSION
  static constexpr bool kIsStaged = sizeof(T) == 4;
#else
  static constexpr bool kIsStaged = false;
#endif
  struct Stage {
    T words[3][kMostThreads];
  };

  T own_;
  T* words_ = nullptr;
};

// Lane 8m + r supplies the address of row r of matrix m.
template <Form F>
__device__ Published<uint32_t> publish_rows(Reg address) {
  require_32_lanes();
  return {0, shared_address(pointer_to<char, F.has("shared")>(address))};
}

template <Form F>
__device__ auto ldmatrix(Reg address) {
  constexpr int kCount = F.vector_length();
  const auto rows = publish_rows<F>(address);
  const int g = lane_id() / 4;
  const int t = lane_id() % 4;
  Vector<uint32_t, kCount> matrices;
  repeat<kCount>([&](int m) {
    if constexpr (F.has("trans")) {
      const uint32_t low = pointer_to<uint16_t, true>(rows.of(8 * m + 2 * t))[g];
      const uint32_t high = pointer_to<uint16_t, true>(rows.of(8 * m + 2 * t + 1))[g];
      matrices.at[m] = high << 16 | low;
    } else {
      matrices.at[m] = pointer_to<uint32_t, true>(rows.of(8 * m + g))[t];
    }
  });
  warp_barrier();
  return matrices;
}

template <Form F, int Count>
__device__ void stmatrix(Reg address, Regs<Count> matrices) {
  const auto rows = publish_rows<F>(address);
  const int g = lane_id() / 4;
  const int t = lane_id() % 4;
  repeat<Count>([&](int m) {
    if constexpr (F.has("trans")) {
      pointer_to<uint16_t, true>(rows.of(8 * m + 2 * t))[g] = matrices[m].word;
      pointer_to<uint16_t, true>(rows.of(8 * m + 2 * t + 1))[g] = matrices[m].word >> 16;
    } else {
      pointer_to<uint32_t, true>(rows.of(8 * m + g))[t] = matrices[m].word;
    }
  });
  warp_barrier();
}

template <Form F>
__device__ uint32_t movmatrix(Reg matrix) {
  require_32_lanes();
  const Published<uint32_t> pairs(0, read<kU32>(matrix));
  const int g = lane_id() / 4;
  const int t = lane_id() % 4;
  const auto element = [&](int row) { return read<kF16>(pairs.of(4 * row + g / 2), g % 2); };
  return element(2 * t + 1) << 16 | element(2 * t);
}

// Adds the products of the elements of two registers.
template <Form F, class Sum>
__device__ Sum add_products(Sum sum, uint64_t a, uint64_t b) {
  constexpr Type kA = F.types[1];
  constexpr Type kB = F.types[2];
  if constexpr (F.has("popc")) {
    constexpr bool kDiffers = F.has("xor");
    return sum + __builtin_popcount(kDiffers ? a ^ b : a & b);
  } else if constexpr (kA == kTf32) {
    return sum + to_native<kA>(a >> 13) * to_native<kB>(b >> 13);
  } else if constexpr (kA == kF64) {
    return __builtin_fma(to_native<kA>(a), to_native<kB>(b), sum);
  } else {
    repeat<32 / bits_of(kA)>([&](int j) {
      if constexpr (is_float(kA)) {
        sum += to_native<kA>(read<kA>(a, j)) * to_native<kB>(read<kB>(b, j));
      } else {
        sum += static_cast<int>(read<kA>(a, j)) * static_cast<int>(read<kB>(b, j));
      }
    });
    return sum;
  }
}

template <Form F, int ACount, int BCount, int CCount>
__device__ auto mma(Regs<ACount> a, Regs<BCount> b, Regs<CCount> c) {
  require_32_lanes();
  constexpr Type kTotal = F.types[0];
  constexpr int kRows = ACount / BCount;  // Of D, in this lane.
  constexpr int kPacked = kTotal == kF16 ? 2 : 1;
  using Word = Unsigned<kTotal == kF64 ? 64 : 32>;
  using Sum = std::conditional_t<is_float(kTotal), Native<kTotal>, int>;

  // The products of integers cannot overflow, so C joins them last.
  Sum sums[2 * kRows] = {};
  if constexpr (is_float(kTotal)) {
    repeat<2 * kRows>(
        [&](int i) { sums[i] = to_native<kTotal>(read<kTotal>(c[i / kPacked], i % kPacked)); });
  }
  const int first_of_row = lane_id() & ~3;
  const int first_of_column = lane_id() % 4 * 8;
  repeat<BCount>([&](int step) {
    const Published<Word> columns(0, b[step].word);
    const Published<Word> upper(1, a[kRows * step].word);
    const Published<Word> lower(2, a[kRows * step + kRows - 1].word);
#pragma nounroll
    for (int t = 0; t < 4; ++t) {
      const Word left[2] = {upper.of(first_of_row + t), lower.of(first_of_row + t)};
      const Word right[2] = {columns.of(first_of_column + t), columns.of(first_of_column + 4 + t)};
      repeat<2 * kRows>(
          [&](int i) { sums[i] = add_products<F>(sums[i], left[i / 2], right[i % 2]); });
    }
  });

  Vector<Word, CCount> d{};
  repeat<2 * kRows>([&](int i) {
    if constexpr (is_float(kTotal)) {
      d.at[i / kPacked] |= from_native<kTotal>(sums[i]) << (i % kPacked * 16);
    } else {
      constexpr bool kSaturates = F.has("satfinite");
      const int64_t total = int64_t{sums[i]} + read<kS32>(c[i]);
      d.at[i] = kSaturates ? saturate<kS32>(total) : total;
    }
  });
  return d;
}

}  // namespace weft_port::ptx
