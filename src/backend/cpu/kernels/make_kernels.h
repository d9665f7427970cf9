#pragma once

#include "backend/cpu/kernels/attention.h"
#include "backend/cpu/kernels/elementwise.h"
#include "backend/cpu/kernels/float_tile.h"
#include "backend/cpu/kernels/peaks.h"
#include "backend/cpu/kernels/quant_tile.h"
#include "backend/cpu/kernels/recurrence.h"

namespace weft::cpu {

template <class Isa, DType Type>
constexpr MatrixKernel matrix_kernel() {
  if constexpr (is_quantized(Type)) {
    return Product<Isa, QuantTile<Isa, Type>>::entry(Type);
  } else {
    return Product<Isa, FloatTile<Isa, Type, (Type == DType::BF16 && Isa::kBf16Dot)>>::entry(Type);
  }
}

template <class Isa, int... Type>
constexpr std::array<MatrixKernel, kDTypeCount> matrix_kernels(
    std::integer_sequence<int, Type...>) {
  return {matrix_kernel<Isa, DType{Type}>()...};
}

// Instantiates every kernel for a trait.
template <class Isa>
constexpr Kernels make_kernels(std::string_view name) {
  return {
      .name = name,
      .lanes = Isa::kLanes,
      .matrix = matrix_kernels<Isa>(std::make_integer_sequence<int, kDTypeCount>()),
      .exact_bf16 = Product<Isa, FloatTile<Isa, DType::BF16>>::entry(DType::BF16),
      .attend_f16 = Attention<Isa, uint16_t>::attend,
      .attend_f32 = Attention<Isa, float>::attend,
      .attend_int8 = Attention<Isa, int8_t>::attend,
      .merge_partial = Attention<Isa, float>::merge_partial,
      .convolve = Recurrence<Isa>::convolve,
      .delta_rule = Recurrence<Isa>::delta_rule,
      .rms_norm = Elementwise<Isa>::rms_norm,
      .add = Elementwise<Isa>::add,
      .blend = Elementwise<Isa>::blend,
      .gate = Elementwise<Isa>::gate,
      .times_sigmoid = Elementwise<Isa>::times_sigmoid,
      .soft_cap = Elementwise<Isa>::soft_cap,
      .maximum = Elementwise<Isa>::maximum,
      .exponentials = Elementwise<Isa>::exponentials,
      .peaks = {Peaks<Isa>::read, Peaks<Isa>::int8, Peaks<Isa>::bf16, Peaks<Isa>::f32},
  };
}

template <class Isa, int Type = 0>
void set_quantized_kernels(std::array<MatrixKernel, kDTypeCount>& kernels) {
  if constexpr (is_quantized(DType{Type})) kernels[Type] = matrix_kernel<Isa, DType{Type}>();
  if constexpr (Type + 1 < kDTypeCount) set_quantized_kernels<Isa, Type + 1>(kernels);
}

// Instantiates only the products of integers, and takes the rest from a set as wide.
template <class Isa>
Kernels with_integer_kernels(Kernels kernels, std::string_view name) {
  kernels.name = name;
  set_quantized_kernels<Isa>(kernels.matrix);
  kernels.peaks.int8 = Peaks<Isa>::int8;
  return kernels;
}

}  // namespace weft::cpu
