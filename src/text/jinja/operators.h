#pragma once

#include "text/jinja/value.h"

namespace weft::jinja {

enum class Operator : uint8_t {
  kAdd,
  kSubtract,
  kMultiply,
  kDivide,
  kFloorDivide,
  kModulo,
  kPower,
  kConcatenate,
  kEqual,
  kNotEqual,
  kLess,
  kLessOrEqual,
  kGreater,
  kGreaterOrEqual,
  kIn,
  kNotIn,
};

inline constexpr std::string_view kOperatorSpellings[] = {
    "+", "-", "*", "/", "//", "%", "**", "~", "==", "!=", "<", "<=", ">", ">=", "in", "not in"};

// Python's result, except that an integer past 64 bits is an error. Text that is added on the right
// becomes part of `message`, which follows templates that gather their output in a variable.
Value apply(Operator op, const Value& a, const Value& b, int message = kNoMessage);

Value negate(const Value& value);

}  // namespace weft::jinja
