// CUDA's keywords and predefined macros. SYCL compiles whatever a kernel calls, so most are empty.
#pragma once

// These come first, so that none of them sees CUDA's macros.
#include "../common/c_library.h"

#include <sycl/sycl.hpp>

#include <sycl/ext/oneapi/work_group_static.hpp>

#ifdef __SYCL_DEVICE_ONLY__
#define WEFT_PORT_DEVICE_PASS 1
#define __CUDA_ARCH__ WEFT_PORT_CUDA_ARCH
#endif

#include "../common/versions.h"

#define __global__
#define __device__
#define __host__
#define __constant__
#define __managed__
#define __grid_constant__
#define __launch_bounds__(...)
#define __maxnreg__(...)
#define __forceinline__ inline __attribute__((always_inline))
#define __inline_hint__
#define __align__(bytes) __attribute__((aligned(bytes)))
#define __builtin_align__(bytes) __align__(bytes)
#define WEFT_NOINLINE __attribute__((noinline))
#define CUDART_CB
#define CUDARTAPI
