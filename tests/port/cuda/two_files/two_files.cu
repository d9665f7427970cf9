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

int main() {
  RUN(each_file_keeps_its_static_names);
  return verdict();
}
