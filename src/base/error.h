#pragma once

#include <fmt/core.h>

#include <string>
#include <utility>

#include "weft/error.h"

namespace weft {

// Throws Error. Control characters are escaped, so text from a file cannot break the line or
// drive the terminal.
[[noreturn]] void throw_error(const std::string& message);

// Reports bad input. Name the thing, the value and the remedy.
template <class... Args>
[[noreturn]] void fail(fmt::format_string<Args...> format, Args&&... args) {
  throw_error(fmt::format(format, std::forward<Args>(args)...));
}

// Returns a setting's value, or fails if it is outside [low, high] or not a number.
template <class T>
T in_range(const char* name, T value, std::type_identity_t<T> low, std::type_identity_t<T> high) {
  if (!(value >= low && value <= high)) {
    fail("{} is {}, but must be from {} to {}", name, value, low, high);
  }
  return value;
}

[[noreturn]] void assertion_failed(const char* condition, const char* file, int line);

}  // namespace weft

// For our own bugs, in every build type. No input may be able to reach one.
#define WEFT_ASSERT(condition) \
  ((condition) ? void() : ::weft::assertion_failed(#condition, __FILE__, __LINE__))
