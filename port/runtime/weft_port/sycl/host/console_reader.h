// Formats the records that kernels' printf calls leave: see device/console.h.
#pragma once

#include <cstdio>
#include <cstring>
#include <string>

#include "../device/console.h"

namespace weft_port::detail {

class ConsoleReader {
 public:
  // A 0 must follow the records.
  explicit ConsoleReader(const unsigned char* records) : next_(records) {}

  void print_all() {
    while (*next_ != 0) {
      file_ = static_cast<Channel>(*next_++) == Channel::Error ? stderr : stdout;
      print(take().text);
      while (has_argument()) take();
    }
    std::fflush(stdout);
  }

 private:
  void print(const char* format) {
    while (*format != 0) {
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

  struct Argument {
    Printed kind = Printed::Bits;
    uint64_t bits = 0;
    const char* text = "(null)";

    double real() const {
      if (kind == Printed::Float) return __builtin_bit_cast(float, static_cast<uint32_t>(bits));
      return __builtin_bit_cast(double, bits);
    }
  };

  const char* take_text() {
    const auto* text = reinterpret_cast<const char*>(next_);
    next_ += std::strlen(text) + 1;
    return text;
  }

  bool has_argument() const { return *next_ >= static_cast<unsigned char>(Printed::Bits); }

  Argument take() {
    if (!has_argument()) return {};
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

  std::FILE* file_ = stdout;
  const unsigned char* next_;
};

}  // namespace weft_port::detail
