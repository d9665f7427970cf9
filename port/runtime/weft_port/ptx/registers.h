// Registers hold bits. The instruction, and never the C++ variable, says what they mean.
#pragma once

#include <utility>

#include "../cuda.h"
#include "form.h"

namespace weft_port::ptx {

template <int Bits>
using Unsigned = std::conditional_t<
    (Bits > 32), uint64_t,
    std::conditional_t<(Bits > 16), uint32_t, std::conditional_t<(Bits > 8), uint16_t, uint8_t>>>;

// A result of type T. It is signed if T is, so that a wider register gets its sign.
template <Type T>
using Value =
    std::conditional_t<is_signed(T) && lanes_of(T) == 1, std::make_signed_t<Unsigned<bits_of(T)>>,
                       Unsigned<bits_of(T) * lanes_of(T)>>;

template <Form F>
using Result = Value<F.types[0]>;

template <class T>
__device__ uint64_t bits(T value) {
  if constexpr (std::is_floating_point_v<T>) {
    return __builtin_bit_cast(Unsigned<8 * sizeof(T)>, value);
  } else if constexpr (std::is_pointer_v<T> || std::is_null_pointer_v<T>) {
    return reinterpret_cast<uintptr_t>(value);
  } else {
    return static_cast<uint64_t>(value);
  }
}

template <class Step, int... Index>
__device__ void repeat_for(const Step& step, std::integer_sequence<int, Index...>) {
  (step(Index), ...);
}

// A loop that is sure to be unrolled. SYCL leaves all others to the driver, whose time for a kernel
// grows with the square of their number.
template <int Count, class Step>
__device__ void repeat(const Step& step) {
  repeat_for(step, std::make_integer_sequence<int, Count>());
}

// A source operand.
struct Reg {
  template <class T>
  __device__ Reg(T value) : word(bits(value)) {}
  uint64_t word;
};

template <class T, int Count>
struct Vector {
  T at[Count];
};

// A source in braces.
template <int Count>
using Regs = const Reg (&)[Count];

using B128 = Vector<uint64_t, 2>;

template <class T>
struct Destination {
  __device__ void operator=(Reg value) const {
    using Plain = std::remove_cv_t<T>;
    if constexpr (std::is_floating_point_v<T>) {
      variable = __builtin_bit_cast(Plain, static_cast<Unsigned<8 * sizeof(T)>>(value.word));
    } else if constexpr (std::is_pointer_v<T>) {
      variable = reinterpret_cast<Plain>(value.word);
    } else {
      variable = static_cast<Plain>(value.word);
    }
  }
  T& variable;
};

// `out(x) = bits` stores bits in a variable of any type.
template <class T>
__device__ Destination<T> out(T& variable) {
  return {variable};
}

// PTX's `_`.
enum class Sink : uint64_t {};

template <class Assign>
struct Destinations {
  template <class T, int Count>
  __device__ void operator=(const Vector<T, Count>& values) const {
    assign(values.at);
  }
  Assign assign;
};

// `tie(x, y) = vector` stores its first elements.
template <class... T>
__device__ auto tie(T&&... variables) {
  const auto assign = [&](const auto* values) { ((out(variables) = *values++), ...); };
  return Destinations<decltype(assign)>{assign};
}

constexpr uint64_t ones(int count) {
  return count >= 64 ? ~uint64_t{0} : (uint64_t{1} << count) - 1;
}
constexpr uint64_t highest(Type type) { return ones(bits_of(type) - is_signed(type)); }
constexpr int64_t lowest(Type type) { return is_signed(type) ? ~highest(type) : 0; }

// A lane of a register, extended by its sign if T has one.
template <Type T>
__device__ auto read(Reg source, int lane = 0) {
  using Word = Unsigned<(bits_of(T) > 32 ? 64 : 32)>;
  using Number = std::conditional_t<is_signed(T), std::make_signed_t<Word>, Word>;
  constexpr int kSpare = 8 * sizeof(Word) - bits_of(T);
  const auto word = static_cast<Word>(source.word >> (lane * bits_of(T)));
  return static_cast<Number>(word << kSpare) >> kSpare;
}

// For types of up to 32 bits.
template <Type T>
__device__ int64_t saturate(int64_t value) {
  constexpr auto kHighest = static_cast<int64_t>(highest(T));
  return value < lowest(T) ? lowest(T) : value > kHighest ? kHighest : value;
}

// Packs `compute(lane)` for each lane of T.
template <Type T, class Compute>
__device__ Value<T> each_lane(const Compute& compute) {
  if constexpr (lanes_of(T) == 1) {
    return static_cast<Value<T>>(compute(0));
  } else {
    using Lane = Unsigned<bits_of(T)>;
    return static_cast<Value<T>>(uint32_t{static_cast<Lane>(compute(1))} << bits_of(T) |
                                 static_cast<Lane>(compute(0)));
  }
}

template <Form F>
__device__ Result<F> mov(Reg a) {
  return read<make_type('b', bits_of(F.types[0]) * lanes_of(F.types[0]))>(a);
}

template <Form F>
__device__ B128 mov(const B128& a) {
  return a;
}

template <Form F, int Count>
__device__ auto pack(Regs<Count> parts) {
  constexpr int kBits = bits_of(F.types[0]) / Count;
  uint64_t words[2] = {};
  repeat<Count>(
      [&](int i) { words[i * kBits / 64] |= (parts[i].word & ones(kBits)) << (i * kBits % 64); });
  if constexpr (kBits * Count == 128) {
    return B128{{words[0], words[1]}};
  } else {
    return static_cast<Result<F>>(words[0]);
  }
}

template <int Bits, int Count>
__device__ auto split(const B128& whole) {
  Vector<Unsigned<Bits>, Count> parts;
  repeat<Count>([&](int i) { parts.at[i] = whole.at[i * Bits / 64] >> (i * Bits % 64); });
  return parts;
}

template <int Bits, int Count>
__device__ auto split(Reg whole) {
  return split<Bits, Count>(B128{{whole.word, 0}});
}

template <Form F, class Whole>
__device__ auto unpack2(Whole whole) {
  return split<bits_of(F.types[0]) / 2, 2>(whole);
}

template <Form F, class Whole>
__device__ auto unpack4(Whole whole) {
  return split<bits_of(F.types[0]) / 4, 4>(whole);
}

}  // namespace weft_port::ptx
