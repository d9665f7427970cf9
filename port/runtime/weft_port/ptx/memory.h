// Loads, stores, copies, fences and address spaces. A shared address has 32 bits, and an address in
// any other space is a pointer.
#pragma once

#include "registers.h"

namespace weft_port::ptx {

constexpr Order order_of(Form form) {
  if (form.has("acquire")) return Order::Acquire;
  if (form.has("release")) return Order::Release;
  return form.has("acq_rel") ? Order::AcqRel : Order::Relaxed;
}

constexpr Scope scope_of(Form form) {
  return form.has("cta") ? Scope::Block : form.has("sys") ? Scope::System : Scope::Device;
}

// [base+offset]
__device__ inline uint64_t at(Reg base, int64_t offset) { return base.word + offset; }

template <class T, bool InShared>
__device__ T* pointer_to(Reg address) {
  if constexpr (InShared) return static_cast<T*>(shared_pointer(read<kU32>(address)));
  return reinterpret_cast<T*>(address.word);
}

// A b128 moves as two b64.
template <Form F>
inline constexpr int kElements = bits_of(F.types[0]) == 128 ? 2 : F.vector_length();

// What one access moves.
template <class T, int Count>
using Packet = T __attribute__((ext_vector_type(Count)));

template <Form F, class T>
using Accessed = std::conditional_t<F.has("volatile") || F.has("cv"), volatile T, T>;

template <Form F>
inline constexpr bool kIsAtomic = F.has("relaxed") || order_of(F) != Order::Relaxed;

template <Form F>
__device__ auto ld(Reg address) {
  using T = Result<F>;
  constexpr int kCount = kElements<F>;
  const T* source = pointer_to<T, F.has("shared")>(address);
  Vector<T, kCount> values;
  if constexpr (kIsAtomic<F>) {
    repeat<kCount>(
        [&](int i) { values.at[i] = atomic_load<order_of(F), scope_of(F)>(source + i); });
  } else if constexpr (kCount == 1) {
    values.at[0] = *static_cast<const Accessed<F, T>*>(source);
  } else {
    const Packet<T, kCount> packet =
        *reinterpret_cast<const Accessed<F, Packet<T, kCount>>*>(source);
    repeat<kCount>([&](int i) { values.at[i] = packet[i]; });
  }
  if constexpr (kCount == 1) {
    return values.at[0];
  } else {
    return values;
  }
}

template <Form F, int Count>
__device__ void st(Reg address, Regs<Count> values) {
  using T = Result<F>;
  T* target = pointer_to<T, F.has("shared")>(address);
  if constexpr (kIsAtomic<F>) {
    repeat<Count>(
        [&](int i) { atomic_store<order_of(F), scope_of(F)>(target + i, values[i].word); });
  } else if constexpr (Count == 1) {
    *static_cast<Accessed<F, T>*>(target) = values[0].word;
  } else {
    Packet<T, Count> packet;
    repeat<Count>([&](int i) { packet[i] = values[i].word; });
    *reinterpret_cast<Accessed<F, Packet<T, Count>>*>(target) = packet;
  }
}

template <Form F>
__device__ void st(Reg address, Reg value) {
  const Reg values[] = {value};
  st<F>(address, values);
}

template <Form F, int Count>
__device__ void st(Reg address, const Vector<uint64_t, Count>& value) {
  st<F>(address, {value.at[0], value.at[1]});
}

template <class T>
__device__ void copy_or_fill(Reg to, Reg from, uint32_t present) {
  const bool is_whole = present >= sizeof(T);
  *pointer_to<T, true>(to) = is_whole ? *pointer_to<T, false>(from) : T{};
#pragma nounroll
  for (uint32_t i = 0; i < (is_whole ? 0 : present); ++i) {
    pointer_to<uint8_t, true>(to)[i] = pointer_to<uint8_t, false>(from)[i];
  }
}

// The copy is done at once, so there is never one to wait for.
template <Form F>
__device__ void cp_async(Reg to, Reg from, Reg size, Reg present) {
  const uint32_t bytes = read<kU32>(present);
  if (size.word == 4) copy_or_fill<uint32_t>(to, from, bytes);
  if (size.word == 8) copy_or_fill<uint64_t>(to, from, bytes);
  if (size.word == 16) copy_or_fill<Packet<uint32_t, 4>>(to, from, bytes);
}

template <Form F>
__device__ void cp_async(Reg to, Reg from, Reg size) {
  cp_async<F>(to, from, size, size);
}

template <Form F>
__device__ void cp_async_unless(Reg to, Reg from, Reg size, bool ignore_source) {
  cp_async<F>(to, from, size, ignore_source ? 0 : size.word);
}

// An instruction that changes nothing that a program can observe here.
template <Form F, class... Operands>
__device__ void no_effect(const Operands&...) {}

template <Form F, class... Operands>
__device__ uint64_t createpolicy(const Operands&...) {
  return 0;
}

template <Form F>
__device__ void fence() {
  constexpr Order kOrder = order_of(F) == Order::Relaxed ? Order::AcqRel : order_of(F);
  weft_port::fence<F.has("sc") ? Order::SeqCst : kOrder, scope_of(F)>();
}

template <Form F>
__device__ void membar() {
  weft_port::fence<Order::SeqCst, scope_of(F)>();
}

// A "memory" clobber with no instruction, which host code may have too.
__host__ __device__ inline void compiler_barrier() {
#ifdef WEFT_PORT_DEVICE_PASS
  warp_barrier();
#else
  asm volatile("" ::: "memory");
#endif
}

// Stands for PTX that has no equivalent, in a function that nothing called.
__device__ void not_migrated() __attribute__((error("weft-port could not migrate this PTX")));

template <Form F>
__device__ uint64_t cvta(Reg address) {
  if constexpr (!F.has("shared")) return address.word;
  if constexpr (F.has("to")) return shared_address(pointer_to<char, false>(address));
  return bits(pointer_to<char, true>(address));
}

template <Form F>
__device__ bool isspacep(Reg address) {
  const char* pointer = pointer_to<char, false>(address);
#ifdef __HIP_DEVICE_COMPILE__
  if (__builtin_amdgcn_is_private(pointer)) return false;
#endif
  constexpr bool kAsksForShared = F.has("shared");
  return is_shared(pointer) == kAsksForShared;
}

}  // namespace weft_port::ptx
