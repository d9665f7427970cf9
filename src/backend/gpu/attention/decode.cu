#include "backend/gpu/attention/on_warps.cuh"

namespace weft::gpu {
namespace {

constexpr int kSplitKeys = 128;

// Four warps, and stages of 32 KB where registers allow.
template <CacheType Type>
AttendKernel for_head_size(const DeviceInfo& info, int size) {
  constexpr int kKeys = 32 / element_bytes(Type);
  if (size <= 64) return kernel_on_warps<WarpTiling<Type, 64, 1, 4, 32, 3, 2>>(info, kSplitKeys);
  if (size <= 128)
    return kernel_on_warps<WarpTiling<Type, 128, 1, 4, kKeys, 2, 2>>(info, kSplitKeys);
  if (size <= 256)
    return kernel_on_warps<WarpTiling<Type, 256, 1, 2, kKeys, 2, 2>>(info, kSplitKeys);
  return kernel_on_warps<WarpTiling<Type, 512, 1, 1, kKeys, 2, 2>>(info, kSplitKeys);
}

}  // namespace

AttendKernel decode_attention(const DeviceInfo& info, const Pages& pages) {
  return pages.type == CacheType::Int8 ? for_head_size<CacheType::Int8>(info, pages.head_size)
                                       : for_head_size<CacheType::F16>(info, pages.head_size);
}

}  // namespace weft::gpu
