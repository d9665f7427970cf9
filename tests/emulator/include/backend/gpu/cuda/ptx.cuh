#pragma once

#include "backend/gpu/half.h"
#include "base/float16.h"
#include "emulator/builtins.h"

// The emulator's twin of src/backend/gpu/cuda/ptx.cuh, which says what each function does.
namespace weft::gpu {

inline unsigned char* dynamic_shared() { return emulator::shared_memory(); }
inline uint32_t shared_address(const void* pointer) { return emulator::shared_offset(pointer); }

inline void allow_next_launch() {}
inline void await_inputs() { emulator::await_inputs(); }

template <Half Type>
uint32_t pack_halves(float first, float second) {
  constexpr auto narrow = Type == Half::F16 ? float_to_f16 : float_to_bf16;
  return narrow(first) | uint32_t{narrow(second)} << 16;
}

template <Half Type>
float2 unpack_halves(uint32_t pair) {
  constexpr auto widen = Type == Half::F16 ? f16_to_float : bf16_to_float;
  return {widen(pair & 0xffff), widen(pair >> 16)};
}

template <Half Type>
uint32_t fma_halves(uint32_t a, uint32_t b, uint32_t c) {
  return emulator::fma_halves(Type, a, b, c);
}

inline uint32_t mask_and_set(uint32_t bits, uint32_t mask, uint32_t set) {
  return (bits & mask) | set;
}

inline float fast_exp2(float x) { return x < -126 ? 0 : exp2f(x); }

inline uint4 load_once(const uint4* address) { return *address; }
inline void prefetch_to_l2(const void* /*address*/) {}
inline void prefetch_range(const void* /*address*/, int /*bytes*/) {}
inline int count_arrival(int* counter) { return atomicAdd(counter, 1); }

inline void copy_async(void* to, const void* from, bool wanted = true) {
  emulator::copy_async(to, from, 16, wanted);
}
inline void commit_copies() { emulator::commit_copies(); }
template <int Pending>
void await_copies() {
  emulator::await_copies(Pending);
}

template <bool Transpose = false>
void load_matrices(uint32_t (&matrices)[4], const void* row) {
  emulator::load_matrices(matrices, row, Transpose);
}

template <Half Type>
void multiply_add(float (&sums)[4], const uint32_t (&a)[4], uint32_t b0, uint32_t b1) {
  emulator::multiply_add(Type, sums, a, b0, b1);
}

}  // namespace weft::gpu
