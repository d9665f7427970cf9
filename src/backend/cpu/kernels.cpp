#include "backend/cpu/kernels.h"

#include <sys/auxv.h>

#include <cstdlib>
#include <string>
#include <vector>

#include "base/error.h"

namespace weft::cpu {

// Defined in isa/. Calling one already takes its instructions, so check the processor first.
const Kernels& avx512_kernels();
const Kernels& avx_vnni_kernels();
const Kernels& avx2_kernels();
const Kernels& neon_kernels();
const Kernels& portable_kernels();

#if defined(__x86_64__)
namespace {

// For processors that have AVX-512 with VNNI, but no products of bf16 pairs.
const Kernels& avx512_vnni_kernels() {
  static const Kernels kKernels = [] {
    Kernels kernels = avx512_kernels();
    kernels.name = "avx512_vnni";
    kernels.matrix[static_cast<int>(DType::BF16)] = kernels.exact_bf16;
    kernels.peaks.bf16 = kernels.peaks.f32;
    return kernels;
  }();
  return kKernels;
}

}  // namespace
#endif

std::span<const Kernels* const> runnable_kernels() {
  static const std::vector<const Kernels*> runnable = [] {
    std::vector<const Kernels*> sets;
#if defined(__x86_64__)
    if (__builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vl") &&
        __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vnni")) {
      if (__builtin_cpu_supports("avx512bf16")) sets.push_back(&avx512_kernels());
      sets.push_back(&avx512_vnni_kernels());
    }
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
        __builtin_cpu_supports("f16c")) {
      if (__builtin_cpu_supports("avxvnni")) sets.push_back(&avx_vnni_kernels());
      sets.push_back(&avx2_kernels());
    }
#elif defined(__aarch64__)
    if (getauxval(AT_HWCAP) & HWCAP_ASIMDDP) sets.push_back(&neon_kernels());
#endif
    sets.push_back(&portable_kernels());
    return sets;
  }();
  return runnable;
}

const Kernels& choose_kernels() {
  const char* forced = std::getenv("WEFT_CPU_ISA");
  std::string names;
  for (const Kernels* kernels : runnable_kernels()) {
    if (!forced || *forced == '\0' || kernels->name == forced) return *kernels;
    names += fmt::format("{}{}", names.empty() ? "" : ", ", kernels->name);
  }
  fail("WEFT_CPU_ISA is '{}', but this processor runs only: {}", forced, names);
}

}  // namespace weft::cpu
