// Integer arithmetic in every width and signedness.
#include "harness.cuh"

#define ANY_INTEGER(T, R)         \
  BINARY("add" T, R, R, R)        \
  BINARY("sub" T, R, R, R)        \
  BINARY("mul.lo" T, R, R, R)     \
  BINARY("mul.hi" T, R, R, R)     \
  BINARY("div" T, R, R, R)        \
  BINARY("rem" T, R, R, R)        \
  BINARY("min" T, R, R, R)        \
  BINARY("max" T, R, R, R)        \
  TERNARY("mad.lo" T, R, R, R, R) \
  TERNARY("mad.hi" T, R, R, R, R) \
  TERNARY("sad" T, R, R, R, R)

#define SIGNED(T, R) UNARY("abs" T, R, R) UNARY("neg" T, R, R)
#define WIDE(T, W, R) BINARY("mul.wide" T, W, R, R) TERNARY("mad.wide" T, W, R, R, W)
#define OF_24_BITS(mode) BINARY("mul24" mode, r, r, r) TERNARY("mad24" mode, r, r, r, r)
#define PACKED(T) BINARY("add" T, r, r, r) BINARY("min" T, r, r, r) BINARY("max" T, r, r, r)

struct Arithmetic : Family {
  static __device__ void run(Probe& p) {
    ANY_INTEGER(".u16", h);
    ANY_INTEGER(".s16", h);
    ANY_INTEGER(".u32", r);
    ANY_INTEGER(".s32", r);
    ANY_INTEGER(".u64", l);
    ANY_INTEGER(".s64", l);
    SIGNED(".s16", h);
    SIGNED(".s32", r);
    SIGNED(".s64", l);
    WIDE(".u16", r, h);
    WIDE(".s16", r, h);
    WIDE(".u32", l, r);
    WIDE(".s32", l, r);
    OF_24_BITS(".lo.u32");
    OF_24_BITS(".lo.s32");
    OF_24_BITS(".hi.u32");
    OF_24_BITS(".hi.s32");
    PACKED(".u16x2");
    PACKED(".s16x2");
    BINARY("add.sat.s32", r, r, r);
    BINARY("sub.sat.s32", r, r, r);
    TERNARY("mad.hi.sat.s32", r, r, r, r);
    TERNARY("mad24.hi.sat.s32", r, r, r, r);
    BINARY("min.relu.s32", r, r, r);
    BINARY("max.relu.s32", r, r, r);
    BINARY("min.relu.s16x2", r, r, r);
    BINARY("max.relu.s16x2", r, r, r);
  }

  static bool has_24_bits(const Form& form) { return form.is("mul24") || form.is("mad24"); }

  static Type result_type(const Form& form) {
    Type type = form.type();
    if (form.has("wide")) type.bits *= 2;
    return type;
  }

  static Rows inputs(const Form& form) {
    Column factors = integer_edges(form.type());
    if (has_24_bits(form)) {
      const Type narrow{form.type().kind, 24};
      factors = integer_edges(narrow);
      for (u64& factor : factors) factor = static_cast<u32>(narrow.read(factor));
    }
    return every_combination(factors, factors, integer_edges(result_type(form)));
  }

  static s128 multiply(const Form& form, s128 a, s128 b) {
    // Unsigned, because the product of two u64 overflows s128.
    const s128 whole = static_cast<s128>(static_cast<u128>(a) * static_cast<u128>(b));
    return form.has("hi") ? whole >> (has_24_bits(form) ? 16 : form.type().bits) : whole;
  }

  static s128 model(const Form& form, s128 a, s128 b, s128 c) {
    if (form.is("add")) return a + b;
    if (form.is("sub")) return a - b;
    if (form.is("div")) return a / b;
    if (form.is("rem")) return a % b;
    if (form.is("min")) return a < b ? a : b;
    if (form.is("max")) return a > b ? a : b;
    if (form.is("abs")) return a < 0 ? -a : a;
    if (form.is("neg")) return -a;
    if (form.is("sad")) return c + (a < b ? b - a : a - b);
    return multiply(form, a, b) + (form.begins("mad") ? c : 0);
  }

  static void judge(const Case& c) {
    const Form& form = c.form;
    const Type type = form.type();
    const Type result = result_type(form);
    for (int lane = 0; lane < type.lanes; ++lane) {
      const s128 a = type.read(c.a, lane);
      const s128 b = type.read(c.b, lane);
      // Open: division by zero, a quotient that overflows, and a remainder with a negative operand.
      // They run all the same, and must not trap.
      if (form.is("div") && (b == 0 || a / b > type.highest())) continue;
      if (form.is("rem") && (b <= 0 || a < 0)) continue;
      s128 value = model(form, a, b, result.read(c.c, lane));
      if (form.has("sat")) value = result.saturate(value);
      if (form.has("relu") && value < 0) value = 0;
      c.expect_equal(field(c.out[0], lane, result.bits), field(value, 0, result.bits));
    }
  }
};

int main(int argc, char** argv) {
  Suite suite(argc, argv);
  suite.check<Arithmetic>();
  return suite.finish();
}
