#include "ptx/constants.h"

#include <fmt/core.h>

#include <bit>
#include <charconv>

#include "ptx/error.h"

namespace weft::port::ptx {
namespace {

template <class Number, class... Base>
bool read_all(std::string_view text, Number& number, Base... base) {
  const char* end = std::to_address(text.end());
  const auto [stop, error] = std::from_chars(std::to_address(text.begin()), end, number, base...);
  return error == std::errc() && stop == end;
}

Expression integer(const Expression& at, uint64_t value, bool is_unsigned = false) {
  return {.offset = at.offset, .value = value, .is_unsigned = is_unsigned};
}

Expression fold_unary(const Expression& operation) {
  const Expression& a = operation.parts[0];
  if (operation.text == "-") return integer(operation, -a.value, a.is_unsigned);
  if (operation.text == "~") return integer(operation, ~a.value, true);
  return integer(operation, a.value == 0);
}

Expression fold_binary(const Expression& operation) {
  const std::string& op = operation.text;
  const uint64_t a = operation.parts[0].value;
  const uint64_t b = operation.parts[1].value;
  const bool left_is_unsigned = operation.parts[0].is_unsigned;
  const bool is_unsigned = left_is_unsigned || operation.parts[1].is_unsigned;
  const auto x = static_cast<int64_t>(a);
  const auto y = static_cast<int64_t>(b);
  if ((op == "/" || op == "%") && b == 0) {
    throw Error(operation.offset, "this PTX constant divides by zero", "correct it");
  }
  if ((op == "<<" || op == ">>") && b > 63) {
    throw Error(operation.offset, fmt::format("this PTX constant shifts by {}", y),
                "shift by 0 to 63");
  }
  if (op == "+") return integer(operation, a + b, is_unsigned);
  if (op == "-") return integer(operation, a - b, is_unsigned);
  if (op == "*") return integer(operation, a * b, is_unsigned);
  if (op == "/") return integer(operation, is_unsigned ? a / b : y == -1 ? -a : x / y, is_unsigned);
  if (op == "%") return integer(operation, a % b);
  if (op == "<<") return integer(operation, a << b, left_is_unsigned);
  if (op == ">>") return integer(operation, left_is_unsigned ? a >> b : x >> b, left_is_unsigned);
  if (op == "&") return integer(operation, a & b, true);
  if (op == "|") return integer(operation, a | b, true);
  if (op == "^") return integer(operation, a ^ b, true);
  if (op == "&&") return integer(operation, a != 0 && b != 0);
  if (op == "||") return integer(operation, a != 0 || b != 0);
  if (a == b) return integer(operation, op != "!=" && op.ends_with('='));
  const bool is_less = is_unsigned ? a < b : x < y;
  return integer(operation, op == "!=" || op.starts_with(is_less ? '<' : '>'));
}

}  // namespace

Expression read_number(const Token& token) {
  std::string_view text = token.text;
  Expression number{.offset = token.offset};
  const char mark = text.size() > 2 && text[0] == '0' ? static_cast<char>(text[1] | 32) : '\0';
  bool is_valid = false;
  if (mark == 'f' || mark == 'd') {
    number.kind = mark == 'f' ? Expression::Kind::Single : Expression::Kind::Double;
    is_valid = text.size() == (mark == 'f' ? 10 : 18) && read_all(text.substr(2), number.value, 16);
  } else if (mark != 'x' && text.find_first_of(".eE") != std::string_view::npos) {
    double value = 0;
    is_valid = read_all(text, value);
    number.kind = Expression::Kind::Double;
    number.value = std::bit_cast<uint64_t>(value);
  } else {
    number.is_unsigned = text.ends_with('U');
    if (number.is_unsigned) text.remove_suffix(1);
    const int base = mark == 'x' ? 16 : mark == 'b' ? 2 : text.starts_with('0') ? 8 : 10;
    is_valid = read_all(text.substr(base == 16 || base == 2 ? 2 : 0), number.value, base);
    if (base == 16) number.text = text;
    number.is_unsigned |= number.value >> 63 != 0;
  }
  if (!is_valid) {
    throw Error(token.offset, fmt::format("'{}' is not a PTX number", token.text),
                "write one of at most 64 bits, such as 12, 0xc, 1.5 or 0f3fc00000");
  }
  return number;
}

Expression fold(Expression operation) {
  using Kind = Expression::Kind;
  std::vector<Expression>& parts = operation.parts;
  if (operation.is_operator("+", 1)) return parts[0];
  if (operation.is_operator("-", 1) &&
      (parts[0].kind == Kind::Single || parts[0].kind == Kind::Double)) {
    parts[0].value ^= uint64_t{1} << (parts[0].kind == Kind::Single ? 31 : 63);
    return parts[0];
  }
  for (const Expression& part : parts) {
    if (part.kind != Kind::Integer) return operation;
  }
  if (parts.size() == 3) return parts[parts[0].value != 0 ? 1 : 2];
  return parts.size() == 1 ? fold_unary(operation) : fold_binary(operation);
}

}  // namespace weft::port::ptx
