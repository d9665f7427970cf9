// Barriers, fences and address spaces.
#pragma once

#include <cstddef>

#include "primitives.h"

__device__ inline void __syncthreads() { weft_port::barrier(); }
__device__ inline int __syncthreads_count(int predicate) {
  return weft_port::barrier_count(predicate != 0);
}
__device__ inline int __syncthreads_or(int predicate) {
  return __syncthreads_count(predicate) != 0;
}
__device__ inline int __syncthreads_and(int predicate) {
  return __syncthreads_count(!predicate) == 0;
}

__device__ inline void __threadfence_block() {
  weft_port::fence<weft_port::Order::SeqCst, weft_port::Scope::Block>();
}
__device__ inline void __threadfence() {
  weft_port::fence<weft_port::Order::SeqCst, weft_port::Scope::Device>();
}
__device__ inline void __threadfence_system() {
  weft_port::fence<weft_port::Order::SeqCst, weft_port::Scope::System>();
}

__device__ inline size_t __cvta_generic_to_shared(const void* pointer) {
  return weft_port::shared_address(pointer);
}
__device__ inline void* __cvta_shared_to_generic(size_t address) {
  return weft_port::shared_pointer(static_cast<uint32_t>(address));
}
__device__ inline size_t __cvta_generic_to_global(const void* pointer) {
  return reinterpret_cast<size_t>(pointer);
}
__device__ inline void* __cvta_global_to_generic(size_t address) {
  return reinterpret_cast<void*>(address);
}
__device__ inline size_t __cvta_generic_to_local(const void* pointer) {
  return reinterpret_cast<size_t>(pointer);
}
__device__ inline void* __cvta_local_to_generic(size_t address) {
  return reinterpret_cast<void*>(address);
}
__device__ inline size_t __cvta_generic_to_constant(const void* pointer) {
  return reinterpret_cast<size_t>(pointer);
}
__device__ inline void* __cvta_constant_to_generic(size_t address) {
  return reinterpret_cast<void*>(address);
}
__device__ inline unsigned __isShared(const void* pointer) { return weft_port::is_shared(pointer); }
