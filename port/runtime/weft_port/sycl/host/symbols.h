// The runtime API: the host's access to __device__, __constant__ and __managed__ variables.
#pragma once

#include "transfers.h"

namespace weft_port::detail {

// Any variable, or its address as a `const void*`.
class SymbolName {
 public:
  template <class T>
    requires(!std::is_same_v<std::remove_cvref_t<T>, SymbolName>)
  SymbolName(T&& symbol) {
    using Plain = std::remove_cvref_t<T>;
    if constexpr (std::is_lvalue_reference_v<T>) {
      address_ = const_cast<const Plain*>(std::addressof(symbol));
    }
    if constexpr (std::is_void_v<std::remove_pointer_t<Plain>>) pointee_ = symbol;
  }

  size_t bytes() const { return Runtime::get().symbols[address()].bytes; }

  char* on_device(size_t offset = 0, size_t count = 0) const {
    require(offset <= bytes() && count <= bytes() - offset);
    return static_cast<char*>(Runtime::get().copy_of(address(), current_device())) + offset;
  }

 private:
  const void* address() const {
    const auto& symbols = Runtime::get().symbols;
    for (const void* candidate : {address_, pointee_}) {
      if (symbols.contains(candidate)) return candidate;
    }
    // A managed variable arrives as its copy.
    for (const auto& [address, symbol] : symbols) {
      if (symbol.managed_copy != nullptr && symbol.managed_copy.get() == address_) return address;
    }
    throw cudaErrorInvalidSymbol;
  }

  const void* address_ = nullptr;
  const void* pointee_ = nullptr;
};

}  // namespace weft_port::detail

inline cudaError_t cudaGetSymbolAddress(void** address, weft_port::detail::SymbolName symbol) {
  using namespace weft_port::detail;
  return call([&] { output(address) = symbol.on_device(); });
}

inline cudaError_t cudaGetSymbolSize(size_t* bytes, weft_port::detail::SymbolName symbol) {
  using namespace weft_port::detail;
  return call([&] { output(bytes) = symbol.bytes(); });
}

inline cudaError_t cudaMemcpyToSymbolAsync(weft_port::detail::SymbolName symbol, const void* from,
                                           size_t bytes, size_t offset = 0,
                                           cudaMemcpyKind kind = cudaMemcpyHostToDevice,
                                           cudaStream_t stream = nullptr) {
  using namespace weft_port::detail;
  return call(
      [&] { queue_copy({symbol.on_device(offset, bytes), bytes}, {from, bytes}, kind, stream); });
}

inline cudaError_t cudaMemcpyFromSymbolAsync(void* to, weft_port::detail::SymbolName symbol,
                                             size_t bytes, size_t offset = 0,
                                             cudaMemcpyKind kind = cudaMemcpyDeviceToHost,
                                             cudaStream_t stream = nullptr) {
  using namespace weft_port::detail;
  return call(
      [&] { queue_copy({to, bytes}, {symbol.on_device(offset, bytes), bytes}, kind, stream); });
}

inline cudaError_t cudaMemcpyToSymbol(weft_port::detail::SymbolName symbol, const void* from,
                                      size_t bytes, size_t offset = 0,
                                      cudaMemcpyKind kind = cudaMemcpyHostToDevice) {
  return weft_port::detail::then_wait(cudaMemcpyToSymbolAsync(symbol, from, bytes, offset, kind));
}

inline cudaError_t cudaMemcpyFromSymbol(void* to, weft_port::detail::SymbolName symbol,
                                        size_t bytes, size_t offset = 0,
                                        cudaMemcpyKind kind = cudaMemcpyDeviceToHost) {
  return weft_port::detail::then_wait(cudaMemcpyFromSymbolAsync(to, symbol, bytes, offset, kind));
}
