#include "backend/gpu/attention/on_warps.cuh"

namespace weft::gpu {
namespace {

constexpr int kPrefillSplitKeys = 256;

template <CacheType Type, int Size, int QueryWarps, int Keys, int Stages>
AttendKernel tiled(const DeviceInfo& info) {
  constexpr int kBlocks = Size <= 128 ? 2 : 1;  // Larger heads take eight warps.
  return kernel_on_warps<WarpTiling<Type, Size, QueryWarps, 1, Keys, Stages, kBlocks>>(
      info, kPrefillSplitKeys);
}

template <CacheType Type>
AttendKernel prefill_for_size(const DeviceInfo& info, int size) {
  if (size <= 64) return tiled<Type, 64, 4, 64, 3>(info);
  if (size <= 128) return tiled<Type, 128, 4, 32, 3>(info);
  if (size <= 256) return tiled<Type, 256, 4, 32, 2>(info);
  return tiled<Type, 512, 2, 16, 2>(info);
}

}  // namespace

AttendKernel prefill_attention(const Device& device, const Pages& pages) {
  const DeviceInfo& info = device.info();
  return pages.type == CacheType::Int8 ? prefill_for_size<CacheType::Int8>(info, pages.head_size)
                                       : prefill_for_size<CacheType::F16>(info, pages.head_size);
}

}  // namespace weft::gpu
