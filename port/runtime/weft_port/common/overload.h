#pragma once

// Starts a function that the C library or HIP's compiler may declare too, depending on its version
// (glibc has an `__expf` that it does not export). The attribute makes this one a separate
// overload, and the preferred one.
#define WEFT_PORT_PREFERRED __host__ __device__ inline __attribute__((enable_if(true, "")))
