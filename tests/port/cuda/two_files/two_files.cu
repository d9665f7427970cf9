#include <nvtx3/nvToolsExt.h>
#include <omp.h>

#include "../expect.cuh"
#include "shared.cuh"

static __device__ int own = 1;

static __global__ void report(int* out) { *out = 10 + own + common_offset; }

void each_file_keeps_its_static_names() {
  Buffer<int> out(5);
  report<<<1, 1>>>(out);
  launch_other_file(out + 1);
  in_both_files<5><<<1, 1>>>(out + 3);
  defined_elsewhere<<<1, 1>>>(out + 4);
  EXPECT(out.read() == (std::vector<int>{111, 122, 5, 5, 2}));
}

// C++20 has a function of this name, which takes the weight last.
__device__ float lerp(float weight, float from, float to) { return from + weight * (to - from); }

__global__ void interpolate(float* out, size_t end) {
  const float2 ends = {0, end};  // Narrowing.
  out[threadIdx.x] = lerp(0.25f, ends.x, ends.y);
}

void code_that_only_nvcc_takes_keeps_its_meaning() {
  nvtxRangePush("interpolate");
  Buffer<float> out(1);
  interpolate<<<1, 1>>>(out, 8);
  EXPECT_EQ(out.read()[0], 2);
  nvtxRangePop();
}

void an_openmp_team_shares_out_launches() {
  Buffer<int> out(4);
  omp_set_num_threads(2);
#pragma omp parallel
  for (int i = omp_get_thread_num(); i < 4; i += omp_get_num_threads()) {
    defined_elsewhere<<<1, 1>>>(out + i);
  }
  EXPECT(out.read() == std::vector<int>(4, 2));
}

int main() {
  RUN(each_file_keeps_its_static_names);
  RUN(code_that_only_nvcc_takes_keeps_its_meaning);
  RUN(an_openmp_team_shares_out_launches);
  return verdict();
}
