// __device__, __constant__ and __managed__ variables. The declaration stays a host variable, which
// holds the initial value and whose address is the symbol. Each device has a copy, which kernels
// find in a table by a hash of the variable's name. (SYCL's device_global fails in templates.)
#pragma once

#include "context.h"
#include "host/runtime.h"

namespace weft_port::detail {

template <auto& Host>
struct VariableName {};

template <auto& Host, uint64_t Unit, bool IsManaged>
struct Variable {
  using Type = std::remove_reference_t<decltype(Host)>;
  static constexpr uint64_t kKey =
      hash(__builtin_sycl_unique_stable_name(VariableName<Host>), Unit);

#ifdef WEFT_PORT_DEVICE_PASS
  static Type& get() {
    const VariableSlot* slots = block_context().tables->variables;
    uint32_t at = kKey % DeviceTables::kVariableSlots;
    while (slots[at].key != kKey && slots[at].key != 0)
      at = (at + 1) % DeviceTables::kVariableSlots;
    return *static_cast<Type*>(slots[at].address);
  }
#else
  static const void* symbol() { return const_cast<const std::remove_cv_t<Type>*>(&Host); }

  static bool declare() {
    Runtime::get().declare(symbol(), kKey, {sizeof(Type), IsManaged});
    return true;
  }
  static inline const bool is_declared = declare();

  static Type& get() {
    static_cast<void>(is_declared);
    if constexpr (!IsManaged) return Host;
    static void* const managed = (declare(), managed_copy(symbol()));
    return *static_cast<Type*>(managed);
  }
#endif
};

}  // namespace weft_port::detail

// The variable as a kernel sees it.
#define WEFT_DEVICE(...) ::weft_port::detail::Variable<__VA_ARGS__, WEFT_PORT_UNIT, false>::get()
#define WEFT_MANAGED(...) ::weft_port::detail::Variable<__VA_ARGS__, WEFT_PORT_UNIT, true>::get()

// Makes a variable known to the runtime, even if the host's pass sees no kernel use it.
#define WEFT_DEVICE_VARIABLE(...) WEFT_PORT_DECLARE(false, __VA_ARGS__)
#define WEFT_MANAGED_VARIABLE(...) WEFT_PORT_DECLARE(true, __VA_ARGS__)
#define WEFT_PORT_DECLARE(is_managed, ...) \
  static_assert(&::weft_port::detail::Variable<__VA_ARGS__, WEFT_PORT_UNIT, is_managed>::get)
