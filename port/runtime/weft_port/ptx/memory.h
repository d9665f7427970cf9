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

template <class T, int Count>
struct alignas(sizeof(T) * Count) Aligned : Vector<T, Count> {};

template <Form F>
__device__ auto ld(Reg address) {
  using T = Result<F>;
  const auto* source = pointer_to<Aligned<T, kElements<F>>, F.has("shared")>(address);
  Vector<T, kElements<F>> values;
  for (int i = 0; i < kElements<F>; ++i) {
    if constexpr (F.has("relaxed") || F.has("acquire")) {
      values.at[i] = atomic_load<order_of(F), scope_of(F)>(&source->at[i]);
    } else if constexpr (F.has("volatile") || F.has("cv")) {
      values.at[i] = static_cast<const volatile T&>(source->at[i]);
    } else {
      values.at[i] = source->at[i];
    }
  }
  if constexpr (kElements<F> == 1) {
    return values.at[0];
  } else {
    return values;
  }
}

template <Form F, int Count>
__device__ void st(Reg address, Regs<Count> values) {
  using T = Result<F>;
  auto* target = pointer_to<Aligned<T, Count>, F.has("shared")>(address);
  for (int i = 0; i < Count; ++i) {
    const auto value = static_cast<T>(values[i].word);
    if constexpr (F.has("relaxed") || F.has("release")) {
      atomic_store<order_of(F), scope_of(F)>(&target->at[i], value);
    } else if constexpr (F.has("volatile")) {
      static_cast<volatile T&>(target->at[i]) = value;
    } else {
      target->at[i] = value;
    }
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

// The copy is done at once, so there is never one to wait for.
template <Form F>
__device__ void cp_async(Reg to, Reg from, Reg size, Reg present) {
  auto* target = pointer_to<uint32_t, true>(to);
  const auto* source = pointer_to<const uint32_t, false>(from);
  const uint32_t bytes = read<kU32>(present);
  for (uint32_t i = 0; i < size.word / 4; ++i) target[i] = 4 * i + 4 <= bytes ? source[i] : 0;
  for (uint32_t i = bytes & ~3u; i < bytes; ++i) {
    reinterpret_cast<uint8_t*>(target)[i] = reinterpret_cast<const uint8_t*>(source)[i];
  }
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

// A "memory" clobber with no instruction.
__device__ inline void compiler_barrier() { warp_barrier(); }

template <Form F>
__device__ uint64_t cvta(Reg address) {
  if constexpr (!F.has("shared")) return address.word;
  if constexpr (F.has("to")) return shared_address(pointer_to<char, false>(address));
  return bits(pointer_to<char, true>(address));
}

__device__ inline bool is_local(const char* pointer) {
#if defined(__HIP_DEVICE_COMPILE__)
  return __builtin_amdgcn_is_private(pointer);
#else
  // A CPU device has one address space, in which a thread's variables lie close together.
  constexpr uint64_t kMostLocalBytes = 512 << 10;
  const volatile char own = 0;
  return !is_shared(pointer) && bits(pointer) - bits(&own) + kMostLocalBytes < 2 * kMostLocalBytes;
#endif
}

template <Form F>
__device__ bool isspacep(Reg address) {
  const char* pointer = pointer_to<char, false>(address);
  if constexpr (F.has("shared")) return is_shared(pointer);
  if constexpr (F.has("local")) return is_local(pointer);
  return !is_shared(pointer) && !is_local(pointer);
}

}  // namespace weft_port::ptx
