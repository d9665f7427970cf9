#pragma once

#include "backend/gpu/cuda/ptx.cuh"

// The inline PTX of MatrixUnits::Warpgroup. Only sm_90a has it, so a kernel that uses it puts its
// body under `if constexpr (kHasWarpgroups)`. A warpgroup is 128 consecutive threads.
namespace weft::gpu {

#ifdef __CUDA_ARCH_FEAT_SM90_ALL
inline constexpr bool kHasWarpgroups = true;
#else
inline constexpr bool kHasWarpgroups = false;
#endif

// In shared memory. A phase ends when all its arrivals and all its expected bytes have come.
struct Barrier {
  uint64_t state;

  // Follow it with `publish_shared` and __syncthreads.
  __device__ void init(int arrivals) {
    asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(shared_address(this)),
                 "r"(arrivals)
                 : "memory");
  }
  __device__ void arrive() {
    asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" ::"r"(shared_address(this)) : "memory");
  }
  __device__ void arrive_expecting(int bytes) {
    asm volatile(
        "mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(shared_address(this)),
        "r"(bytes)
        : "memory");
  }
  // For the end of phase number `phase`, counted from 0. It must be the current or the last one.
  __device__ void wait(int phase) {
    asm volatile(
        "{ .reg .pred done; again: mbarrier.try_wait.parity.shared::cta.b64 done, [%0], %1; "
        "@!done bra again; }" ::"r"(shared_address(this)),
        "r"(phase & 1)
        : "memory");
  }
};

// One thread copies a multiple of 16 bytes from global to shared memory. They count at `barrier`.
__device__ inline void copy_bulk(void* to, const void* from, int bytes, Barrier& barrier) {
  asm volatile(
      "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3];" ::
          "r"(shared_address(to)),
      "l"(from), "r"(bytes), "r"(shared_address(&barrier))
      : "memory");
}

// Orders this thread's ordinary use of shared memory before that of bulk copies and wgmma.
__device__ inline void publish_shared() {
  asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
}

// A barrier for some of a block's warps. Number 0 is that of __syncthreads.
__device__ inline void sync_at(int number, int threads) {
  asm volatile("bar.sync %0, %1;" ::"r"(number), "r"(threads) : "memory");
}
__device__ inline void arrive_at(int number, int threads) {
  asm volatile("bar.arrive %0, %1;" ::"r"(number), "r"(threads) : "memory");
}

// Moves registers between the warpgroups of a block.
template <int Registers>
__device__ inline void shrink_registers() {
  asm volatile("setmaxnreg.dec.sync.aligned.u32 %0;" ::"n"(Registers));
}
template <int Registers>
__device__ inline void grow_registers() {
  asm volatile("setmaxnreg.inc.sync.aligned.u32 %0;" ::"n"(Registers));
}

// An operand in shared memory, as "cores" of 8 by 8 halves in 128 consecutive bytes. A core's rows
// of 16 bytes run along K, or across it for a transposed operand. `k_step` is the distance in bytes
// to the next core along K, and `outer_step` to the next along M or N.
__device__ inline uint64_t describe_operand(const void* first, int k_step, int outer_step) {
  return (shared_address(first) >> 4 & 0x3fff) | uint64_t(k_step >> 4) << 16 |
         uint64_t(outer_step >> 4) << 32;
}

// The same operand, `bytes` further on.
__device__ inline uint64_t advance_operand(uint64_t operand, int bytes) {
  return operand + (bytes >> 4);
}

// Before the first of a group of products, and after registers that they use have been written.
__device__ inline void begin_products() { asm volatile("wgmma.fence.sync.aligned;" ::: "memory"); }
__device__ inline void commit_products() {
  asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
}
// Until then, the sums and the registers of `a` belong to the products.
template <int Pending>
__device__ inline void await_products() {
  asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(Pending) : "memory");
}

// Keeps the compiler from moving a use of `sums` across `begin_products` or `await_products`.
template <int Count>
__device__ inline void pin_sums(float (&sums)[Count]) {
#pragma unroll
  for (int i = 0; i < Count; ++i) asm volatile("" : "+f"(sums[i])::"memory");
}

// The same for operands, which are otherwise computed between the products, and serialise them.
template <int Count>
__device__ inline void pin_operands(uint32_t (&operands)[Count][4]) {
#pragma unroll
  for (int i = 0; i < 4 * Count; ++i) asm volatile("" : "+r"(operands[i / 4][i % 4])::"memory");
}

// clang-format off
#define WEFT_SUMS_4(i) "+f"(sums[i]), "+f"(sums[i + 1]), "+f"(sums[i + 2]), "+f"(sums[i + 3])
#define WEFT_SUMS_16(i) WEFT_SUMS_4(i), WEFT_SUMS_4(i + 4), WEFT_SUMS_4(i + 8), WEFT_SUMS_4(i + 12)
#define WEFT_SUMS_32(i) WEFT_SUMS_16(i), WEFT_SUMS_16(i + 16)
#define WEFT_SUMS_64(i) WEFT_SUMS_32(i), WEFT_SUMS_32(i + 32)
#define WEFT_SUMS_128(i) WEFT_SUMS_64(i), WEFT_SUMS_64(i + 64)
#define WEFT_NAMES_16 \
  "%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15"
#define WEFT_NAMES_32 WEFT_NAMES_16 ", " \
  "%16, %17, %18, %19, %20, %21, %22, %23, %24, %25, %26, %27, %28, %29, %30, %31"
#define WEFT_NAMES_64 WEFT_NAMES_32 ", " \
  "%32, %33, %34, %35, %36, %37, %38, %39, %40, %41, %42, %43, %44, %45, %46, %47, %48, " \
  "%49, %50, %51, %52, %53, %54, %55, %56, %57, %58, %59, %60, %61, %62, %63"
#define WEFT_NAMES_128 WEFT_NAMES_64 ", " \
  "%64, %65, %66, %67, %68, %69, %70, %71, %72, %73, %74, %75, %76, %77, %78, %79, %80, " \
  "%81, %82, %83, %84, %85, %86, %87, %88, %89, %90, %91, %92, %93, %94, %95, %96, %97, " \
  "%98, %99, %100, %101, %102, %103, %104, %105, %106, %107, %108, %109, %110, %111, %112, " \
  "%113, %114, %115, %116, %117, %118, %119, %120, %121, %122, %123, %124, %125, %126, " \
  "%127"

// `add` and `rest` name the operands after the sums, whose numbers depend on their count.
#define WEFT_WGMMA(type, n, count, add, rest, ...)                                           \
  asm volatile("{ .reg .pred add; setp.ne.b32 add, " add ", 0; "                             \
               "wgmma.mma_async.sync.aligned.m64n" #n "k16.f32." type "." type               \
               " {" WEFT_NAMES_##count "}, " rest "; }"                                      \
               : WEFT_SUMS_##count(0)                                                        \
               : "r"(int{accumulate}), "l"(b), "n"(int{TransposeB}), __VA_ARGS__)
#define WEFT_WGMMA_OF(n, count, ...)                                                         \
  if constexpr (Count == count && Type == Half::F16) WEFT_WGMMA("f16", n, count, __VA_ARGS__); \
  if constexpr (Count == count && Type == Half::BF16) WEFT_WGMMA("bf16", n, count, __VA_ARGS__)

// Starts sums[64][2 * Count] += a[64][16] b[16][2 * Count], or `=` without `accumulate`. Warp w of
// the warpgroup has rows 16 w and on, and holds `a` and each 8 columns of sums as in multiply_add.
template <Half Type, bool TransposeB = false, int Count>
__device__ inline void start_product(float (&sums)[Count], const uint32_t (&a)[4], uint64_t b,
                                     bool accumulate = true) {
  static_assert(Count == 16 || Count == 32 || Count == 64 || Count == 128);
#define WEFT_A "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3])
  WEFT_WGMMA_OF(32, 16, "%16", "{%19, %20, %21, %22}, %17, add, 1, 1, %18", WEFT_A);
  WEFT_WGMMA_OF(64, 32, "%32", "{%35, %36, %37, %38}, %33, add, 1, 1, %34", WEFT_A);
  WEFT_WGMMA_OF(128, 64, "%64", "{%67, %68, %69, %70}, %65, add, 1, 1, %66", WEFT_A);
  WEFT_WGMMA_OF(256, 128, "%128", "{%131, %132, %133, %134}, %129, add, 1, 1, %130", WEFT_A);
#undef WEFT_A
}

// The same with `a` in shared memory, and not transposed.
template <Half Type, bool TransposeB = false, int Count>
__device__ inline void start_product(float (&sums)[Count], uint64_t a, uint64_t b,
                                     bool accumulate = true) {
  static_assert(Count == 16 || Count == 32 || Count == 64 || Count == 128);
  WEFT_WGMMA_OF(32, 16, "%16", "%19, %17, add, 1, 1, 0, %18", "l"(a));
  WEFT_WGMMA_OF(64, 32, "%32", "%35, %33, add, 1, 1, 0, %34", "l"(a));
  WEFT_WGMMA_OF(128, 64, "%64", "%67, %65, add, 1, 1, 0, %66", "l"(a));
  WEFT_WGMMA_OF(256, 128, "%128", "%131, %129, add, 1, 1, 0, %130", "l"(a));
}
// clang-format on

}  // namespace weft::gpu
