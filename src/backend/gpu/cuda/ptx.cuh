#pragma once

#include <cuda_runtime.h>

#include <cstdint>

#include "backend/gpu/half.h"

// All the inline PTX that kernels use on sm_80 and later.
namespace weft::gpu {

// Aligned to 128 bytes.
__device__ inline unsigned char* dynamic_shared() {
  extern __shared__ __align__(128) unsigned char bytes[];
  return bytes;
}

__device__ inline uint32_t shared_address(const void* pointer) {
  return static_cast<uint32_t>(__cvta_generic_to_shared(pointer));
}

// Lets the next kernel start, once every block of this one has said so or ended.
__device__ inline void allow_next_launch() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.launch_dependents;");
#endif
}

// Waits until the kernel ahead has ended. Before it, only weights and the StepView may be read, and
// nothing may be written. A kernel that skipped it could end early and release the one behind.
__device__ inline void await_inputs() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.wait;" ::: "memory");
#endif
}

// Rounds to nearest. What is too large for f16 becomes infinite.
template <Half Type>
__device__ inline uint32_t pack_halves(float first, float second) {
  uint32_t pair;
  if constexpr (Type == Half::F16) {
    asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(second), "f"(first));
  } else {
    asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(second), "f"(first));
  }
  return pair;
}

template <Half Type>
__device__ inline float2 unpack_halves(uint32_t pair) {
  if constexpr (Type == Half::BF16) {
    return make_float2(__uint_as_float(pair << 16), __uint_as_float(pair & 0xffff0000u));
  } else {
    float2 both;
    asm("{ .reg .f16 low, high; mov.b32 {low, high}, %2; cvt.f32.f16 %0, low; "
        "cvt.f32.f16 %1, high; }"
        : "=f"(both.x), "=f"(both.y)
        : "r"(pair));
    return both;
  }
}

// a * b + c for both halves, rounded once.
template <Half Type>
__device__ inline uint32_t fma_halves(uint32_t a, uint32_t b, uint32_t c) {
  uint32_t pair;
  if constexpr (Type == Half::F16) {
    asm("fma.rn.f16x2 %0, %1, %2, %3;" : "=r"(pair) : "r"(a), "r"(b), "r"(c));
  } else {
    asm("fma.rn.bf16x2 %0, %1, %2, %3;" : "=r"(pair) : "r"(a), "r"(b), "r"(c));
  }
  return pair;
}

// (bits & mask) | set, which the compiler otherwise makes two instructions of.
__device__ inline uint32_t mask_and_set(uint32_t bits, uint32_t mask, uint32_t set) {
  uint32_t result;
  asm("lop3.b32 %0, %1, %2, %3, 0xea;" : "=r"(result) : "r"(bits), "r"(mask), "r"(set));
  return result;
}

// Within 2 units in the last place. Subnormal results are 0.
__device__ inline float fast_exp2(float x) {
  float result;
  asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(result) : "f"(x));
  return result;
}

// For constant data that is read once, so that it does not push other data out of L1.
__device__ inline uint4 load_once(const uint4* address) {
  uint4 words;
  asm volatile("ld.global.nc.L1::no_allocate.v4.u32 {%0, %1, %2, %3}, [%4];"
               : "=r"(words.x), "=r"(words.y), "=r"(words.z), "=r"(words.w)
               : "l"(address));
  return words;
}

__device__ inline void prefetch_to_l2(const void* address) {
  asm volatile("prefetch.global.L2 [%0];" ::"l"(address));
}

// Adds 1, and returns the count before. With a barrier on either side, it lets a block see what
// those that counted earlier had written.
__device__ inline int count_arrival(int* counter) {
  int before;
  asm volatile("atom.acq_rel.gpu.global.add.s32 %0, [%1], 1;"
               : "=r"(before)
               : "l"(counter)
               : "memory");
  return before;
}

// The rest needs MatrixUnits::Warp.

// A whole warp asks for a multiple of 16 bytes to be brought into L2.
__device__ inline void prefetch_range(const void* address, int bytes) {
  const int lane = threadIdx.x % 32;
#if __CUDA_ARCH__ >= 900
  if (lane > 0) return;
  asm volatile("cp.async.bulk.prefetch.L2.global [%0], %1;" ::"l"(address), "r"(bytes));
#else
  for (int at = 64 * lane; at < bytes; at += 64 * 32) {
    prefetch_to_l2(static_cast<const char*>(address) + at);
  }
#endif
}

// 16 bytes from global to shared memory, or zeros if not `wanted`.
__device__ inline void copy_async(void* to, const void* from, bool wanted = true) {
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(shared_address(to)), "l"(from),
               "r"(wanted ? 16 : 0)
               : "memory");
}

__device__ inline void commit_copies() { asm volatile("cp.async.commit_group;" ::: "memory"); }

// Until all but the last `Pending` groups of this thread's copies have arrived.
template <int Pending>
__device__ inline void await_copies() {
  asm volatile("cp.async.wait_group %0;" ::"n"(Pending) : "memory");
}

// Four 8 by 8 matrices of halves. Lane i names row i % 8 of matrix i / 8, in shared memory. Lane i
// gets columns 2 * (i % 4) and the next of row i / 4 of each matrix, or of its transpose.
template <bool Transpose = false>
__device__ inline void load_matrices(uint32_t (&matrices)[4], const void* row) {
  if constexpr (Transpose) {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(matrices[0]), "=r"(matrices[1]), "=r"(matrices[2]), "=r"(matrices[3])
                 : "r"(shared_address(row))
                 : "memory");
  } else {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(matrices[0]), "=r"(matrices[1]), "=r"(matrices[2]), "=r"(matrices[3])
                 : "r"(shared_address(row))
                 : "memory");
  }
}

// sums[16][8] += a[16][16] b[16][8]. With g = lane / 4 and c = 2 * (lane % 4), a lane holds
//     a:    (g, c), (g + 8, c), (g, c + 8), (g + 8, c + 8), each with the next column
//     b:    (c, g), (c + 8, g), each with the next row
//     sums: (g, c), (g, c + 1), (g + 8, c), (g + 8, c + 1)
template <Half Type>
__device__ inline void multiply_add(float (&sums)[4], const uint32_t (&a)[4], uint32_t b0,
                                    uint32_t b1) {
#define WEFT_MMA(type)                                                           \
  asm volatile("mma.sync.aligned.m16n8k16.row.col.f32." type "." type            \
               ".f32 "                                                           \
               "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};" \
               : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])      \
               : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1))
  if constexpr (Type == Half::F16) {
    WEFT_MMA("f16");
  } else {
    WEFT_MMA("bf16");
  }
#undef WEFT_MMA
}

}  // namespace weft::gpu
