// Cooperative groups and wmma.
#include <cooperative_groups.h>
#include <cooperative_groups/memcpy_async.h>
#include <cooperative_groups/reduce.h>
#include <cooperative_groups/scan.h>
#include <cuda_bf16.h>
#include <mma.h>

#include "device_checks.cuh"

namespace cg = cooperative_groups;
namespace wmma = nvcuda::wmma;

__device__ int sum_through_memory(cg::thread_group group, int* cells, int value) {
  cells[group.thread_rank()] = value;
  group.sync();
  int sum = 0;
  for (unsigned i = 0; i < group.size(); ++i) sum += cells[i];
  group.sync();
  return sum;
}

// Launched as 2x3 blocks of 16x4x2 threads.
__global__ void check_blocks(int* failed_lines) {
  __shared__ int cells[128];
  const cg::thread_block block = cg::this_thread_block();
  const int rank = threadIdx.x + 16 * threadIdx.y + 64 * threadIdx.z;
  CHECK(block.thread_rank() == rank && block.size() == 128 && block.group_index().y == blockIdx.y);
  CHECK(cg::this_grid().thread_rank() == (blockIdx.x + 2 * blockIdx.y) * 128 + rank);
  const int total = sum_through_memory(block, cells, rank);
  CHECK(total == 127 * 64);
  const int first = rank / 4 * 4;
  CHECK(sum_through_memory(cg::tiled_partition(block, 4), cells + first, rank) == 4 * first + 6);

  const auto wide = cg::tiled_partition<64>(block);
  const int wide_sum = cg::reduce(wide, rank, cg::plus<int>());
  const int from_other_warp = wide.shfl(rank, 40);
  CHECK(wide_sum == (rank < 64 ? 2016 : 6112) && from_other_warp == rank / 64 * 64 + 40);
}

__global__ void check_tiles(int* failed_lines) {
  const int thread = threadIdx.x, rank = thread % 8, first = thread - rank;
  const cg::thread_block_tile<32> warp = cg::tiled_partition<32>(cg::this_thread_block());
  const auto tile = cg::tiled_partition<8>(warp);
  CHECK(tile.thread_rank() == rank && tile.meta_group_rank() == thread % 32 / 8);
  CHECK(tile.meta_group_size() == 4 && warp.meta_group_size() == 2);
  CHECK(tile.shfl(thread, 3) == first + 3);
  CHECK(tile.shfl_up(thread, 2) == (rank < 2 ? thread : thread - 2));
  CHECK(tile.shfl_down(thread, 3) == (rank > 4 ? thread : thread + 3));
  CHECK(tile.shfl_xor(make_double2(0, thread), 5).y == (thread ^ 5));
  CHECK(tile.ballot(thread == 13) == (first == 8 ? 0x20 : 0));
  CHECK(!tile.any(thread == 13) == (first != 8));
  CHECK(!tile.all(thread != 13) == (first == 8));
  CHECK(tile.match_any(thread % 2) == (thread % 2 ? 0xaa : 0x55));
  CHECK(cg::reduce(tile, thread, cg::greater<int>()) == first + 7);
  CHECK(cg::reduce(warp, 0.5f, cg::plus<float>()) == 16);
  CHECK(cg::exclusive_scan(tile, rank) == rank * (rank - 1) / 2);
}

__global__ void check_coalesced(int* failed_lines) {
  const int lane = threadIdx.x % 32;
  const auto warp = cg::tiled_partition<32>(cg::this_thread_block());
  const cg::coalesced_group fifth = cg::labeled_partition(warp, lane % 5);
  const int members = lane % 5 < 2 ? 7 : 6;
  CHECK(fifth.size() == members && fifth.thread_rank() == lane / 5);
  CHECK(cg::reduce(fifth, lane / 5, cg::plus<int>()) == members * (members - 1) / 2);
  CHECK(cg::binary_partition(warp, lane < 10).size() == (lane < 10 ? 10 : 22));
  if (lane % 3 == 1) {
    const cg::coalesced_group active = cg::coalesced_threads();
    CHECK(active.size() == 11 && active.thread_rank() == lane / 3);
    CHECK(active.shfl(lane, 10) == 31);
    CHECK(active.ballot(lane == 7) == 4);
    CHECK(cg::inclusive_scan(active, 2) == 2 * (lane / 3 + 1));
    const cg::coalesced_group part = cg::tiled_partition(active, 4);
    CHECK(part.shfl(lane, 0) == lane / 12 * 12 + 1);
  }
}

void groups_know_their_members() {
  run_checks(check_blocks, dim3(2, 3), dim3(16, 4, 2));
  run_checks(check_tiles, 1, 64);
  run_checks(check_coalesced, 1, 64);
}

__global__ void reverse(const int* in, int* out) {
  __shared__ int cells[100];
  cg::memcpy_async(cg::this_thread_block(), cells, in, sizeof cells);
  cg::wait(cg::this_thread_block());
  out[threadIdx.x] = cells[99 - threadIdx.x];
}

void a_group_copies_more_elements_than_it_has_threads() {
  std::vector<int> values(100);
  for (int i = 0; i < 100; ++i) values[i] = i;
  Buffer<int> in(100), out(64);
  upload(in, values);
  reverse<<<1, 64>>>(in, out);
  int expected = 99;
  for (const int actual : out.read()) EXPECT_EQ(actual, expected--);
}

constexpr int kStride = 32;

// d = a * b + 2 * c, with a and c by rows and b and d by columns.
template <int M, int N, int K, class T, class Stored, class Sum>
__global__ void multiply(const Stored* a, const Stored* b, const Sum* c, Sum* d) {
  wmma::fragment<wmma::matrix_a, M, N, K, T, wmma::row_major> left;
  wmma::fragment<wmma::matrix_b, M, N, K, T, wmma::col_major> right;
  wmma::fragment<wmma::accumulator, M, N, K, Sum> product, addend;
  wmma::load_matrix_sync(left, a, kStride);
  wmma::load_matrix_sync(right, b, kStride);
  wmma::load_matrix_sync(addend, c, kStride, wmma::mem_row_major);
  wmma::fill_fragment(product, Sum(0));
  wmma::mma_sync(product, left, right, product);
  for (int i = 0; i < product.num_elements; ++i) product.x[i] += Sum(2) * addend.x[i];
  wmma::store_matrix_sync(d, product, kStride, wmma::mem_col_major);
}

// Small integers keep every sum exact.
template <int M, int N, int K, class T, class Sum, class Stored = T>
void expect_product() {
  constexpr int kCells = kStride * kStride;
  const auto cell = [](int matrix, int at) { return (at * at * (matrix + 3) + at / 7) % 11 - 5; };
  std::vector<Stored> a, b;
  std::vector<Sum> c;
  for (int at = 0; at < kCells; ++at) {
    a.push_back(Stored(cell(0, at)));
    b.push_back(Stored(cell(1, at)));
    c.push_back(Sum(cell(2, at)));
  }
  Buffer<Stored> left(kCells), right(kCells);
  Buffer<Sum> addend(kCells), result(kCells);
  upload(left, a);
  upload(right, b);
  upload(addend, c);
  multiply<M, N, K, T><<<1, 32>>>(left.get(), right.get(), addend.get(), result.get());
  const std::vector<Sum> d = result.read();
  for (int at = 0; at < kCells; ++at) {
    const int row = at % kStride, column = at / kStride;
    int expected = 2 * cell(2, row * kStride + column);
    for (int k = 0; k < K; ++k)
      expected += cell(0, row * kStride + k) * cell(1, column * kStride + k);
    EXPECT_EQ(static_cast<float>(d[at]), row < M && column < N ? expected : 0);
  }
}

void wmma_multiplies_each_shape_and_type() {
  expect_product<16, 16, 16, half, float>();
  expect_product<32, 8, 16, half, half>();
  expect_product<8, 32, 16, nv_bfloat16, float>();
  expect_product<16, 16, 16, signed char, int>();
  expect_product<16, 16, 8, wmma::precision::tf32, float, float>();
  expect_product<8, 8, 4, double, double>();
}

int main() {
  RUN(groups_know_their_members);
  RUN(a_group_copies_more_elements_than_it_has_threads);
  RUN(wmma_multiplies_each_shape_and_type);
  return verdict();
}
