// The few operations of the target on which intrinsics and PTX instructions are built.
//
// A warp is an aligned run of a wavefront's lanes: on 64-lane hardware each half is a warp of 32.
// The wavefront's width is known only in a device pass, of which there is one for each
// architecture, so one binary serves both widths.
#pragma once

#include <cstdint>
#include <type_traits>

#include "api.h"

// ROCm 7 has no macro for the width, and ROCm 5 none for a family of architectures.
#if defined(__GFX6__) || defined(__GFX7__) || defined(__GFX8__) || defined(__GFX9__) || \
    !defined(WEFT_PORT_DEVICE_PASS)
#define WEFT_PORT_WAVEFRONT 64
#elif __clang_major__ < 18
#define WEFT_PORT_WAVEFRONT __AMDGCN_WAVEFRONT_SIZE
#else
#define WEFT_PORT_WAVEFRONT 32
#endif

#if WEFT_PORT_WARP_SIZE > WEFT_PORT_WAVEFRONT
#error "This GPU has 32 lanes, too few for --warp-size 64; use 32 or native, or build for others."
#endif

namespace weft_port {

enum class Order { Relaxed, Acquire, Release, AcqRel, SeqCst };
enum class Scope { Block, Device, System };

namespace detail {

template <Order O>
inline constexpr int kOrder = O == Order::Relaxed   ? __ATOMIC_RELAXED
                              : O == Order::Acquire ? __ATOMIC_ACQUIRE
                              : O == Order::Release ? __ATOMIC_RELEASE
                              : O == Order::AcqRel  ? __ATOMIC_ACQ_REL
                                                    : __ATOMIC_SEQ_CST;

// The part of an order that a load or a store can have.
template <Order O>
inline constexpr int kLoadOrder =
    kOrder < O == Order::Release ? Order::Relaxed : (O == Order::AcqRel ? Order::Acquire : O) > ;
template <Order O>
inline constexpr int kStoreOrder =
    kOrder < O == Order::Acquire ? Order::Relaxed : (O == Order::AcqRel ? Order::Release : O) > ;

template <Scope S>
inline constexpr int kScope = S == Scope::Block    ? __HIP_MEMORY_SCOPE_WORKGROUP
                              : S == Scope::Device ? __HIP_MEMORY_SCOPE_AGENT
                                                   : __HIP_MEMORY_SCOPE_SYSTEM;

template <class T>
using Value = std::type_identity_t<T>;

template <class T>
using Word =
    std::conditional_t<sizeof(T) == 8, uint64_t,
                       std::conditional_t<sizeof(T) == 4, uint32_t,
                                          std::conditional_t<sizeof(T) == 2, uint16_t, uint8_t>>>;

template <class T>
__device__ Word<T>* word_at(const T* address) {
  return reinterpret_cast<Word<T>*>(const_cast<T*>(address));
}

// Each place that calls this passes a lambda, whose type gives it storage of its own.
template <class T, class Place>
__device__ T& static_shared(Place) {
  __shared__ __align__(alignof(T) > 16 ? alignof(T) : 16) unsigned char storage[sizeof(T)];
  return *reinterpret_cast<T*>(storage);
}

__device__ inline int lane_in_wavefront() {
  const unsigned low = __builtin_amdgcn_mbcnt_lo(~0u, 0);
  return static_cast<int>(WEFT_PORT_WAVEFRONT == 64 ? __builtin_amdgcn_mbcnt_hi(~0u, low) : low);
}

}  // namespace detail

// Atomics take generic addresses, and return the old value.

template <Order O, Scope S, class T>
__device__ T atomic_load(const T* address) {
  using namespace detail;
  return __builtin_bit_cast(T, __hip_atomic_load(word_at(address), kLoadOrder<O>, kScope<S>));
}

template <Order O, Scope S, class T>
__device__ void atomic_store(T* address, detail::Value<T> value) {
  using namespace detail;
  __hip_atomic_store(word_at(address), __builtin_bit_cast(Word<T>, value), kStoreOrder<O>,
                     kScope<S>);
}

template <Order O, Scope S, class T>
__device__ T atomic_exchange(T* address, detail::Value<T> value) {
  using namespace detail;
  return __builtin_bit_cast(
      T, __hip_atomic_exchange(word_at(address), __builtin_bit_cast(Word<T>, value), kOrder<O>,
                               kScope<S>));
}

// Compares bits, not values.
template <Order O, Scope S, class T>
__device__ T atomic_cas(T* address, detail::Value<T> expected, detail::Value<T> desired) {
  using namespace detail;
  auto seen = __builtin_bit_cast(Word<T>, expected);
  __hip_atomic_compare_exchange_strong(word_at(address), &seen,
                                       __builtin_bit_cast(Word<T>, desired), kOrder<O>,
                                       kLoadOrder<O>, kScope<S>);
  return __builtin_bit_cast(T, seen);
}

// Replaces the value by `change(value)`.
template <Order O, Scope S, class T, class Change>
__device__ T atomic_update(T* address, const Change& change) {
  using Word = detail::Word<T>;
  T seen = atomic_load<Order::Relaxed, S>(address);
  while (true) {
    const T assumed = seen;
    seen = atomic_cas<O, S>(address, assumed, change(assumed));
    if (__builtin_bit_cast(Word, seen) == __builtin_bit_cast(Word, assumed)) return seen;
  }
}

#define WEFT_PORT_FETCH(operation)                                                               \
  template <Order O, Scope S, class T>                                                           \
  __device__ T atomic_##operation(T* address, detail::Value<T> value) {                          \
    return __hip_atomic_fetch_##operation(address, value, detail::kOrder<O>, detail::kScope<S>); \
  }
WEFT_PORT_FETCH(add)
WEFT_PORT_FETCH(min)
WEFT_PORT_FETCH(max)
WEFT_PORT_FETCH(and)
WEFT_PORT_FETCH(or)
WEFT_PORT_FETCH(xor)
#undef WEFT_PORT_FETCH

// The builtin takes only literals.
template <Order O, Scope S>
__device__ void fence() {
#define WEFT_PORT_FENCE(order, literal)                                            \
  if constexpr (O == Order::order) {                                               \
    if constexpr (S == Scope::Block) __builtin_amdgcn_fence(literal, "workgroup"); \
    if constexpr (S == Scope::Device) __builtin_amdgcn_fence(literal, "agent");    \
    if constexpr (S == Scope::System) __builtin_amdgcn_fence(literal, "");         \
  }
  WEFT_PORT_FENCE(Acquire, __ATOMIC_ACQUIRE)
  WEFT_PORT_FENCE(Release, __ATOMIC_RELEASE)
  WEFT_PORT_FENCE(AcqRel, __ATOMIC_ACQ_REL)
  WEFT_PORT_FENCE(SeqCst, __ATOMIC_SEQ_CST)
#undef WEFT_PORT_FENCE
}

__device__ inline void barrier() {
  fence<Order::Release, Scope::Block>();
  __builtin_amdgcn_s_barrier();
  fence<Order::Acquire, Scope::Block>();
}

// A barrier that returns how many threads passed true. Any thread may have returned.
__device__ inline int barrier_count(bool predicate) {
  __shared__ int count;
  barrier();  // An earlier call may still be reading.
  atomic_store<Order::Relaxed, Scope::Block>(&count, 0);
  barrier();
  if (predicate) atomic_add<Order::Relaxed, Scope::Block>(&count, 1);
  barrier();
  return count;
}

// Lanes run in step, so this only keeps the compiler from moving their memory accesses.
__device__ inline void warp_barrier() {
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "wavefront");
  __builtin_amdgcn_wave_barrier();
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "wavefront");
}

#if WEFT_PORT_WARP_SIZE == 0
// Neither constexpr nor for the host, whose pass would have to guess.
__device__ inline int warp_size() { return WEFT_PORT_WAVEFRONT; }
#else
constexpr int warp_size() { return WEFT_PORT_WARP_SIZE; }
#endif

__device__ inline int lane_id() { return detail::lane_in_wavefront() & (warp_size() - 1); }

__device__ inline int warp_id() {
  const unsigned row = __builtin_amdgcn_workitem_id_z() * __builtin_amdgcn_workgroup_size_y() +
                       __builtin_amdgcn_workitem_id_y();
  return static_cast<int>(
      (row * __builtin_amdgcn_workgroup_size_x() + __builtin_amdgcn_workitem_id_x()) / warp_size());
}

namespace detail {

// Where this warp starts in its wavefront.
__device__ inline int first_lane() {
  return warp_size() == WEFT_PORT_WAVEFRONT ? 0 : lane_in_wavefront() & ~(warp_size() - 1);
}

}  // namespace detail

template <class T>
__device__ T shuffle(T value, int source_lane) {
  const int source = detail::first_lane() + (source_lane & (warp_size() - 1));
  int words[(sizeof(T) + 3) / 4] = {};
  __builtin_memcpy(words, &value, sizeof(T));
  for (int& word : words) word = __builtin_amdgcn_ds_bpermute(4 * source, word);
  __builtin_memcpy(static_cast<void*>(&value), words, sizeof(T));
  return value;
}

// A bit for each active lane of the warp that passes true.
__device__ inline uint64_t ballot(bool predicate) {
  constexpr int kNotEqual = 33;
  const uint64_t wavefront = __builtin_amdgcn_uicmp(predicate, 0, kNotEqual);
  return wavefront >> detail::first_lane() & ~uint64_t{0} >> (64 - warp_size());
}

// The low half of a generic pointer to shared memory is its offset there.
__device__ inline uint32_t shared_address(const volatile void* pointer) {
  return static_cast<uint32_t>(reinterpret_cast<uintptr_t>(pointer));
}

__device__ inline void* shared_pointer(uint32_t address) {
  using Shared = __attribute__((address_space(3))) char*;
  return (char*)(Shared)uintptr_t{address};
}

__device__ inline bool is_shared(const volatile void* pointer) {
  return __builtin_amdgcn_is_shared((const __attribute__((address_space(0))) void*)pointer);
}

// The dispatch packet's group_segment_size counts static variables too.
__device__ inline uint32_t dynamic_shared_bytes() {
  constexpr int kGroupSegmentSize = 7;
  const auto* packet = (const uint32_t*)__builtin_amdgcn_dispatch_ptr();
  return packet[kGroupSegmentSize] - __builtin_amdgcn_groupstaticsize();
}

// gfx10 and gfx11 have only 20 bits of shader cycles, which a timed wait would overflow.
__device__ inline uint64_t clock_ticks() {
#if defined(__GFX11__) || defined(__GFX12__)
  constexpr int kGetRealTime = 0x83;
  return __builtin_amdgcn_s_sendmsg_rtnl(kGetRealTime);
#else
  return WEFT_PORT_WAVEFRONT == 64 ? __builtin_readcyclecounter()
                                   : __builtin_amdgcn_s_memrealtime();
#endif
}

// HIP ends the process, where CUDA fails the launch.
__device__ inline void trap() { __builtin_trap(); }

}  // namespace weft_port

// A reference to a `__shared__` variable of the given type.
#define WEFT_SHARED(...) ::weft_port::detail::static_shared<__VA_ARGS__>([] {})
