// red and atom. What the targets lack is a loop around a compare-and-swap.
#pragma once

#include "floating.h"
#include "memory.h"

namespace weft_port::ptx {

template <Type T>
__device__ uint64_t float_sum(uint64_t a, uint64_t b) {
  return from_native<T>(to_native<T>(a) + to_native<T>(b));
}

template <Form F>
__device__ Result<F> update_floats(Result<F>* cell, Result<F> operand) {
  constexpr Type kT = lane_of(F.types[0]);
  constexpr bool kAdds = F.has("add");
  constexpr bool kGreatest = F.has("max");
  constexpr bool kIsShared = F.has("shared");
  constexpr bool kIsGlobal = F.has("global") || F.vector_length() > 1;
  // An f32 sum keeps subnormal numbers only in shared memory.
  const bool flushes = kT == kF32 && !kIsShared && (kIsGlobal || !is_shared(cell));
  return atomic_update<order_of(F), scope_of(F)>(cell, [=](Result<F> old) {
    return each_lane<F.types[0]>([&](int lane) {
      const auto kept = [&](uint64_t x) { return flushes ? flush(kT, x) : x; };
      const uint64_t a = kept(read<kT>(old, lane));
      const uint64_t b = kept(read<kT>(operand, lane));
      return kAdds ? kept(float_sum<kT>(a, b)) : extremum<kT>(a, b, kGreatest);
    });
  });
}

template <Form F>
__device__ Result<F> atom(Reg address, Reg operand) {
  using T = Result<F>;
  constexpr Order kOrder = order_of(F);
  constexpr Scope kScope = scope_of(F);
  T* cell = pointer_to<T, F.has("shared")>(address);
  const auto b = static_cast<T>(operand.word);
  if constexpr (is_float(F.types[0])) {
    return update_floats<F>(cell, b);
  } else if constexpr (F.has("add")) {
    return atomic_add<kOrder, kScope>(cell, b);
  } else if constexpr (F.has("min")) {
    return atomic_min<kOrder, kScope>(cell, b);
  } else if constexpr (F.has("max")) {
    return atomic_max<kOrder, kScope>(cell, b);
  } else if constexpr (F.has("and")) {
    return atomic_and<kOrder, kScope>(cell, b);
  } else if constexpr (F.has("or")) {
    return atomic_or<kOrder, kScope>(cell, b);
  } else if constexpr (F.has("xor")) {
    return atomic_xor<kOrder, kScope>(cell, b);
  } else if constexpr (F.has("inc")) {
    return atomic_update<kOrder, kScope>(cell, [b](T old) { return old >= b ? 0 : old + 1; });
  } else if constexpr (F.has("dec")) {
    return atomic_update<kOrder, kScope>(cell,
                                         [b](T old) { return old == 0 || old > b ? b : old - 1; });
  } else {
    static_assert(F.has("exch"));
    return atomic_exchange<kOrder, kScope>(cell, b);
  }
}

template <Form F>
__device__ Result<F> atom(Reg address, Reg expected, Reg desired) {
  return atomic_cas<order_of(F), scope_of(F)>(pointer_to<Result<F>, F.has("shared")>(address),
                                              mov<F>(expected), mov<F>(desired));
}

// Each element is atomic by itself.
template <Form F, int Count>
__device__ Vector<Result<F>, Count> atom(Reg address, Regs<Count> operands) {
  Vector<Result<F>, Count> old;
#pragma nounroll
  for (int i = 0; i < Count; ++i) {
    old.at[i] = update_floats<F>(pointer_to<Result<F>, false>(address) + i, operands[i].word);
  }
  return old;
}

template <Form F>
__device__ void red(Reg address, Reg operand) {
  atom<F>(address, operand);
}

template <Form F, int Count>
__device__ void red(Reg address, Regs<Count> operands) {
  atom<F, Count>(address, operands);
}

}  // namespace weft_port::ptx
