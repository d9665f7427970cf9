// CUDA's atomic functions on integers and floats. Each is relaxed, and comes in three scopes.
#pragma once

#include "primitives.h"

namespace weft_port::detail {

template <Scope S>
struct Atomics {
  static constexpr Order kOrder = Order::Relaxed;

  template <class T>
  __device__ static T Add(T* at, T value) {
    return atomic_add<kOrder, S>(at, value);
  }
  template <class T>
  __device__ static T Sub(T* at, T value) {
    return atomic_add<kOrder, S>(at, static_cast<T>(0u - static_cast<unsigned>(value)));
  }
  template <class T>
  __device__ static T Exch(T* at, T value) {
    return atomic_exchange<kOrder, S>(at, value);
  }
  template <class T>
  __device__ static T Min(T* at, T value) {
    return atomic_min<kOrder, S>(at, value);
  }
  template <class T>
  __device__ static T Max(T* at, T value) {
    return atomic_max<kOrder, S>(at, value);
  }
  template <class T>
  __device__ static T And(T* at, T value) {
    return atomic_and<kOrder, S>(at, value);
  }
  template <class T>
  __device__ static T Or(T* at, T value) {
    return atomic_or<kOrder, S>(at, value);
  }
  template <class T>
  __device__ static T Xor(T* at, T value) {
    return atomic_xor<kOrder, S>(at, value);
  }
  __device__ static unsigned Inc(unsigned* at, unsigned limit) {
    return atomic_update<kOrder, S>(at, [=](unsigned old) { return old >= limit ? 0 : old + 1; });
  }
  __device__ static unsigned Dec(unsigned* at, unsigned limit) {
    return atomic_update<kOrder, S>(
        at, [=](unsigned old) { return old == 0 || old > limit ? limit : old - 1; });
  }
};

}  // namespace weft_port::detail

// The unused template parameter lets a program keep an overload of its own, such as the atomicAdd
// on doubles that older GPUs needed.
#define WEFT_PORT_ATOMIC_IN(scope, name, operation, T)                                     \
  template <class = void>                                                                  \
  __device__ T name(T* address, T value) {                                                 \
    return weft_port::detail::Atomics<weft_port::Scope::scope>::operation(address, value); \
  }
#define WEFT_PORT_ATOMIC(operation, T)                                \
  WEFT_PORT_ATOMIC_IN(Block, atomic##operation##_block, operation, T) \
  WEFT_PORT_ATOMIC_IN(Device, atomic##operation, operation, T)        \
  WEFT_PORT_ATOMIC_IN(System, atomic##operation##_system, operation, T)
#define WEFT_PORT_INTEGER_ATOMIC(operation) \
  WEFT_PORT_ATOMIC(operation, int)          \
  WEFT_PORT_ATOMIC(operation, unsigned)     \
  WEFT_PORT_ATOMIC(operation, long long)    \
  WEFT_PORT_ATOMIC(operation, unsigned long long)

WEFT_PORT_INTEGER_ATOMIC(Add)
WEFT_PORT_INTEGER_ATOMIC(Exch)
WEFT_PORT_INTEGER_ATOMIC(Min)
WEFT_PORT_INTEGER_ATOMIC(Max)
WEFT_PORT_INTEGER_ATOMIC(And)
WEFT_PORT_INTEGER_ATOMIC(Or)
WEFT_PORT_INTEGER_ATOMIC(Xor)
WEFT_PORT_ATOMIC(Add, float)
WEFT_PORT_ATOMIC(Add, double)
WEFT_PORT_ATOMIC(Exch, float)
WEFT_PORT_ATOMIC(Sub, int)
WEFT_PORT_ATOMIC(Sub, unsigned)
WEFT_PORT_ATOMIC(Inc, unsigned)
WEFT_PORT_ATOMIC(Dec, unsigned)

#define WEFT_PORT_CAS_IN(scope, name, T)                                              \
  template <class = void>                                                             \
  __device__ T name(T* address, T expected, T desired) {                              \
    return weft_port::atomic_cas<weft_port::Order::Relaxed, weft_port::Scope::scope>( \
        address, expected, desired);                                                  \
  }
#define WEFT_PORT_CAS(T)                      \
  WEFT_PORT_CAS_IN(Block, atomicCAS_block, T) \
  WEFT_PORT_CAS_IN(Device, atomicCAS, T)      \
  WEFT_PORT_CAS_IN(System, atomicCAS_system, T)

WEFT_PORT_CAS(unsigned short)
WEFT_PORT_CAS(int)
WEFT_PORT_CAS(unsigned)
WEFT_PORT_CAS(unsigned long long)

#undef WEFT_PORT_ATOMIC_IN
#undef WEFT_PORT_ATOMIC
#undef WEFT_PORT_INTEGER_ATOMIC
#undef WEFT_PORT_CAS_IN
#undef WEFT_PORT_CAS
