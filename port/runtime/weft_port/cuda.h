// What migrated code includes in place of CUDA's headers. It gives CUDA's names their meaning on
// the target that the compiler builds for.
#pragma once

// The lanes in a warp: 16, 32 or 64, or 0 for the device's own width.
#ifndef WEFT_PORT_WARP_SIZE
#define WEFT_PORT_WARP_SIZE 32
#endif

// The __CUDA_ARCH__ that device code sees, and the compute capability that devices report.
#ifndef WEFT_PORT_CUDA_ARCH
#define WEFT_PORT_CUDA_ARCH 800
#endif

#if defined(SYCL_LANGUAGE_VERSION)
#include "sycl/target.h"
#elif defined(__HIP__) || defined(__HIPCC__)
#include "hip/target.h"
#else
#error "Migrated code needs `icpx -fsycl` or hipcc; build it with the CMakeLists.txt beside it."
#endif

#include "common/device_library.h"
#include "common/rewrites.h"
