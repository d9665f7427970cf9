#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>

#include "backend/gpu/device.h"
#include "backend/gpu/half.h"
#include "backend/gpu/launch_shape.h"

// What the replaced headers ask of the emulator. All but `enqueue` are for a kernel's threads.
namespace weft::gpu::emulator {

struct Index {
  unsigned x = 0;
  unsigned y = 0;
  unsigned z = 0;
};

// Of the thread that is running.
struct Position {
  Index thread;
  Index block;
  Index block_size;
  Index grid_size;
  int warp_width = 0;
};
inline Position position;

inline int current_lane() { return position.thread.x & (position.warp_width - 1); }

void enqueue(Device& device, const char* name, const LaunchShape& shape,
             std::function<void()> kernel);

[[noreturn]] void fault(const char* what);
void await_inputs();
unsigned char* shared_memory();
uint32_t shared_offset(const void* pointer);

// The lanes in `mask` each bring a part. When all have come, `combine` sees them by lane.
using Combine = void (*)(uint64_t mask, void* const* parts);
void meet(const char* what, uint64_t mask, void* part, Combine combine);

uint64_t shuffle(uint64_t mask, uint64_t value, int source);
uint64_t ballot(uint64_t mask, bool vote);
uint64_t match(uint64_t mask, uint64_t value);
void sync_warp(uint64_t mask);

// Returns how many of the threads voted.
int sync_threads(int barrier, int threads, bool vote);
void arrive_at_barrier(int barrier, int threads);

uint32_t fma_halves(Half type, uint32_t a, uint32_t b, uint32_t c);
void load_matrices(uint32_t* matrices, const void* row, bool transpose);
void multiply_add(Half type, float* sums, const uint32_t* a, uint32_t b0, uint32_t b1);

void copy_async(void* to, const void* from, int bytes, bool wanted);
void commit_copies();
void await_copies(int pending);

// An mbarrier, in as many bytes as the real one.
struct Phases {
  int32_t awaited_bytes;
  uint32_t arrivals : 15;
  uint32_t awaited_arrivals : 15;
  uint32_t parity : 1;
};
void init_phases(Phases& phases, int arrivals);
void arrive(Phases& phases, int expected_bytes);
void await_phase(Phases& phases, int parity);
void copy_bulk(void* to, const void* from, int bytes, Phases& phases);

// One thread's share of a wgmma.
struct Product {
  Half type;
  int columns;
  float* sums;
  bool accumulate;
  bool transpose_b;
  uint64_t b;
  bool a_is_shared;
  uint64_t a;
  uint32_t a_registers[4];
};
void begin_products();
void start_product(const Product& product);
void commit_products();
void await_products(int pending);

}  // namespace weft::gpu::emulator
