// printf and assert in kernels. As in CUDA, a call leaves a record in a buffer, which the host
// formats when it next waits for the device.
//
//     record:    Channel, then the format and the values as arguments
//     argument:  Bits or Float, and 8 bytes; or Text, and characters, 0
#pragma once

#include <type_traits>

#include "block.h"

namespace weft_port::detail {

// The first byte of a record or an argument tells which it is. 0 follows the last.
enum class Channel : unsigned char { Output = 1, Error };
enum class Printed : unsigned char { Bits = 3, Float, Text };

struct PrintArgument {
  Printed kind;
  uint64_t bits;  // For Text, its address.

  const char* text() const { return reinterpret_cast<const char*>(bits); }
};

// The character of the conversion, or the `*`, that takes the argument at `index`.
WEFT_NOINLINE inline char conversion_of(const char* format, int index) {
  bool is_open = false;
  for (; *format != 0; ++format) {
    const char c = *format;
    const bool is_length = c == 'h' || c == 'l' || c == 'z' || c == 'j' || c == 't' || c == 'L';
    const bool is_letter = (c | 0x20) >= 'a' && (c | 0x20) <= 'z' && !is_length;
    if (c == '%') {
      is_open = !is_open;
    } else if (is_open && (is_letter || c == '*')) {
      if (index-- == 0) return c;
      is_open = !is_letter;
    }
  }
  return 0;
}

inline PrintArgument as_text(const char* text) {
  return {Printed::Text, reinterpret_cast<uintptr_t>(text)};
}

// Not every device has doubles, so a float is widened on the host.
template <class T>
PrintArgument as_argument(const char* format, int index, T value) {
  if constexpr (std::is_same_v<T, float>) {
    return {Printed::Float, __builtin_bit_cast(uint32_t, value)};
  } else if constexpr (std::is_same_v<T, double>) {
    return {Printed::Bits, __builtin_bit_cast(uint64_t, value)};
  } else if constexpr (std::is_pointer_v<T>) {
    const bool is_text = value != nullptr && conversion_of(format, index) == 's';
    return {is_text ? Printed::Text : Printed::Bits, reinterpret_cast<uintptr_t>(value)};
  } else if constexpr (std::is_convertible_v<T, uint64_t> || std::is_enum_v<T>) {
    return {Printed::Bits, static_cast<uint64_t>(value)};
  } else {
    return {Printed::Bits, 0};  // Only host code, which this pass also sees, gets here.
  }
}

// The first argument is the format. It is one function of rolled loops, because a copy for each
// call, vectorised, takes the CPU device seconds to compile.
WEFT_NOINLINE inline void write_record(DeviceTables& tables, Channel channel,
                                       const PrintArgument* arguments, int count) {
  uint32_t* used = &tables.status.console_used;
  if (atomic_load<Order::Relaxed, Scope::Device>(used) > DeviceTables::kConsoleBytes) return;
  *tables.has_news = 1;
  unsigned char* record = nullptr;
#pragma nounroll
  for (int is_writing = 0; is_writing < 2; ++is_writing) {
    uint32_t size = 1;
#pragma nounroll
    for (int i = 0; i < count; ++i) {
      const PrintArgument argument = arguments[i];
      const bool is_text = argument.kind == Printed::Text;
      auto byte = static_cast<unsigned char>(argument.kind);
#pragma nounroll
      for (int at = 0;; ++at, ++size) {
        if (is_writing) record[size] = byte;
        if (is_text ? byte == 0 : at == 8) break;
        byte = is_text ? argument.text()[at] : argument.bits >> 8 * at;
      }
      ++size;
    }
    if (is_writing) break;
    const uint32_t start = atomic_add<Order::Relaxed, Scope::Device>(used, size);
    if (start + size > DeviceTables::kConsoleBytes) return;
    record = tables.console + start;
    record[0] = static_cast<unsigned char>(channel);
  }
}

template <class... Values>
int print(const char* format, Values... values) {
  if (format == nullptr) return -1;
  [[maybe_unused]] int index = 0;
  const PrintArgument arguments[] = {as_text(format), as_argument(format, index++, values)...};
  write_record(*block_context().tables, Channel::Output, arguments, 1 + sizeof...(Values));
  return sizeof...(Values);
}

inline void fail_assertion(const char* condition, const char* file, unsigned line,
                           const char* function) {
  const auto number = [](unsigned value) { return PrintArgument{Printed::Bits, value}; };
  const PrintArgument arguments[] = {
      as_text("%s:%u: %s: block: [%u,%u,%u], thread: [%u,%u,%u] Assertion `%s` failed.\n"),
      as_text(file),
      number(line),
      as_text(function),
      number(blockIdx.x),
      number(blockIdx.y),
      number(blockIdx.z),
      number(threadIdx.x),
      number(threadIdx.y),
      number(threadIdx.z),
      as_text(condition)};
  write_record(*block_context().tables, Channel::Error, arguments, std::size(arguments));
  report(Fault::Assert);
}

}  // namespace weft_port::detail

#ifdef WEFT_PORT_DEVICE_PASS

// These overloads win over the C library's: the first by its attribute, the second by its types.
inline int printf(const char* format) __attribute__((enable_if(true, ""))) {
  return weft_port::detail::print(format);
}
template <class First, class... Rest>
int printf(const char* format, First first, Rest... rest) {
  return weft_port::detail::print(format, first, rest...);
}

namespace std {
using ::printf;
}

// What `assert` calls. It survives a later #include <assert.h>, which defines `assert` anew.
#define __assert_fail(...) ::weft_port::detail::fail_assertion(__VA_ARGS__)

#endif
