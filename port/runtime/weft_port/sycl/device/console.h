// printf and assert in kernels. As in CUDA, a call leaves a record in a buffer, which the host
// formats when it next waits for the device.
//
//     record:    size (4 bytes) | Channel | format, 0 | argument...
//     argument:  Integer or Real, and 8 bytes; or Text, and characters, 0
#pragma once

#include <type_traits>

#include "block.h"

namespace weft_port::detail {

enum class Channel : unsigned char { Output, Error };
enum class Printed : unsigned char { Integer, Real, Text };

// With no address it only measures.
struct RecordWriter {
  void byte(unsigned char value) {
    if (address != nullptr) address[size] = value;
    ++size;
  }
  void number(uint64_t value, int bytes) {
    for (int i = 0; i < bytes; ++i) byte(static_cast<unsigned char>(value >> 8 * i));
  }
  void text(const char* characters) {
    do byte(*characters);
    while (*characters++ != 0);
  }
  void argument(Printed kind, uint64_t bits) {
    byte(static_cast<unsigned char>(kind));
    number(bits, 8);
  }

  unsigned char* address = nullptr;
  uint32_t size = 0;
};

// The character of the conversion, or the `*`, that takes the argument at `index`.
inline char conversion_of(const char* format, int index) {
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

// Not every device has doubles, so a float is widened on the host.
template <class T>
void write_argument(RecordWriter& record, const char* format, int index, T value) {
  if constexpr (std::is_same_v<T, float>) {
    record.argument(Printed::Real, __builtin_bit_cast(uint32_t, value));
  } else if constexpr (std::is_same_v<T, double>) {
    record.argument(Printed::Integer, __builtin_bit_cast(uint64_t, value));
  } else if constexpr (std::is_pointer_v<T>) {
    if (value == nullptr || conversion_of(format, index) != 's') {
      return record.argument(Printed::Integer, reinterpret_cast<uintptr_t>(value));
    }
    record.byte(static_cast<unsigned char>(Printed::Text));
    record.text(reinterpret_cast<const char*>(reinterpret_cast<uintptr_t>(value)));
  } else if constexpr (std::is_convertible_v<T, uint64_t> || std::is_enum_v<T>) {
    record.argument(Printed::Integer, static_cast<uint64_t>(value));
  } else {
    record.argument(Printed::Integer, 0);  // Only host code, which this pass also sees, gets here.
  }
}

template <class... Arguments>
__attribute__((noinline)) int print(Channel channel, const char* format, Arguments... arguments) {
  if (format == nullptr) return -1;
  const auto write = [&](RecordWriter record, uint32_t size) {
    record.number(size, 4);
    record.byte(static_cast<unsigned char>(channel));
    record.text(format);
    [[maybe_unused]] int index = 0;
    (write_argument(record, format, index++, arguments), ...);
    return record.size;
  };
  DeviceTables& tables = *block_context().tables;
  uint32_t* used = &tables.status.console_used;
  constexpr uint32_t kCapacity = DeviceTables::kConsoleBytes;
  if (atomic_load<Order::Relaxed, Scope::Device>(used) <= kCapacity) {
    const uint32_t size = write({}, 0);
    const uint32_t start = atomic_add<Order::Relaxed, Scope::Device>(used, size);
    if (start + size <= kCapacity) write({tables.console + start}, size);
    *tables.has_news = 1;
  }
  return sizeof...(Arguments);
}

inline void fail_assertion(const char* condition, const char* file, unsigned line,
                           const char* function) {
  print(Channel::Error, "%s:%u: %s: block: [%u,%u,%u], thread: [%u,%u,%u] Assertion `%s` failed.\n",
        file, line, function, blockIdx.x, blockIdx.y, blockIdx.z, threadIdx.x, threadIdx.y,
        threadIdx.z, condition);
  report(Fault::Assert);
}

}  // namespace weft_port::detail

#ifdef WEFT_PORT_DEVICE_PASS

// These overloads win over the C library's: the first by its attribute, the second by its types.
inline int printf(const char* format) __attribute__((enable_if(true, ""))) {
  return weft_port::detail::print(weft_port::detail::Channel::Output, format);
}
template <class First, class... Rest>
int printf(const char* format, First first, Rest... rest) {
  return weft_port::detail::print(weft_port::detail::Channel::Output, format, first, rest...);
}

namespace std {
using ::printf;
}

// What `assert` calls. It survives a later #include <assert.h>, which defines `assert` anew.
#define __assert_fail(...) ::weft_port::detail::fail_assertion(__VA_ARGS__)

#endif
