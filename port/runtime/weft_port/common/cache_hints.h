// Loads and stores with a cache hint. Only the hints that make other blocks' stores visible matter.
#pragma once

#include <cstdint>
#include <type_traits>

#include "primitives.h"

namespace weft_port::detail {

template <Scope S, class T>
__device__ T load_afresh(const T* address) {
  if constexpr (alignof(T) < 4) {
    fence<Order::Acquire, S>();
    return *address;
  } else {
    using Word = std::conditional_t<alignof(T) >= 8, uint64_t, uint32_t>;
    struct {
      Word words[sizeof(T) / sizeof(Word)];
    } copy;
    const auto* source = reinterpret_cast<const Word*>(address);
    for (Word& word : copy.words) word = atomic_load<Order::Relaxed, S>(source++);
    return __builtin_bit_cast(T, copy);
  }
}

}  // namespace weft_port::detail

#define WEFT_PORT_LOAD(name, value)     \
  template <class T>                    \
  __device__ T name(const T* address) { \
    return value;                       \
  }
WEFT_PORT_LOAD(__ldg, *address)
WEFT_PORT_LOAD(__ldca, *address)
WEFT_PORT_LOAD(__ldcs, *address)
WEFT_PORT_LOAD(__ldlu, *address)
WEFT_PORT_LOAD(__ldcg, weft_port::detail::load_afresh<weft_port::Scope::Device>(address))
WEFT_PORT_LOAD(__ldcv, weft_port::detail::load_afresh<weft_port::Scope::System>(address))
#undef WEFT_PORT_LOAD

#define WEFT_PORT_STORE(name)                                       \
  template <class T>                                                \
  __device__ void name(T* address, std::type_identity_t<T> value) { \
    *address = value;                                               \
  }
WEFT_PORT_STORE(__stwb)
WEFT_PORT_STORE(__stcg)
WEFT_PORT_STORE(__stcs)
WEFT_PORT_STORE(__stwt)
#undef WEFT_PORT_STORE
