#pragma once

#include "backend/gpu/cuda/ptx.cuh"

// The emulator's twin of src/backend/gpu/cuda/hopper.cuh, which says what each function does.
namespace weft::gpu {

inline constexpr bool kHasWarpgroups = true;

struct alignas(8) Barrier {
  emulator::Phases state;

  void init(int arrivals) { emulator::init_phases(state, arrivals); }
  void arrive() { emulator::arrive(state, 0); }
  void arrive_expecting(int bytes) { emulator::arrive(state, bytes); }
  void wait(int phase) { emulator::await_phase(state, phase & 1); }
};
static_assert(sizeof(Barrier) == 8);

inline void copy_bulk(void* to, const void* from, int bytes, Barrier& barrier) {
  emulator::copy_bulk(to, from, bytes, barrier.state);
}

inline void publish_shared() {}

inline void sync_at(int number, int threads) { emulator::sync_threads(number, threads, false); }
inline void arrive_at(int number, int threads) { emulator::arrive_at_barrier(number, threads); }

template <int Registers>
void shrink_registers() {
  static_assert(Registers >= 24 && Registers <= 256 && Registers % 8 == 0);
}
template <int Registers>
void grow_registers() {
  shrink_registers<Registers>();
}

inline uint64_t describe_operand(const void* first, int k_step, int outer_step) {
  if ((shared_address(first) | k_step | outer_step) % 16 != 0) {
    emulator::fault("an operand's address and steps must be multiples of 16");
  }
  return (shared_address(first) >> 4 & 0x3fff) | uint64_t(k_step >> 4) << 16 |
         uint64_t(outer_step >> 4) << 32;
}

inline uint64_t advance_operand(uint64_t operand, int bytes) { return operand + (bytes >> 4); }

inline void begin_products() { emulator::begin_products(); }
inline void commit_products() { emulator::commit_products(); }
template <int Pending>
void await_products() {
  emulator::await_products(Pending);
}

template <int Count>
void pin_sums(float (& /*sums*/)[Count]) {}
template <int Count>
void pin_operands(uint32_t (& /*operands*/)[Count][4]) {}

template <Half Type, bool TransposeB = false, int Count>
void start_product(float (&sums)[Count], const uint32_t (&a)[4], uint64_t b,
                   bool accumulate = true) {
  emulator::start_product(
      {Type, 2 * Count, sums, accumulate, TransposeB, b, false, 0, {a[0], a[1], a[2], a[3]}});
}

template <Half Type, bool TransposeB = false, int Count>
void start_product(float (&sums)[Count], uint64_t a, uint64_t b, bool accumulate = true) {
  emulator::start_product({Type, 2 * Count, sums, accumulate, TransposeB, b, true, a, {}});
}

}  // namespace weft::gpu
