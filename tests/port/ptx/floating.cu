// Exactly rounded arithmetic in f32, f64, f16 and bf16, with every rounding mode and modifier.
#include "floats.cuh"

struct FloatFamily : Family {
  static Rows inputs(const Form& form) {
    const Type t = form.type();
    const Column values = float_edges(t);
    const bool fused = form.is("fma") || form.is("mad");
    Rows rows = every_combination(values, values, fused ? values : Column{0});
    for (int i = 0; i < 256; ++i) {
      rows.add({random_float(t, -3, 3), random_float(t, -3, 3), random_float(t, -3, 3)});
      // Results on both sides of the smallest normal number.
      const int tiny = least_exponent(t);
      rows.add({random_float(t, tiny - 2, tiny + 2), random_float(t, -3, 3),
                random_float(t, tiny - 2, tiny + 2)});
    }
    return rows;
  }
};

#define BASIC(modifiers, R)        \
  BINARY("add" modifiers, R, R, R) \
  BINARY("sub" modifiers, R, R, R) \
  BINARY("mul" modifiers, R, R, R)
#define FUSED(modifiers, R) TERNARY("fma" modifiers, R, R, R, R)
#define SATURABLE(modifiers, R) \
  BASIC(modifiers, R) FUSED(modifiers, R) TERNARY("mad" modifiers, R, R, R, R)
#define ALL(modifiers, R)          \
  SATURABLE(modifiers, R)          \
  BINARY("div" modifiers, R, R, R) \
  UNARY("rcp" modifiers, R, R)     \
  UNARY("sqrt" modifiers, R, R)
#define ROUNDED(mode)           \
  ALL(mode ".f32", f)           \
  ALL(mode ".ftz.f32", f)       \
  ALL(mode ".f64", d)           \
  SATURABLE(mode ".sat.f32", f) \
  SATURABLE(mode ".ftz.sat.f32", f)
#define HALF(T, R) BASIC(T, R) BASIC(".rn" T, R) FUSED(".rn" T, R)

struct Arithmetic : FloatFamily {
  static Real model(const Form& form, Real a, Real b, Real c) {
    if (form.is("add")) return sum(a, b, rounding_of(form));
    if (form.is("sub")) return sum(a, -b, rounding_of(form));
    if (form.is("mul")) return product(a, b);
    if (form.is("div")) return quotient(a, b);
    if (form.is("rcp")) return quotient(Real::of(1), a);
    if (form.is("sqrt")) return square_root(a);
    return sum(product(a, b), c, rounding_of(form));
  }

  static void judge(const Case& c) {
    const Type t = c.form.type();
    const bool ftz = c.form.has("ftz");
    for (int lane = 0; lane < t.lanes; ++lane) {
      const auto read = [&](u64 word) { return decode(t, field(word, lane, t.bits), ftz); };
      const Real exact = model(c.form, read(c.a), read(c.b), read(c.c));
      expect_rounded(c, t, field(c.out[0], lane, t.bits), exact, ftz);
    }
  }
};

struct ToNearest : Arithmetic {
  static __device__ void run(Probe& p) {
    ROUNDED(".rn");
    BASIC(".f32", f);
    BASIC(".ftz.f32", f);
    BASIC(".sat.f32", f);
    BASIC(".ftz.sat.f32", f);
    BASIC(".f64", d);
  }
};

struct TowardZero : Arithmetic {
  static __device__ void run(Probe& p) { ROUNDED(".rz"); }
};

struct Downward : Arithmetic {
  static __device__ void run(Probe& p) { ROUNDED(".rm"); }
};

struct Upward : Arithmetic {
  static __device__ void run(Probe& p) { ROUNDED(".rp"); }
};

struct Halves : Arithmetic {
  static __device__ void run(Probe& p) {
    HALF(".f16", h);
    HALF(".ftz.f16", h);
    HALF(".sat.f16", h);
    HALF(".ftz.sat.f16", h);
    HALF(".f16x2", r);
    HALF(".ftz.f16x2", r);
    HALF(".sat.f16x2", r);
    HALF(".ftz.sat.f16x2", r);
    HALF(".bf16", h);
    HALF(".bf16x2", r);
    FUSED(".rn.relu.f16", h);
    FUSED(".rn.ftz.relu.f16", h);
    FUSED(".rn.relu.f16x2", r);
    FUSED(".rn.ftz.relu.f16x2", r);
    FUSED(".rn.relu.bf16", h);
    FUSED(".rn.relu.bf16x2", r);
  }
};

#define EXTREMA(T, R) BINARY("min" T, R, R, R) BINARY("max" T, R, R, R)
#define SIGN(T, R) UNARY("abs" T, R, R) UNARY("neg" T, R, R)
#define UNROUNDED(T, R)        \
  SIGN(T, R)                   \
  EXTREMA(T, R)                \
  EXTREMA(".NaN" T, R)         \
  EXTREMA(".xorsign.abs" T, R) \
  EXTREMA(".NaN.xorsign.abs" T, R)

struct SignsAndExtrema : FloatFamily {
  static __device__ void run(Probe& p) {
    UNROUNDED(".f32", f);
    UNROUNDED(".ftz.f32", f);
    UNROUNDED(".f16", h);
    UNROUNDED(".ftz.f16", h);
    UNROUNDED(".f16x2", r);
    UNROUNDED(".ftz.f16x2", r);
    UNROUNDED(".bf16", h);
    UNROUNDED(".bf16x2", r);
    SIGN(".f64", d);
    EXTREMA(".f64", d);
    BINARY("copysign.f32", f, f, f);
    BINARY("copysign.f64", d, d, d);
  }

  static u64 model(const Form& form, Type t, u64 a, u64 b) {
    if (form.is("abs")) return magnitude(t, a);
    if (form.is("neg")) return a ^ sign_bit(t);
    if (form.is("copysign")) return (a & sign_bit(t)) | magnitude(t, b);
    if (!form.has("xorsign")) return extremum(t, a, b, form.is("max"));
    return extremum(t, magnitude(t, a), magnitude(t, b), form.is("max")) | ((a ^ b) & sign_bit(t));
  }

  static void judge(const Case& c) {
    const Type t = c.form.type();
    for (int lane = 0; lane < t.lanes; ++lane) {
      const auto read = [&](u64 word) {
        const u64 bits = field(word, lane, t.bits);
        return c.form.has("ftz") ? flush(t, bits) : bits;
      };
      const u64 actual = field(c.out[0], lane, t.bits);
      if (c.form.has("NaN") && (decode(t, read(c.a)).is_nan() || decode(t, read(c.b)).is_nan())) {
        c.expect_equal(actual, canonical_nan(t));
      } else {
        expect_float(c, t, actual, model(c.form, t, read(c.a), read(c.b)));
      }
    }
  }
};

int main(int argc, char** argv) {
  Suite suite(argc, argv);
  suite.check<ToNearest>();
  suite.check<TowardZero>();
  suite.check<Downward>();
  suite.check<Upward>();
  suite.check<Halves>();
  suite.check<SignsAndExtrema>();
  return suite.finish();
}
