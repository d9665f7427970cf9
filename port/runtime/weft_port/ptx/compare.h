// Comparisons and selections.
#pragma once

#include "floating.h"

namespace weft_port::ptx {

enum Outcome { kLess = 1, kEqual = 2, kGreater = 4, kUnordered = 8 };

// The outcomes for which a form's relation holds.
constexpr int outcomes_of(Form form) {
  const auto ordered = [&](const char* lt, const char* le, const char* gt, const char* ge) {
    return form.has(lt) * kLess | form.has(le) * (kLess | kEqual) | form.has(gt) * kGreater |
           form.has(ge) * (kGreater | kEqual);
  };
  const int or_unordered = ordered("ltu", "leu", "gtu", "geu") | form.has("equ") * kEqual |
                           form.has("neu") * (kLess | kGreater);
  if (or_unordered != 0 || form.has("nan")) return or_unordered | kUnordered;
  if (form.has("num")) return kLess | kEqual | kGreater;
  return ordered("lt", "le", "gt", "ge") | ordered("lo", "ls", "hi", "hs") |
         form.has("eq") * kEqual | form.has("ne") * (kLess | kGreater);
}

template <Form F, class Number>
__device__ bool relates(Number a, Number b) {
  constexpr int kHolds = outcomes_of(F);
  return (kHolds & (a < b ? kLess : a == b ? kEqual : a > b ? kGreater : kUnordered)) != 0;
}

template <Form F, Type T>
__device__ auto number_of(Reg source, int lane = 0) {
  if constexpr (is_float(T)) {
    return to_native<lane_of(T)>(read_float<F, lane_of(T)>(source, lane));
  } else {
    return read<T>(source);
  }
}

template <Form F>
__device__ bool combine(bool relation, bool other) {
  if constexpr (F.has("and")) return relation && other;
  if constexpr (F.has("or")) return relation || other;
  return relation != other;
}

// The second predicate is the complement, or the upper lane's.
template <Form F>
__device__ Vector<bool, 2> setp(Reg a, Reg b, bool other = false) {
  constexpr Type kT = F.types[0];
  const bool first = relates<F>(number_of<F, kT>(a), number_of<F, kT>(b));
  bool second = !first;
  if constexpr (lanes_of(kT) == 2) {
    second = relates<F>(number_of<F, kT>(a, 1), number_of<F, kT>(b, 1));
  }
  return {{combine<F>(first, other), combine<F>(second, other)}};
}

template <Form F>
__device__ Result<F> set(Reg a, Reg b, bool other = false) {
  constexpr Type kTo = F.types[0];
  constexpr Type kFrom = F.types[1];
  constexpr uint64_t kTrue = is_float(kTo) ? one_bits(kTo) : ones(64);
  return each_lane<lanes_of(kFrom) == 2 ? kFrom : kTo>([&](int lane) {
    const bool relation = relates<F>(number_of<F, kFrom>(a, lane), number_of<F, kFrom>(b, lane));
    return combine<F>(relation, other) ? kTrue : 0;
  });
}

template <Form F>
__device__ Result<F> selp(Reg a, Reg b, bool first) {
  return first ? mov<F>(a) : mov<F>(b);
}

template <Form F>
__device__ Result<F> slct(Reg a, Reg b, Reg c) {
  return selp<F>(a, b, number_of<F, F.types[1]>(c) >= 0);
}

template <Form F>
__device__ bool testp(Reg a) {
  constexpr Type kT = F.types[0];
  const uint64_t size = magnitude(kT, a.word);
  const bool is_subnormal = size != 0 && size < smallest_normal(kT);
  if constexpr (F.has("finite")) return size <= largest_finite(kT);
  if constexpr (F.has("infinite")) return size == largest_finite(kT) + 1;
  if constexpr (F.has("number")) return !is_nan(kT, size);
  if constexpr (F.has("notanumber")) return is_nan(kT, size);
  if constexpr (F.has("normal")) return size <= largest_finite(kT) && !is_subnormal;
  return is_subnormal;
}

}  // namespace weft_port::ptx
