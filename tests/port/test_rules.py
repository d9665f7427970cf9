"""What weft-port rewrites, what it diagnoses, and what it leaves alone."""

import re
from pathlib import Path

import pytest
from porting import build, diagnose, migrate, run

RULES = Path(__file__).parent / "rules"


def check_marks(tmp_path, target, text, *options):
    """Each line that ends in `// error: WORDS` or `// warning: WORDS` gets that, and no other."""
    (tmp_path / "k.cu").write_text(text)
    expected = {
        number: mark.groups()
        for number, line in enumerate(text.splitlines(), 1)
        if (mark := re.search(r"// (error|warning): (.*)", line))
    }
    found = diagnose(target, tmp_path / "k.cu", *options)
    assert {(one["line"], one["severity"]) for one in found} == {
        (line, severity) for line, (severity, _) in expected.items()
    }
    for line, (_, words) in expected.items():
        assert any(words in one["message"] for one in found if one["line"] == line), found
    assert all(one["remedy"] for one in found)


def migrated(tmp_path, target, text):
    (tmp_path / "k.cu").write_text(text)
    assert migrate(target, tmp_path / "out", tmp_path / "k.cu").stderr == ""
    return (tmp_path / "out" / f"k.{target}.cpp").read_text()


@pytest.mark.parametrize(
    ("files", "checks"), [(["hazards"], 15), (["syntax", "library"], 13)], ids=["hazards", "syntax"]
)
def test_rewritten_programs_pass_on_sycl(tmp_path, files, checks):
    assert migrate("sycl", tmp_path, *(RULES / f"{name}.cu" for name in files)).stderr == ""
    assert run(build("sycl", tmp_path) / files[0], timeout=120).count("ok ") == checks


def test_rewritten_barriers_and_locks_compile_as_hip(tmp_path):
    migrate("hip", tmp_path, RULES / "hazards.cu")
    text = (tmp_path / "hazards.hip.cpp").read_text()
    assert "live" not in text.replace("alive", "") and text.count("bool taken") == 1
    build("hip", tmp_path)


def test_barriers_that_the_whole_block_reaches_are_left_alone(tmp_path):
    text = """
struct Work {
  int lane, rows;
  __device__ Work(const int* rows_of) : lane(threadIdx.x % 32), rows(rows_of[blockIdx.x]) {}
};
__device__ int halved(int n) { return n / 2; }
__device__ int block_value(int value) {
  __shared__ int first;
  if (threadIdx.x == 0) first = value;
  __syncthreads();
  value = first;
  return value;
}
__global__ void k(int* p, int n) {
  const Work work(p);
  p[halved(threadIdx.x)] = 1;
  if (blockIdx.x >= halved(n) || work.rows == 0 || p[0] == 0) return;
  if (block_value(threadIdx.x) == 0) return;
  if (!__syncthreads_or(threadIdx.x == n)) return;
  if (threadIdx.x / 1024 > n) return;  // weft-port: uniform
  for (int i = 0; i < work.rows; ++i) {
    __syncthreads();
    if (work.lane > i) continue;
    p[i] = 2;
  }
  if (threadIdx.x > n) return;
  p[1] = 3;
}
"""
    assert "// Threads that leave" not in migrated(tmp_path, "sycl", text)


def test_everyday_cuda_gets_no_diagnostic(tmp_path):
    text = """
__device__ auto total(int value) { return __syncthreads_count(value); }
__device__ unsigned finished;
__global__ void last_block(int* p) {
  __shared__ bool is_last;
  if (threadIdx.x == 0) is_last = atomicInc(&finished, gridDim.x) == gridDim.x - 1;
  __syncthreads();
  if (is_last) p[0] = total(1);
}
__global__ void queue(int* p, int n) {
  __shared__ int job;
  while (true) {
    if (threadIdx.x == 0) job = atomicAdd(p, 1);
    __syncthreads();
    if (job >= n) break;
    p[job] = total(p[threadIdx.x]);
  }
}
__global__ void insert(int* keys, int key) {
  int slot = threadIdx.x;
  while (atomicCAS(&keys[slot], -1, key) != -1) slot = (slot + 1) % 1024;
  if (slot == 0) return;
  keys[1024 + slot] = 1;
}
__global__ void roles(int* p) {
  if (threadIdx.x > 31) p[0] = __shfl_sync(~0u, 1, 0);
  else p[1] = __shfl_sync(~0u, 2, 0);
}
__global__ void skip(int* p) {
  if (p[threadIdx.x]) goto done;
  p[0] = 1;
done:
  const int pair[] = {p[threadIdx.x], 1};
  for (const int one : pair) p[0] = total(one);
}
"""
    check_marks(tmp_path, "sycl", text)


def test_comments_survive_in_what_is_rewritten(tmp_path):
    text = """
__global__ void k(int* p, int n) {
  __shared__ int a[4],  // c1
      /* c2 */ b[4];
  if (threadIdx.x < n /* c3 */) /* c4 */ {
    __syncthreads();  // c5
  }  // c6
  else /* c7 */ {
    for (int i = threadIdx.x; /* c8 */ i < n; ++i) {  // c9
      __threadfence();
    }
    __syncthreads();
  }
  for (int i = threadIdx.x; /* c10 */ i < n; ++i) __syncthreads();
}
void f() {
  k  // c11
    <<</* c12 */ 1, 1 /* c13 */>>>(nullptr, /* c14 */ 0);
}
"""
    result = migrated(tmp_path, "sycl", text)
    assert "<<<" not in result and "__shared__" not in result and "taken" in result
    assert sorted(map(int, re.findall(r"/[/*] c(\d+)", result))) == list(range(1, 15))


def test_each_way_to_a_divergent_barrier_is_seen(tmp_path):
    text = """
#include <cooperative_groups.h>
namespace cg = cooperative_groups;
__device__ auto total(int value) { return __syncthreads_count(value); }
__device__ auto wait_for(cg::thread_group group) { group.sync(); }
__global__ void result_by_pointer(int* p) {
  float sine, cosine;
  sincosf(threadIdx.x, &sine, &cosine);
  if (sine > 0) return;  // error: waits inside a call
  p[0] = total(1);
}
__global__ void loaded_as_a_vector(int4* p) {
  int words[4];
  *reinterpret_cast<int4*>(words) = p[threadIdx.x];
  if (words[0]) return;  // error: waits inside a call
  total(1);
}
__global__ void groups() {
  if (threadIdx.x >= 32) return;  // error: line 21 waits inside a call
  wait_for(cg::tiled_partition(cg::this_thread_block(), 32));
  wait_for(cg::this_thread_block());
}
__global__ void operand(int* p) { p[0] = threadIdx.x && total(1); }  // error: this operand waits
__global__ void backwards(int* p) {
again:
  __syncthreads();
  if (p[threadIdx.x]--) goto again;  // error: has a goto
}
__global__ void own_block(int* p) {
  if ((blockIdx.x * 256 + threadIdx.x) / 256 > 3) return;  // warning: threads may part here
  total(1);
}
"""
    check_marks(tmp_path, "sycl", text)


@pytest.mark.parametrize("target", ["sycl", "hip"])
def test_lanes_that_would_meet_in_different_places_are_diagnosed(tmp_path, target):
    text = """
__global__ void barriers(int* p) {
  if (threadIdx.x < 8) { __syncthreads(); return; }  // error: would meet it at a later one
  if (threadIdx.x < 16) __syncthreads();  // warning: would meet it at a later one
  if (threadIdx.x >= 16) __syncthreads();
}
__device__ int first(int x) { return __shfl_sync(~0u, x, 0); }
__global__ void shuffles(int* p, int n) {
  unsigned all = 0xffffffff;
  p[0] = threadIdx.x % 2 ? __shfl_sync(all, 1, 0) : first(2);  // error: meets the one
  if (threadIdx.x < n) p[0] = first(1);  // warning: may meet the one
  else p[1] = first(2);
  if (threadIdx.x % 2) { p[0] = first(1); return; }  // error: other arm, on line 14
  p[1] = first(2);
}
"""
    check_marks(tmp_path, target, text)


def test_what_would_be_left_on_the_host_is_diagnosed(tmp_path):
    (tmp_path / "library").mkdir()
    (tmp_path / "library/fill.cuh").write_text("template <class T> __global__ void fill(T*) {}")
    text = """
#include <fill.cuh>
void f(int* p) { fill<<<1, 1>>>(p); }  // error: 'fill' is in the system header
#ifdef OFF
__global__ void unseen() {}  // warning: under an #if that is off
#endif
__device__ int words[4] = {sizeof("ab")};
__device__ int* start = words;  // error: holds an address
__constant__ char name[] = "an array";
"""
    flags = ["--", "-isystem", tmp_path / "library"]
    check_marks(tmp_path, "sycl", text, *flags)
    found = diagnose("sycl", tmp_path / "k.cu", *flags, "-DOFF", "-I", tmp_path / "library")
    assert [one["line"] for one in found] == [8]


def test_hazards_that_cannot_be_rewritten_are_diagnosed(tmp_path):
    text = """
#include <cooperative_groups.h>
__device__ auto total(int value) { __syncthreads(); return __syncthreads_count(value); }
__global__ void call(int* p, int n) {
  if (threadIdx.x >= n) return;  // error: line 6 waits inside a call
  p[0] = total(1);
}
__global__ void suspect(int* p) {
  if (__any_sync(~0u, p[threadIdx.x])) return;  // warning: threads may part here
  p[0] = total(1);
}
__global__ void arms(int* p) {
  if (threadIdx.x & 1) {  // error: more barriers in one arm
    __syncthreads(); __syncthreads();
  } else __syncthreads();
}
__global__ void shuffles(int* p) {
  if (threadIdx.x & 1) p[0] = __shfl_sync(~0u, 1, 0);  // error: the other arm, on line 19
  else p[1] = __shfl_sync(~0u, 2, 1);
  if (threadIdx.x / 32 == 0) p[0] = __shfl_sync(~0u, 1, 0);
  else p[1] = __shfl_sync(~0u, 2, 1);
  if (threadIdx.x < 16) p[0] = __shfl_sync(0xffff, 1, 0);
  else p[1] = __shfl_sync(0xffff0000, 2, 16);
}
__global__ void grid() { cooperative_groups::this_grid().sync(); }  // error: across blocks
__global__ void spins(volatile int* flag, int* word) {
  while (*flag == 0) {}  // warning: spin-wait
  while (atomicAdd(word, 0) < gridDim.x) {}  // warning: spin-wait
  for (;;) { const int seen = *flag; if (seen) break; }  // warning: spin-wait
  int old = *word, assumed;
  do { assumed = old; old = atomicCAS(word, assumed, assumed * 2); } while (old != assumed);
}
__global__ void lock(int* word) {
  while (atomicCAS(word, 0, 1)) {}  // error: cannot take turns
  if (word[1]) return;
  atomicExch(word, 0);
}
"""
    check_marks(tmp_path, "sycl", text)


@pytest.mark.parametrize("target", ["sycl", "hip"])
def test_what_is_not_supported_is_named(tmp_path, target):
    text = """
__global__ void k(cudaTextureObject_t picture, float* p) {  // error: (textures and surfaces)
  *p = tex2D<float>(picture, 0, 0);  // error: 'tex2D'
}
template <class T> void never_used(T* p) { cudaIpcCloseMemHandle(p); }  // error: 'cudaIpcClose
#ifndef WEFT_PORT
cudaArray_t only_for_nvcc;
#endif
#include <cublas_v2.h>  // error: 'cublas_v2.h' (cuBLAS)
"""
    check_marks(tmp_path, target, text)


def test_thrust_and_cub_are_named(tmp_path):
    text = """
#include <thrust/version.h>  // error: (Thrust)
#include <cub/version.cuh>  // error: (CUB)
#include <cufft.h>  // error: (cuFFT)
"""
    check_marks(tmp_path, "hip", text)


def test_what_sycl_forbids_in_kernels_is_named(tmp_path):
    text = """
struct Shape { __device__ virtual int sides(); };
__device__ int depth(int n) { return n ? depth(n - 1) + 1 : 0; }  // error: recursion
__global__ void k(Shape* shape, int (*f)(), int** p) {
  **p = depth(**p) + shape->sides();  // error: a virtual call
  **p = f();  // error: a call through a pointer
  static int calls;  // error: a static variable
  *p = new int;  // error: allocating memory
  __shared__ struct { int x; } nameless;  // error: 'nameless' cannot be rewritten
}
"""
    check_marks(tmp_path, "sycl", text)
    text = "__global__ void k(int n) { if (n) k<<<1, 1>>>(n - 1); }  // error: dynamic parallelism"
    check_marks(tmp_path, "sycl", text)


def test_malformed_ptx_is_placed_in_its_string(tmp_path):
    text = """
__device__ void f(int x) {
  asm("mov.u32 %0, %laneid;"
      "frobnicate.u32 %0;" : "=r"(x));  // error: frobnicate
}
void on_the_host() { asm volatile("pause"); }
"""
    check_marks(tmp_path, "sycl", text)


def test_a_macro_is_written_out_only_if_it_builds_the_text_of_its_asm(tmp_path):
    text = """
#define ADD(sum, x) asm("add.u32 %0, %0, %1;" : "+r"(sum) : "r"(x))
#define APPLY(op, x) asm(op " %0, %0, 1;" : "+r"(x)); assert(x > 0)
__device__ void f(int a, int b) {
  ADD(a, b + 1);
  APPLY("shl.b32", a);
}
"""
    result = migrated(tmp_path, "hip", text)
    assert "  ADD(a, b + 1);\n" in result and '  APPLY("' not in result
    assert result.count("asm(") == 1 and "assert(a > 0)" in result


def test_other_widths_get_each_32_lane_assumption_with_its_line(tmp_path):
    text = """
#define WARP_SIZE 32  // warning: the constant 'WARP_SIZE'
constexpr int kWarp = 32;  // warning: the constant 'kWarp'
constexpr int kTile = 32, kMaxWarps = 32;
template <int Width> __device__ int lane() { return threadIdx.x % Width; }
__global__ void k(int* p, int bits) {
  const int t = threadIdx.x;
  p[t & 31] = lane<32>();  // warning: '& 31'
  p[t >> 5] = bits & 31;  // warning: '>> 5'
  p[t % warpSize] = bits >> 5;
  p[t / kTile] = 0;
  p[0] = __any_sync(0xffffffff, t);  // warning: the mask
  unsigned votes = __ballot_sync(__activemask(), t);  // warning: the 32-bit mask 'votes'
  for (int d = 16; d > 0; d /= 2) {  // warning: a loop from 16
    p[t] += __shfl_down_sync(__activemask(), votes, d);
  }
  for (int d = 16; d > 0; d /= 2) p[d] = 0;
  unsigned all = ~0u;
  __syncwarp(all);  // warning: the mask
  if (t % warpSize == 31) p[0] = 0;  // warning: '== 31'
}
"""
    check_marks(tmp_path, "hip", text, "--warp-size", "native")
    assert diagnose("hip", tmp_path / "k.cu") == []
    assert diagnose("hip", tmp_path / "k.cu", "--warp-size", "native", "--", "-w") == []
