#include "backend/gpu/attention/on_warpgroups.cuh"

namespace weft::gpu {

std::optional<AttendKernel> warpgroup_attention(const Pages& pages) {
  using namespace on_warpgroups;
  if (pages.type != CacheType::F16) return {};
  if (pages.head_size == 64) return kernel<Tiling<64, 2, 128, 4, true>>();
  if (pages.head_size == 128) return kernel<Tiling<128, 2, 128, 3, true>>();
  if (pages.head_size == 256) return kernel<Tiling<256, 2, 64, 2, false>>();
  return {};
}

}  // namespace weft::gpu
