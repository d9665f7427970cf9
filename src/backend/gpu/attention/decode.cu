#include "backend/gpu/attention/on_warps.cuh"

namespace weft::gpu {
namespace {

constexpr int kSplitKeys = 128;

template <CacheType Type, int Size, int KeyWarps, int WarpKeys>
AttendKernel tiled(const DeviceInfo& info) {
  return kernel_on_warps<WarpTiling<Type, Size, 1, KeyWarps, WarpKeys, 2, 2>>(info, kSplitKeys);
}

// Four warps, and stages of 32 KB where registers allow.
template <CacheType Type>
AttendKernel for_head_size(const DeviceInfo& info, int size) {
  constexpr int kKeys = 32 / element_bytes(Type);
  if (size <= 64) return tiled<Type, 64, 4, 32>(info);
  if (size <= 128) return tiled<Type, 128, 4, kKeys>(info);
  if (size <= 256) return tiled<Type, 256, 2, kKeys>(info);
  return tiled<Type, 512, 1, kKeys>(info);
}

}  // namespace

AttendKernel decode_attention(const Device& device, const Pages& pages) {
  const DeviceInfo& info = device.info();
  return pages.type == CacheType::Int8 ? for_head_size<CacheType::Int8>(info, pages.head_size)
                                       : for_head_size<CacheType::F16>(info, pages.head_size);
}

}  // namespace weft::gpu
