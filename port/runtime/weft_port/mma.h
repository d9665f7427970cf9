// nvcuda::wmma without matrix units. An accumulator is cut into 8x8 tiles, of which lane l holds
// row l / 4 and the columns 2 * (l % 4) and the next, as on NVIDIA's GPUs. CUDA leaves the layout
// of the other operands open, so here a lane holds all of each row of A and column of B that its
// sums need, and a product moves nothing between lanes. Their `num_elements` is larger than CUDA's.
#pragma once

#include "cuda_bf16.h"
#include "cuda_fp16.h"

namespace nvcuda::wmma {

struct matrix_a;
struct matrix_b;
struct accumulator;
struct row_major;
struct col_major;
enum layout_t { mem_row_major, mem_col_major };

namespace precision {
struct tf32;
}

// Ties go away from zero.
__device__ inline float __float_to_tf32(float value) {
  if (!std::isfinite(value)) return value;
  return __uint_as_float((__float_as_uint(value) + 0x1000) & ~0x1fffu);
}

template <class Use, int M, int N, int K, class T, class Layout = void>
struct fragment {
  static_assert(WEFT_PORT_WARP_SIZE == 32 || M < 0, "wmma needs --warp-size 32");

  using element_type = T;
  using storage_element_type = std::conditional_t<std::is_same_v<T, precision::tf32>, float, T>;

  static constexpr int num_elements = std::is_same_v<Use, matrix_a>   ? M / 8 * K
                                      : std::is_same_v<Use, matrix_b> ? N / 4 * K
                                                                      : M * N / 32;
  static constexpr int num_storage_elements = num_elements;

  storage_element_type x[num_elements];
};

}  // namespace nvcuda::wmma

namespace weft_port::detail {

// Which of a lane's rows and columns an accumulator's element i is in.
template <int M>
__device__ constexpr int own_row_of(int i) {
  return i / 2 % (M / 8);
}
template <int M>
__device__ constexpr int own_column_of(int i) {
  return i / (M / 4) * 2 + i % 2;
}

// Where in memory element i of this lane's fragment lies.
template <class Use, int M, int K>
__device__ size_t fragment_offset(int i, size_t stride, bool is_row_major) {
  constexpr bool kIsA = std::is_same_v<Use, nvcuda::wmma::matrix_a>;
  constexpr bool kIsB = std::is_same_v<Use, nvcuda::wmma::matrix_b>;
  const int own_row = kIsA ? i / K : own_row_of<M>(i);
  const int own_column = kIsB ? i / K : own_column_of<M>(i);
  const int row = kIsB ? i % K : own_row * 8 + lane_id() / 4;
  const int column = kIsA ? i % K : own_column / 2 * 8 + lane_id() % 4 * 2 + own_column % 2;
  return is_row_major ? row * stride + column : column * stride + row;
}

template <class Sum, class T, class Stored>
__device__ Sum factor(Stored value) {
  if constexpr (std::is_same_v<T, nvcuda::wmma::precision::tf32>) {
    return __uint_as_float(__float_as_uint(value) & ~0x1fffu);
  } else {
    return value;
  }
}

}  // namespace weft_port::detail

namespace nvcuda::wmma {

template <class Fragment>
__device__ void fill_fragment(Fragment& part,
                              const typename Fragment::storage_element_type& value) {
  for (auto& element : part.x) element = value;
}

template <class Use, int M, int N, int K, class T, class Layout, class Stored>
__device__ void load_matrix_sync(fragment<Use, M, N, K, T, Layout>& part, const Stored* matrix,
                                 unsigned stride,
                                 layout_t layout = std::is_same_v<Layout, row_major>
                                                       ? mem_row_major
                                                       : mem_col_major) {
  weft_port::warp_barrier();
  for (int i = 0; i < part.num_elements; ++i) {
    part.x[i] =
        matrix[weft_port::detail::fragment_offset<Use, M, K>(i, stride, layout == mem_row_major)];
  }
  weft_port::warp_barrier();
}

template <int M, int N, int K, class T>
__device__ void store_matrix_sync(T* matrix, const fragment<accumulator, M, N, K, T>& part,
                                  unsigned stride, layout_t layout) {
  weft_port::warp_barrier();
  for (int i = 0; i < part.num_elements; ++i) {
    matrix[weft_port::detail::fragment_offset<accumulator, M, K>(
        i, stride, layout == mem_row_major)] = part.x[i];
  }
  weft_port::warp_barrier();
}

template <int M, int N, int K, class D, class T, class LayoutA, class LayoutB, class C>
__device__ void mma_sync(fragment<accumulator, M, N, K, D>& d,
                         const fragment<matrix_a, M, N, K, T, LayoutA>& a,
                         const fragment<matrix_b, M, N, K, T, LayoutB>& b,
                         const fragment<accumulator, M, N, K, C>& c, bool saturates = false) {
  using namespace weft_port::detail;
  using Sum = std::conditional_t<std::is_arithmetic_v<D>, D, float>;
  for (int i = 0; i < d.num_elements; ++i) {
    const auto* row = a.x + own_row_of<M>(i) * K;
    const auto* column = b.x + own_column_of<M>(i) * K;
    Sum sum = 0;
    for (int k = 0; k < K; ++k) sum += factor<Sum, T>(row[k]) * factor<Sum, T>(column[k]);
    if constexpr (std::is_integral_v<D>) {
      const long long total = static_cast<long long>(sum) + c.x[i];
      d.x[i] = static_cast<D>(saturates ? llmax(INT32_MIN, llmin(total, INT32_MAX)) : total);
    } else {
      d.x[i] = sum + static_cast<Sum>(c.x[i]);
    }
  }
}

}  // namespace nvcuda::wmma
