#include "backend/cpu/kernels.h"

#include <cstdlib>
#include <string>
#include <vector>

#include "base/error.h"

namespace weft::cpu {

// Defined in isa/. Calling one already takes its instructions, so check the processor first.
const Kernels& avx512_kernels();
const Kernels& avx2_kernels();
const Kernels& portable_kernels();

std::span<const Kernels* const> runnable_kernels() {
  static const std::vector<const Kernels*> runnable = [] {
    std::vector<const Kernels*> sets;
#if defined(__x86_64__)
    if (__builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vl") &&
        __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vnni") &&
        __builtin_cpu_supports("avx512bf16")) {
      sets.push_back(&avx512_kernels());
    }
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
        __builtin_cpu_supports("f16c")) {
      sets.push_back(&avx2_kernels());
    }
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
