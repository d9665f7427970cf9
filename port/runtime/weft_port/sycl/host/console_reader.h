// Formats the records that kernels' printf calls leave: see device/console.h.
#pragma once

#include <cstdio>
#include <cstring>
#include <string>

#include "../device/console.h"

namespace weft_port::detail {

class ConsoleRecord {
 public:
  ConsoleRecord(const unsigned char* start, const unsigned char* end)
      : file_(static_cast<Channel>(start[4]) == Channel::Error ? stderr : stdout),
        next_(start + 5),
        end_(end) {}

  void print() {
    for (const char* format = take_text(); *format != 0;) {
      if (*format != '%') {
        std::fputc(*format++, file_);
        continue;
      }
      std::string flags(1, *format++);
      for (; *format != 0 && std::strchr("-+ #.*0123456789", *format) != nullptr; ++format) {
        flags += *format == '*' ? std::to_string(static_cast<int>(take().bits))
                                : std::string(1, *format);
      }
      const std::string length(format, std::strspn(format, "hlzjtL"));
      format += length.size();
      if (*format != 0) convert(flags, length, *format++);
    }
  }

 private:
  struct Argument {
    Printed kind = Printed::Integer;
    uint64_t bits = 0;
    const char* text = "(null)";

    double real() const {
      if (kind == Printed::Real) return __builtin_bit_cast(float, static_cast<uint32_t>(bits));
      return __builtin_bit_cast(double, bits);
    }
  };

  const char* take_text() {
    const auto* text = reinterpret_cast<const char*>(next_);
    next_ += std::strlen(text) + 1;
    return text;
  }

  Argument take() {
    if (next_ >= end_) return {};
    Argument argument{static_cast<Printed>(*next_++)};
    if (argument.kind == Printed::Text) {
      argument.text = take_text();
    } else {
      std::memcpy(&argument.bits, next_, sizeof argument.bits);
      next_ += sizeof argument.bits;
    }
    return argument;
  }

  void convert(const std::string& flags, const std::string& length, char conversion) {
    const auto put = [&](const std::string& size, auto value) {
      std::fprintf(file_, (flags + size + conversion).c_str(), value);
    };
    if (conversion == 's') {
      put("", take().text);
    } else if (conversion == 'p') {
      put("", reinterpret_cast<void*>(take().bits));
    } else if (std::strchr("aAeEfFgG", conversion) != nullptr) {
      put("", take().real());
    } else if (std::strchr("cdiouxX", conversion) == nullptr) {
      std::fputc(conversion, file_);
    } else if (length.empty() || length[0] == 'h') {
      put(length, static_cast<int>(take().bits));
    } else {
      put("ll", static_cast<long long>(take().bits));
    }
  }

  std::FILE* file_;
  const unsigned char* next_;
  const unsigned char* end_;
};

// Stops at a size of 0, which is where a record did not fit.
inline void print_console(const unsigned char* records, size_t bytes) {
  uint32_t size = 0;
  for (size_t at = 0; at + sizeof size <= bytes; at += size) {
    std::memcpy(&size, records + at, sizeof size);
    if (size == 0) break;
    ConsoleRecord(records + at, records + at + size).print();
  }
  std::fflush(stdout);
}

}  // namespace weft_port::detail
