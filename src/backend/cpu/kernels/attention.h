#pragma once

#include "backend/cpu/kernels/elementwise.h"

namespace weft::cpu {

// Attention over one segment, a few queries at a time: scores, softmax, weighted values.
//
// K is transposed inside a page, so a lane is a key for the scores and an element of the head for
// the values, and both are the same loop of broadcasts. A key that a query may not see gets a
// weight of exactly 0, so sharing a tile with other queries changes no bit of its result. Values
// are read only for keys that some query sees: the rest of a page may hold anything.
//
// With 8-bit elements, a key's scale goes on its score and a value's on its weight.
//
// Prefill is bound by multiply-adds, and decode by reading the pages.
template <class Isa, class Element>
struct Attention {
  using V = Vector<Isa>;
  using Floats = typename Isa::Floats;
  static constexpr int kLanes = Isa::kLanes;
  static constexpr int kMaxQueries = Isa::kFloatTileTokens;
  static constexpr bool kScaled = std::is_same_v<Element, int8_t>;

  static void attend(const SegmentAttention& segment) {
    for (int first = 0; first < segment.count; first += kMaxQueries) {
      attend_tile<kMaxQueries>(segment, first);
    }
  }

  static void merge_partial(float* merged, const float* partial, int head_size) {
    if (partial[head_size + 1] == 0) return;  // It saw no key.
    if (merged[head_size + 1] == 0) {
      std::memcpy(merged, partial, sizeof(float) * (head_size + 2));
      return;
    }
    const float largest = std::max(merged[head_size], partial[head_size]);
    const Floats keep = V::exp2(V::splat(merged[head_size] - largest));
    const Floats take = V::exp2(V::splat(partial[head_size] - largest));
    for (int i = 0; i < head_size; i += kLanes) {
      V::store(merged + i, Isa::fma(V::load(merged + i), keep, V::load(partial + i) * take));
    }
    merged[head_size] = largest;
    merged[head_size + 1] = merged[head_size + 1] * keep[0] + partial[head_size + 1] * take[0];
  }

 private:
  struct Keys {
    int begin;
    int end;
  };

  static Keys visible_keys(const SegmentAttention& segment, int query) {
    const int end = segment.first_position + query / segment.group + 1;
    const int begin = end > segment.window ? end - segment.window : 0;
    return {std::min(begin, kSegmentTokens), std::clamp(end, 0, kSegmentTokens)};
  }

  // out[row][...] += sum over i of a[row][i] * b[i][...], for `Vectors` vectors of columns.
  struct SmallProduct {
    const float* a;
    int a_stride;
    const Element* b;
    int b_stride;
    const Element* next_b;  // The same place in the page that comes next, to prefetch.
    int count;
    float* out;
    int out_stride;
  };

  template <int Rows, int Vectors, bool Accumulate>
  WEFT_INLINE static void multiply(const SmallProduct& p, int column) {
    Floats sums[Rows][Vectors] = {};
    const auto place = [&](int i) {
      return p.out + i / Vectors * p.out_stride + column + i % Vectors * kLanes;
    };
    if constexpr (Accumulate) {
      WEFT_UNROLL
      for (int i = 0; i < Rows * Vectors; ++i) sums[i / Vectors][i % Vectors] = V::load(place(i));
    }
    for (ptrdiff_t i = 0, at = column; i < p.count; ++i, at += p.b_stride) {
      __builtin_prefetch(p.next_b + at);
      // Whichever side is smaller waits in registers while the other passes by.
      Floats a[Rows];
      Floats b[Vectors];
      WEFT_UNROLL
      for (int k = 0; k < Rows * Vectors; ++k) {
        const int row = Rows < Vectors ? k % Rows : k / Vectors;
        const int v = Rows < Vectors ? k / Rows : k % Vectors;
        if (v == 0) a[row] = V::splat(p.a[row * ptrdiff_t{p.a_stride} + i]);
        if (row == 0) b[v] = load_elements(p.b + at + v * kLanes);
        sums[row][v] = Isa::fma(a[row], b[v], sums[row][v]);
      }
    }
    WEFT_UNROLL
    for (int i = 0; i < Rows * Vectors; ++i) V::store(place(i), sums[i / Vectors][i % Vectors]);
  }

  WEFT_INLINE static Floats load_elements(const Element* from) {
    if constexpr (kScaled) return Isa::load_int8(from);
    return std::is_same_v<Element, float> ? V::load(from) : Isa::load_f16(from);
  }

  template <int Rows, bool Accumulate>
  [[gnu::noinline]] static void multiply_columns(const SmallProduct p, int columns) {
    constexpr int kVectors = 2 * Rows <= kMaxQueries && 4 * kLanes <= kPageTokens ? 4 : 2;
    int column = 0;
    for (; column + kVectors * kLanes <= columns; column += kVectors * kLanes) {
      multiply<Rows, kVectors, Accumulate>(p, column);
    }
    if constexpr (Accumulate) {
      for (; column < columns; column += kLanes) multiply<Rows, 1, Accumulate>(p, column);
    }
  }

  // The scales of a vector of keys or, with `of_values`, of their values.
  WEFT_INLINE static Floats scales(const SegmentAttention& segment, unsigned key, bool of_values) {
    const std::byte* all = segment.pages[key / kPageTokens] + 2 * kPageTokens * segment.head_size;
    return V::load(all + sizeof(float) * (key % kPageTokens + (of_values ? kPageTokens : 0)));
  }

  // Turns one query's scores into weights, for the whole vectors that cover `tile`.
  static void softmax(const SegmentAttention& segment, float* scores, Keys own, Keys tile,
                      float* largest_and_total) {
    const Keys all{tile.begin / kLanes * kLanes, round_up(tile.end, kLanes)};
    if (own.begin >= own.end) {
      std::fill(scores + all.begin, scores + all.end, 0.0f);
      return;
    }
    for (int i = all.begin; kScaled && i < all.end; i += kLanes) {
      V::store(scores + i, V::load(scores + i) * scales(segment, i, false));
    }
    if (segment.soft_cap > 0) {
      Elementwise<Isa>::soft_cap({scores + all.begin, scores + all.end}, segment.soft_cap);
    }
    std::fill(scores + all.begin, scores + own.begin, -kInfinity);
    std::fill(scores + own.end, scores + all.end, -kInfinity);
    Floats maxima = V::splat(-kInfinity);
    for (int i = all.begin; i < all.end; i += kLanes) maxima = V::max(V::load(scores + i), maxima);
    const float largest = V::largest_lane(maxima);
    Floats totals{};
    for (int i = all.begin; i < all.end; i += kLanes) {
      Floats weights = V::exp2(V::load(scores + i) - largest);
      totals += weights;
      // A masked key's scale may be anything.
      if constexpr (kScaled) weights = weights == 0 ? Floats{} : weights * scales(segment, i, true);
      V::store(scores + i, weights);
    }
    largest_and_total[0] = largest;
    largest_and_total[1] = V::sum_lanes(totals);
  }

  template <int Rows>
  static void attend_tile(const SegmentAttention& segment, int first) {
    if constexpr (Rows > 1) {
      if (segment.count - first < Rows) return attend_tile<Rows - 1>(segment, first);
    }
    const int size = segment.head_size;
    const int stride = partial_floats(size);
    float* partials = segment.partials + first * stride;
    std::memset(partials, 0, sizeof(float) * Rows * stride);
    const Keys keys{visible_keys(segment, first).begin,
                    visible_keys(segment, first + Rows - 1).end};
    if (keys.begin >= keys.end) return;

    const int first_page = keys.begin / kPageTokens;
    const int last_page = (keys.end - 1) / kPageTokens;
    const auto k = [&](int page) { return reinterpret_cast<const Element*>(segment.pages[page]); };
    const auto v = [&](int page) { return k(page) + size * kPageTokens; };

    alignas(64) float scores[Rows][kSegmentTokens];
    for (int page = first_page; page <= last_page; ++page) {
      multiply_columns<Rows, false>({segment.queries + first * size, size, k(page), kPageTokens,
                                     page < last_page ? k(page + 1) : v(first_page), size,
                                     scores[0] + page * kPageTokens, kSegmentTokens},
                                    kPageTokens);
    }
    for (int row = 0; row < Rows; ++row) {
      softmax(segment, scores[row], visible_keys(segment, first + row), keys,
              partials + row * stride + size);
    }
    for (int page = first_page; page <= last_page; ++page) {
      const int begin = std::max(keys.begin, page * kPageTokens);
      const int end = std::min(keys.end, (page + 1) * kPageTokens);
      multiply_columns<Rows, true>(
          {scores[0] + begin, kSegmentTokens, v(page) + begin % kPageTokens * size, size,
           v(std::min(page + 1, last_page)), end - begin, partials, stride},
          size);
    }
  }
};

}  // namespace weft::cpu
