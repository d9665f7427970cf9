#pragma once

namespace weft {

// For non-negative values.
template <class T, class U>
constexpr T ceil_div(T value, U divisor) {
  return (value + divisor - 1) / divisor;
}

template <class T, class U>
constexpr T round_up(T value, U multiple) {
  return ceil_div(value, multiple) * multiple;
}

}  // namespace weft
