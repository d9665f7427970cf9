// The few operations of the target on which intrinsics and PTX instructions are built.
#pragma once

#include <cstdint>
#include <type_traits>

#include "context.h"

namespace weft_port {

enum class Order { Relaxed, Acquire, Release, AcqRel, SeqCst };
enum class Scope { Block, Device, System };

namespace detail {

constexpr sycl::memory_order to_sycl(Order order) {
  switch (order) {
    case Order::Relaxed: return sycl::memory_order::relaxed;
    case Order::Acquire: return sycl::memory_order::acquire;
    case Order::Release: return sycl::memory_order::release;
    case Order::AcqRel: return sycl::memory_order::acq_rel;
    default: return sycl::memory_order::seq_cst;
  }
}

constexpr sycl::memory_scope to_sycl(Scope scope) {
  switch (scope) {
    case Scope::Block: return sycl::memory_scope::work_group;
    case Scope::Device: return sycl::memory_scope::device;
    default: return sycl::memory_scope::system;
  }
}

// The part of an order that a load or a store can have.
constexpr Order for_load(Order order) {
  if (order == Order::Release) return Order::Relaxed;
  return order == Order::AcqRel ? Order::Acquire : order;
}
constexpr Order for_store(Order order) {
  if (order == Order::Acquire) return Order::Relaxed;
  return order == Order::AcqRel ? Order::Release : order;
}

template <class T>
using Value = std::type_identity_t<T>;

template <class T>
using Word = std::conditional_t<sizeof(T) == 8, uint64_t, uint32_t>;

template <Scope S, class T>
auto atomic_at(T* address) {
  return sycl::atomic_ref<T, sycl::memory_order::relaxed, to_sycl(S)>(*address);
}

// SYCL has no atomic of less than 4 bytes, so these go through the word that holds them.
template <class T>
struct PartOfWord {
  using Bits = std::conditional_t<sizeof(T) == 1, uint8_t, uint16_t>;

  explicit PartOfWord(const T* address) {
    const auto byte = static_cast<uint32_t>(reinterpret_cast<uintptr_t>(address) % 4);
    word = reinterpret_cast<uint32_t*>(reinterpret_cast<char*>(const_cast<T*>(address)) - byte);
    shift = 8 * byte;
  }
  T read(uint32_t whole) const { return __builtin_bit_cast(T, static_cast<Bits>(whole >> shift)); }
  uint32_t with(uint32_t whole, T part) const {
    const uint32_t others = whole & ~(uint32_t{static_cast<Bits>(~0u)} << shift);
    return others | uint32_t{__builtin_bit_cast(Bits, part)} << shift;
  }

  uint32_t* word;
  uint32_t shift;
};

}  // namespace detail

// Atomics take generic addresses, and return the old value.

template <Order O, Scope S, class T>
T atomic_load(const T* address) {
  if constexpr (sizeof(T) < 4) {
    const detail::PartOfWord<T> part(address);
    return part.read(atomic_load<O, S>(part.word));
  } else {
    auto* word = reinterpret_cast<detail::Word<T>*>(const_cast<T*>(address));
    return __builtin_bit_cast(
        T, detail::atomic_at<S>(word).load(detail::to_sycl(detail::for_load(O))));
  }
}

// Compares bits, not values.
template <Order O, Scope S, class T>
T atomic_cas(T* address, detail::Value<T> expected, detail::Value<T> desired) {
  if constexpr (sizeof(T) < 4) {
    const detail::PartOfWord<T> part(address);
    uint32_t seen = atomic_load<Order::Relaxed, S>(part.word);
    while (true) {
      const uint32_t assumed = part.with(seen, expected);
      seen = atomic_cas<O, S>(part.word, assumed, part.with(assumed, desired));
      const bool part_differs = part.with(seen, expected) != seen;
      if (seen == assumed || part_differs) return part.read(seen);
    }
  } else {
    using Word = detail::Word<T>;
    auto seen = __builtin_bit_cast(Word, expected);
    detail::atomic_at<S>(reinterpret_cast<Word*>(address))
        .compare_exchange_strong(seen, __builtin_bit_cast(Word, desired), detail::to_sycl(O),
                                 detail::to_sycl(detail::for_load(O)));
    return __builtin_bit_cast(T, seen);
  }
}

// Replaces the value by `change(value)`.
template <Order O, Scope S, class T, class Change>
T atomic_update(T* address, const Change& change) {
  if constexpr (sizeof(T) < 4) {
    const detail::PartOfWord<T> part(address);
    return part.read(atomic_update<O, S>(
        part.word, [&](uint32_t whole) { return part.with(whole, change(part.read(whole))); }));
  } else {
    using Word = detail::Word<T>;
    T seen = atomic_load<Order::Relaxed, S>(address);
    while (true) {
      const T assumed = seen;
      seen = atomic_cas<O, S>(address, assumed, change(assumed));
      if (__builtin_bit_cast(Word, seen) == __builtin_bit_cast(Word, assumed)) return seen;
    }
  }
}

template <Order O, Scope S, class T>
T atomic_exchange(T* address, detail::Value<T> value) {
  if constexpr (sizeof(T) < 4) {
    return atomic_update<O, S>(address, [value](T) { return value; });
  } else {
    using Word = detail::Word<T>;
    const auto cell = detail::atomic_at<S>(reinterpret_cast<Word*>(address));
    return __builtin_bit_cast(T,
                              cell.exchange(__builtin_bit_cast(Word, value), detail::to_sycl(O)));
  }
}

template <Order O, Scope S, class T>
void atomic_store(T* address, detail::Value<T> value) {
  if constexpr (sizeof(T) < 4) {
    atomic_exchange<detail::for_store(O), S>(address, value);
  } else {
    using Word = detail::Word<T>;
    detail::atomic_at<S>(reinterpret_cast<Word*>(address))
        .store(__builtin_bit_cast(Word, value), detail::to_sycl(detail::for_store(O)));
  }
}

#define WEFT_PORT_FETCH(operation)                                                     \
  template <Order O, Scope S, class T>                                                 \
  T atomic_##operation(T* address, detail::Value<T> value) {                           \
    return detail::atomic_at<S>(address).fetch_##operation(value, detail::to_sycl(O)); \
  }
WEFT_PORT_FETCH(add)
WEFT_PORT_FETCH(min)
WEFT_PORT_FETCH(max)
WEFT_PORT_FETCH(and)
WEFT_PORT_FETCH(or)
WEFT_PORT_FETCH(xor)
#undef WEFT_PORT_FETCH

template <Order O, Scope S>
void fence() {
  sycl::atomic_fence(detail::to_sycl(O), detail::to_sycl(S));
}

// Every thread of the block must reach the same call.
inline void barrier() { sycl::group_barrier(detail::work_item().get_group()); }

// A barrier that returns how many threads passed true.
inline int barrier_count(bool predicate) {
  barrier();
  return sycl::reduce_over_group(detail::work_item().get_group(), int{predicate}, sycl::plus<>());
}

// Among the active lanes. A fence is not enough: the compiler may give lanes that took different
// branches their own copies of what follows it.
inline void warp_barrier() { sycl::group_barrier(detail::work_item().get_sub_group()); }

#if WEFT_PORT_WARP_SIZE == 0
inline int warp_size() {
  return static_cast<int>(detail::work_item().get_sub_group().get_max_local_range()[0]);
}
#else
constexpr int warp_size() { return WEFT_PORT_WARP_SIZE; }
#endif

inline int lane_id() {
  return static_cast<int>(detail::work_item().get_sub_group().get_local_linear_id());
}
inline int warp_id() {
  return static_cast<int>(detail::work_item().get_sub_group().get_group_linear_id());
}

template <class T>
T shuffle(T value, int source_lane) {
  using Word = std::conditional_t<sizeof(T) % 8 == 0, uint64_t, uint32_t>;
  Word words[(sizeof(T) + sizeof(Word) - 1) / sizeof(Word)] = {};
  __builtin_memcpy(words, &value, sizeof(T));
  for (Word& word : words) {
    word = sycl::select_from_group(detail::work_item().get_sub_group(), word, source_lane);
  }
  __builtin_memcpy(static_cast<void*>(&value), words, sizeof(T));
  return value;
}

// A bit for each active lane that passes true.
inline uint64_t ballot(bool predicate) {
  uint64_t lanes = 0;
  sycl::ext::oneapi::group_ballot(detail::work_item().get_sub_group(), predicate)
      .extract_bits(lanes);
  return lanes;
}

// The pointer's low half, so that alignment and differences are kept.
inline uint32_t shared_address(const volatile void* pointer) {
  return static_cast<uint32_t>(reinterpret_cast<uintptr_t>(pointer));
}

// In integers: a pointer that was derived from the context could reach no other variable.
inline void* shared_pointer(uint32_t address) {
  const auto known = reinterpret_cast<uintptr_t>(&detail::block_context());
  return reinterpret_cast<void*>(known + static_cast<int32_t>(address - known));
}

inline uint32_t dynamic_shared_bytes() { return detail::block_context().dynamic_bytes; }

inline bool is_shared(const volatile void* pointer) {
  const detail::BlockContext& block = detail::block_context();
  if (block.tables->is_cpu) {
    // It has one address space. A block's static variables lie just below its dynamic memory.
    constexpr uintptr_t kMostStaticBytes = 64 << 10;
    const auto lowest = reinterpret_cast<uintptr_t>(block.dynamic_shared) - kMostStaticBytes;
    return reinterpret_cast<uintptr_t>(pointer) - lowest < kMostStaticBytes + block.dynamic_bytes;
  }
  return sycl::address_space_cast<sycl::access::address_space::local_space,
                                  sycl::access::decorated::no>(
             static_cast<char*>(const_cast<void*>(pointer))) != nullptr;
}

// SYCL has no clock. This count advances with each reading, so that a timed wait ends.
inline uint64_t clock_ticks() {
  constexpr uint64_t kTicksPerReading = 64;
  uint64_t* clock = &detail::block_context().tables->clock;
  return atomic_add<Order::Relaxed, Scope::Device>(clock, kTicksPerReading);
}

namespace detail {

inline void report(Fault fault) {
  DeviceTables& tables = *block_context().tables;
  atomic_cas<Order::Relaxed, Scope::Device>(&tables.status.fault, Fault::None, fault);
  *tables.has_news = 1;
}

}  // namespace detail

// Fails the launch. SYCL cannot stop a kernel, so the thread goes on.
inline void trap() { detail::report(detail::Fault::Trap); }

}  // namespace weft_port
