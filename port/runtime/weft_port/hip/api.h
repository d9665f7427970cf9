// HIP's host API, and CUDA's keywords and predefined macros.
//
// HIP's device headers are left out. Their vector types have operators that clash with a program's
// own, their warp functions assume the hardware's width, and both change between releases. The
// device's side is built on the compiler's builtins instead, so a migrated file cannot also include
// <hip/hip_runtime.h>.
#pragma once

#ifdef HIP_INCLUDE_HIP_HIP_RUNTIME_API_H
#error "Migrated code cannot share a file with HIP's own headers; call HIP from another file."
#endif

#include "../common/c_library.h"

#include "../common/vector_types.h"

#ifdef CUDA_API_PER_THREAD_DEFAULT_STREAM
#define HIP_API_PER_THREAD_DEFAULT_STREAM
#endif

// CUDA's vector types stand in for HIP's, and HIP's dim3 gets another name.
#define HIP_INCLUDE_HIP_AMD_DETAIL_HIP_VECTOR_TYPES_H
#define dim3 hipDim3
#include <hip/hip_runtime_api.h>
#undef dim3

#ifdef __HIP_DEVICE_COMPILE__
#define WEFT_PORT_DEVICE_PASS 1
#define __CUDA_ARCH__ WEFT_PORT_CUDA_ARCH
#endif

#include "../common/versions.h"

namespace weft_port::detail {

// The other launch bounds only steer register allocation, and mean something else on AMD's GPUs.
constexpr unsigned most_threads(unsigned threads, unsigned = 0, unsigned = 0) { return threads; }

}  // namespace weft_port::detail

#undef __noinline__  // Clang has the keyword, which some releases of HIP define away.
#define __launch_bounds__(...) \
  __attribute__((amdgpu_flat_work_group_size(1, ::weft_port::detail::most_threads(__VA_ARGS__))))
#define __grid_constant__
#define __maxnreg__(...)
#define __inline_hint__
#define __align__(bytes) __attribute__((aligned(bytes)))
#define __builtin_align__(bytes) __align__(bytes)
#define CUDART_CB
#define CUDARTAPI
