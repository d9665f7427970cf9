#pragma once

namespace weft::gpu {

// The 16-bit float formats. Kernels hold two in a uint32_t, the first in the low bits.
enum class Half { F16, BF16 };

}  // namespace weft::gpu
