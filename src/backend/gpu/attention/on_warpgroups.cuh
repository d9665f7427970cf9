#pragma once

#include "backend/gpu/attention/head_cursor.cuh"
#include "backend/gpu/attention/softmax.cuh"
#include "backend/gpu/cuda/hopper.cuh"

// Prefill attention on Hopper's wgmma, for f16 pages. Each multiprocessor keeps one block, which
// takes tiles of queries from a counter, the heaviest first:
//
//     producer    one warp: finds the next tile, and bulk-copies its pages into a ring of stages
//     consumers   warpgroups of 64 queries: scores of tile n and values of tile n - 1, and while
//                 the second product runs, the softmax of tile n
//
// Consumers take turns to start their products, so that one's softmax hides behind another's
// products. The tensor cores bound it, and for heads of 64 the exponentials.
namespace weft::gpu::on_warpgroups {

inline constexpr int kGroupThreads = 128;
inline constexpr int kGroupQueries = 64;

template <int Size, int Consumers, int Keys, int Stages, bool QueriesInRegisters, bool Turns = true>
struct Tiling {
  static constexpr int kSize = Size;
  static constexpr int kConsumers = Consumers;
  static constexpr int kKeys = Keys;
  static constexpr int kStages = Stages;
  static constexpr bool kQueriesInRegisters = QueriesInRegisters;
  static constexpr bool kTurns = Turns;
  static constexpr int kThreads = (1 + Consumers) * kGroupThreads;
  static constexpr int kQueries = Consumers * kGroupQueries;
  static constexpr int kRowBytes = 2 * Size;
  static constexpr int kBandBytes = kBandTokens * kRowBytes;
  static constexpr int kPageBytes = kPageTokens * kRowBytes;  // Of keys, or of values.
  static constexpr int kProducerRegisters = Consumers == 2 ? 40 : 32;
  static constexpr int kConsumerRegisters = Consumers == 2 ? 232 : 160;
};

// Hands numbered turns at `Slots` places from the producer to the consumers' warps.
template <int Slots>
struct Ring {
  Barrier filled[Slots];
  Barrier emptied[Slots];

  __device__ void init(int consumer_warps) {
    for (int slot = 0; slot < Slots; ++slot) {
      filled[slot].init(1);
      emptied[slot].init(consumer_warps);
    }
  }
  __device__ void await_empty(unsigned turn) {
    if (turn >= Slots) emptied[turn % Slots].wait(turn / Slots - 1);
  }
  __device__ void await_filled(unsigned turn) { filled[turn % Slots].wait(turn / Slots); }
  __device__ void release(unsigned turn) {
    if (MatrixWarp::lane() == 0) emptied[turn % Slots].arrive();
  }
};

template <class T>
struct Shared {
  unsigned char keys[T::kStages][T::kKeys * T::kRowBytes];
  unsigned char values[T::kStages][T::kKeys * T::kRowBytes];
  unsigned char queries[T::kQueriesInRegisters ? kCoreBytes : T::kQueries * T::kRowBytes];
  Ring<T::kStages> key_ring;
  Ring<T::kStages> value_ring;
  Ring<2> work_ring;
  Work work[2];
};

// Each of the first lanes copies its page's share of a tile's first `keys`, in whole bands.
template <class T>
__device__ void copy_bands(unsigned char* to, const std::byte* own_page, int keys,
                           Barrier& filled) {
  const int lane = MatrixWarp::lane();
  if (lane == 0) filled.arrive_expecting(keys * T::kRowBytes);
  __syncwarp();
  const int own_keys = min(keys - lane * kPageTokens, kPageTokens);
  if (own_keys > 0) copy_bulk(to + lane * T::kPageBytes, own_page, own_keys * T::kRowBytes, filled);
}

// Values past the last of `keys` may be NaN, which a weight of 0 would not hide. So the band that
// holds the end is copied by hand, and the rest is cleared.
template <class T>
__device__ void copy_last_values(unsigned char* to, const std::byte* last_page, int keys) {
  const int band = keys / kBandTokens;
  const int own_byte = MatrixWarp::lane() * kPieceBytes;
  const bool is_written = MatrixWarp::lane() % kBandTokens < keys % kBandTokens;
  const std::byte* from = last_page + band * T::kBandBytes % T::kPageBytes;
  constexpr int kRoundBytes = 32 * kPieceBytes;
#pragma unroll 2
  for (int byte = own_byte; byte < T::kBandBytes; byte += kRoundBytes) {
    *reinterpret_cast<uint4*>(to + band * T::kBandBytes + byte) =
        is_written ? *reinterpret_cast<const uint4*>(from + byte) : make_uint4(0, 0, 0, 0);
  }
  for (int byte = (band + 1) * T::kBandBytes + own_byte; byte < T::kKeys * T::kRowBytes;
       byte += kRoundBytes) {
    *reinterpret_cast<uint4*>(to + byte) = make_uint4(0, 0, 0, 0);
  }
  publish_shared();
  __syncwarp();
}

template <class T>
__device__ void copy_tiles(const AttendArguments& a, const Work& work, Shared<T>& shared,
                           unsigned& turn) {
  HeadCursor cursor(a, work);
  for (int key = work.first_key; key < work.end_key; key += T::kKeys, ++turn) {
    cursor.advance(a, work, key);
    const int keys = min(work.end_key - key, T::kKeys);
    const int stage = turn % T::kStages;
    const std::byte* head = cursor.head(a, key + MatrixWarp::lane() * kPageTokens % T::kKeys);
    shared.key_ring.await_empty(turn);
    copy_bands<T>(shared.keys[stage], head, round_up(keys, kBandTokens),
                  shared.key_ring.filled[stage]);
    shared.value_ring.await_empty(turn);
    if (keys < T::kKeys) {
      copy_last_values<T>(shared.values[stage], cursor.head(a, key + keys) + T::kPageBytes, keys);
    }
    copy_bands<T>(shared.values[stage], head + T::kPageBytes, keys / kBandTokens * kBandTokens,
                  shared.value_ring.filled[stage]);
  }
}

// The producer is a few stages ahead, which is time enough to bring the queries to L2.
template <class T>
__device__ void prefetch_queries(const AttendArguments& a, const Work& work) {
  constexpr int kLineFloats = 32;
  for (int query = MatrixWarp::lane(); query < work.queries; query += 32) {
    const float* q = a.q + work.offset(a, query);
#pragma unroll
    for (int i = 0; i < T::kSize; i += kLineFloats) prefetch_to_l2(q + i);
  }
}

// A block's first item is its own number. It then draws one for each that it does, so the draws of
// a launch are as many as its items, and the last can clear the counter.
__device__ inline int draw_item(const AttendArguments& a) {
  int drawn = 0;
  if (MatrixWarp::lane() == 0) {
    drawn = atomicAdd(a.counters, 1);
    if (drawn == a.division.items * a.pages.kv_heads - 1) *a.counters = 0;
  }
  return gridDim.x + MatrixWarp::from_lane(drawn, 0);
}

template <class T>
__device__ void produce(const AttendArguments& a, Shared<T>& shared) {
  unsigned turn = 0;
  int item = blockIdx.x;
  for (unsigned job = 0;; ++job) {
    const Work work = find_work<32, false>(a, item / a.pages.kv_heads, item % a.pages.kv_heads);
    shared.work_ring.await_empty(job);
    if (MatrixWarp::lane() == 0) {
      shared.work[job % 2] = work;
      shared.work_ring.filled[job % 2].arrive();
    }
    if (work.queries == 0) return;
    if (job > 0) prefetch_queries<T>(a, work);
    copy_tiles<T>(a, work, shared, turn);
    item = draw_item(a);
  }
}

// One warpgroup's share of the tiles of queries.
template <class T>
class Consumer {
 public:
  __device__ Consumer(const AttendArguments& arguments, Shared<T>& shared, int index)
      : a_(arguments), shared_(shared), index_(index) {}

  __device__ void run() {
    if (index_ == T::kConsumers - 1) pass_turn();
    shared_.work_ring.await_filled(0);
    if constexpr (T::kQueriesInRegisters) load_queries(shared_.work[0]);
    for (unsigned job = 0; shared_.work[job % 2].queries > 0; ++job) {
      const Work& work = shared_.work[job % 2];
      if constexpr (!T::kQueriesInRegisters) load_queries(work);
      round_queries();
      const RunningSoftmax softmax = attend(work);
      // The next queries arrive, in the registers of the scores, while these results leave.
      shared_.work_ring.await_filled(job + 1);
      const Work& next = shared_.work[(job + 1) % 2];
      if constexpr (T::kQueriesInRegisters) load_queries(next.queries > 0 ? next : work);
      await_values(turn_ - 1);
      write_results(work, softmax);
      __syncwarp();
      shared_.work_ring.release(job);
    }
    if (index_ == 0) await_turn();
  }

 private:
  static constexpr int kSteps = T::kSize / 16;
  static constexpr int kTurnBarriers = 1;

  __device__ void await_turn() const {
    if constexpr (T::kTurns) sync_at(kTurnBarriers + index_, 2 * kGroupThreads);
  }
  __device__ void pass_turn() const {
    const int next = index_ + 1 == T::kConsumers ? 0 : index_ + 1;
    if constexpr (T::kTurns) arrive_at(kTurnBarriers + next, 2 * kGroupThreads);
  }
  __device__ int first_query() const {
    return index_ * kGroupQueries + MatrixWarp::index() % 4 * kWarpQueries;
  }

  __device__ void load_queries(const Work& work) {
    loaded_.load(a_, work, first_query(), 0, T::kSize);
  }

  __device__ void round_queries() {
    loaded_.round(a_.scale, queries_);
    if constexpr (!T::kQueriesInRegisters) {
      unsigned char* own = shared_.queries + first_query() * T::kRowBytes + 4 * MatrixWarp::lane();
#pragma unroll
      for (int i = 0; i < 4 * kSteps; ++i) {
        *reinterpret_cast<uint32_t*>(own + i % 2 * T::kBandBytes + i / 2 * kCoreBytes) =
            queries_[i / 4][i % 4];
      }
      publish_shared();
      sync_at(kTurnBarriers + T::kConsumers + index_, kGroupThreads);
    }
  }

  __device__ void start_scores(unsigned turn) {
    const uint64_t keys =
        describe_operand(shared_.keys[turn % T::kStages], kCoreBytes, T::kBandBytes);
    begin_products();
#pragma unroll
    for (int step = 0; step < kSteps; ++step) {
      const uint64_t k = advance_operand(keys, 2 * step * kCoreBytes);
      if constexpr (T::kQueriesInRegisters) {
        start_product<Half::F16>(scores_, queries_[step], k, step > 0);
      } else {
        const uint64_t q = describe_operand(shared_.queries + index_ * kGroupQueries * T::kRowBytes,
                                            kCoreBytes, T::kBandBytes);
        start_product<Half::F16>(scores_, advance_operand(q, 2 * step * kCoreBytes), k, step > 0);
      }
    }
    commit_products();
  }

  __device__ void start_values(unsigned turn) {
    const uint64_t values =
        describe_operand(shared_.values[turn % T::kStages], T::kBandBytes, kCoreBytes);
    pin_sums(sums_);
    begin_products();
#pragma unroll
    for (int step = 0; step < T::kKeys / 16; ++step) {
      start_product<Half::F16, true>(sums_, weights_[step],
                                     advance_operand(values, 2 * step * T::kBandBytes));
    }
    commit_products();
  }

  __device__ void await_values(unsigned turn) {
    await_products<0>();
    pin_sums(sums_);
    shared_.value_ring.release(turn);
  }

  // It leaves the product with the last values running.
  __device__ RunningSoftmax attend(const Work& work) {
    const Visibility visibility(a_, work, first_query());
    const int end_key = work.end_key;
    int key = work.first_key;
    RunningSoftmax softmax;
    const auto weigh = [&] {
      pin_sums(scores_);
      shared_.key_ring.release(turn_);
      cap_scores(a_, scores_);
      visibility.mask(scores_, key, end_key, a_.window);
      softmax.weigh(scores_, scores_);
    };
#pragma unroll
    for (float& score : scores_) score = 0;  // Or the last tile's would be kept alive.

    shared_.key_ring.await_filled(turn_);
    await_turn();
    start_scores(turn_);
    pass_turn();
    await_products<0>();
    weigh();
    pack_weights(scores_, weights_);
#pragma unroll
    for (float& sum : sums_) sum = 0;
    shared_.value_ring.await_filled(turn_);
    for (key += T::kKeys, ++turn_; key < end_key; key += T::kKeys, ++turn_) {
      shared_.key_ring.await_filled(turn_);
      await_turn();
      start_scores(turn_);
      start_values(turn_ - 1);
      pass_turn();
      await_products<1>();
      weigh();
      // Waiting here for the next values keeps the assembler from putting the softmax after this.
      pin_sums(scores_);
      shared_.value_ring.await_filled(turn_);
      await_values(turn_ - 1);
      softmax.rescale(sums_);
      pack_weights(scores_, weights_);
    }
    start_values(turn_ - 1);
    return softmax;
  }

  __device__ void write_results(const Work& work, const RunningSoftmax& softmax) {
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      const float total = softmax.total(half);
      const int query = query_of_lane(first_query(), half);
      if (query >= work.queries) continue;
      const float factor = final_factor(a_, work, query, softmax.exponents[half], total);
      const size_t at = work.offset(a_, query) + 2 * first_column();
      const auto write = [&](bool is_gated) {
#pragma unroll
        for (int step = 0; step < kSteps; ++step) {
          write_quad(a_, at + 16 * step, quad_of(sums_, step, half), factor, is_gated);
        }
      };
      a_.gate ? write(true) : write(false);
    }
  }

  const AttendArguments& a_;
  Shared<T>& shared_;
  const int index_;
  unsigned turn_ = 0;  // At the rings of keys and values.
  LoadedQueries<kSteps> loaded_;
  uint32_t queries_[kSteps][4];
  float scores_[T::kKeys / 2];
  uint32_t weights_[T::kKeys / 16][4];
  float sums_[T::kSize / 2];
};

template <class T>
__global__ __launch_bounds__(T::kThreads, 1) void attend_on_warpgroups(
    const __grid_constant__ AttendArguments a) {
  if constexpr (kHasWarpgroups) {
    auto& shared = *reinterpret_cast<Shared<T>*>(dynamic_shared());
    allow_next_launch();
    if (threadIdx.x == 0) {
      shared.key_ring.init(4 * T::kConsumers);
      shared.value_ring.init(4 * T::kConsumers);
      shared.work_ring.init(4 * T::kConsumers);
      publish_shared();
    }
    __syncthreads();
    await_inputs();
    // The shuffle tells the compiler that a warp's lanes agree.
    const int warp = MatrixWarp::from_lane(MatrixWarp::index(), 0);
    if (warp < 4) {
      shrink_registers<T::kProducerRegisters>();
      if (warp == 0) produce<T>(a, shared);
    } else {
      grow_registers<T::kConsumerRegisters>();
      Consumer<T>(a, shared, warp / 4 - 1).run();
    }
  }
}

template <class T>
void launch_on_warpgroups(Device& device, const AttendArguments& a) {
  const int blocks = std::min(a.division.items * a.pages.kv_heads, device.info().multiprocessors);
  launch<attend_on_warpgroups<T>>(
      device, "attend.warpgroup",
      {.blocks = blocks, .threads = T::kThreads, .shared_bytes = sizeof(Shared<T>)}, a);
}

template <class T>
AttendKernel kernel() {
  return {T::kQueries, 0, 1, launch_on_warpgroups<T>};
}

}  // namespace weft::gpu::on_warpgroups
