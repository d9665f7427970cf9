#include "backend/gpu/attention/on_warps.cuh"

namespace weft::gpu {
namespace {

constexpr int kSplitKeys = 256;

template <CacheType Type>
AttendKernel for_head_size(const DeviceInfo& info, int size) {
  if (size <= 64) return kernel_on_warps<WarpTiling<Type, 64, 4, 1, 64, 3, 2>>(info, kSplitKeys);
  if (size <= 128) return kernel_on_warps<WarpTiling<Type, 128, 4, 1, 32, 3, 2>>(info, kSplitKeys);
  if (size <= 256) return kernel_on_warps<WarpTiling<Type, 256, 4, 1, 32, 2, 1>>(info, kSplitKeys);
  return kernel_on_warps<WarpTiling<Type, 512, 2, 1, 16, 2, 1>>(info, kSplitKeys);
}

}  // namespace

AttendKernel prefill_attention(const DeviceInfo& info, const Pages& pages) {
  return pages.type == CacheType::Int8 ? for_head_size<CacheType::Int8>(info, pages.head_size)
                                       : for_head_size<CacheType::F16>(info, pages.head_size);
}

}  // namespace weft::gpu
