// atomicAdd on vectors of floats. As in CUDA, each element is atomic by itself.
#pragma once

#include "primitives.h"
#include "vector_types.h"

namespace weft_port::detail {

template <Scope S>
__device__ float2 add_elements(float2* at, float2 value) {
  return {atomic_add<Order::Relaxed, S>(&at->x, value.x),
          atomic_add<Order::Relaxed, S>(&at->y, value.y)};
}

template <Scope S>
__device__ float4 add_elements(float4* at, float4 value) {
  return {atomic_add<Order::Relaxed, S>(&at->x, value.x),
          atomic_add<Order::Relaxed, S>(&at->y, value.y),
          atomic_add<Order::Relaxed, S>(&at->z, value.z),
          atomic_add<Order::Relaxed, S>(&at->w, value.w)};
}

}  // namespace weft_port::detail

// Templates, so that a program may keep an overload of its own.
#define WEFT_PORT_VECTOR_ADD(name, scope, T)                                         \
  template <class = void>                                                            \
  __device__ T name(T* address, T value) {                                           \
    return weft_port::detail::add_elements<weft_port::Scope::scope>(address, value); \
  }
WEFT_PORT_VECTOR_ADD(atomicAdd_block, Block, float2)
WEFT_PORT_VECTOR_ADD(atomicAdd_block, Block, float4)
WEFT_PORT_VECTOR_ADD(atomicAdd, Device, float2)
WEFT_PORT_VECTOR_ADD(atomicAdd, Device, float4)
WEFT_PORT_VECTOR_ADD(atomicAdd_system, System, float2)
WEFT_PORT_VECTOR_ADD(atomicAdd_system, System, float4)
#undef WEFT_PORT_VECTOR_ADD
