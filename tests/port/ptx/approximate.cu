// The approximate instructions: special values exactly, and the rest within the specified error.
#include <cmath>

#include "floats.cuh"

static double to_double(Real x) {
  const double size = std::ldexp(static_cast<double>(x.significand), x.exponent);
  return x.negative ? -size : size;
}

static Real to_real(double x) {
  u64 bits;
  std::memcpy(&bits, &x, sizeof bits);
  return decode(kF64, bits);
}

#define SINGLE(op) UNARY(op ".approx.f32", f, f) UNARY(op ".approx.ftz.f32", f, f)

struct Approximations : Family {
  static __device__ void run(Probe& p) {
    SINGLE("rcp");
    SINGLE("sqrt");
    SINGLE("rsqrt");
    SINGLE("sin");
    SINGLE("cos");
    SINGLE("lg2");
    SINGLE("ex2");
    BINARY("div.approx.f32", f, f, f);
    BINARY("div.approx.ftz.f32", f, f, f);
    BINARY("div.full.f32", f, f, f);
    BINARY("div.full.ftz.f32", f, f, f);
    UNARY("tanh.approx.f32", f, f);
    UNARY("tanh.approx.f16", h, h);
    UNARY("tanh.approx.f16x2", r, r);
    UNARY("tanh.approx.bf16", h, h);
    UNARY("tanh.approx.bf16x2", r, r);
    UNARY("ex2.approx.f16", h, h);
    UNARY("ex2.approx.f16x2", r, r);
    UNARY("ex2.approx.ftz.bf16", h, h);
    UNARY("ex2.approx.ftz.bf16x2", r, r);
    UNARY("rcp.approx.ftz.f64", d, d);
    UNARY("rsqrt.approx.f64", d, d);
    UNARY("rsqrt.approx.ftz.f64", d, d);
  }

  static Rows inputs(const Form& form) {
    const Type t = form.type();
    Rows rows = every_combination(float_edges(t), form.is("div") ? float_edges(t) : Column{0});
    const int least = least_exponent(t);
    for (int i = 0; i < 2048; ++i) {
      rows.add({random_float(t, -4, 8), random_float(t, -4, 8)});
      rows.add({random_float(t, least - 4, 1 - least), random_float(t, least - 4, 1 - least)});
    }
    return rows;
  }

  // The function's value, to about 53 bits. The C library sees only ordinary numbers.
  static Real model(const Form& form, Real a, Real b) {
    const Real one = Real::of(1);
    if (form.is("div")) return quotient(a, b);
    if (form.is("rcp")) return quotient(one, a);
    if (form.is("sqrt")) return square_root(a);
    if (form.is("rsqrt")) {
      return quotient(one, decode(kF64, encode(kF64, square_root(a))));
    }
    if (a.is_nan()) return a;
    const double x = to_double(a);
    if (form.is("lg2")) {
      if (a.is_zero()) return Real::infinity(true);
      return a.negative ? Real::nan() : a.is_infinite() ? a : to_real(std::log2(x));
    }
    if (form.is("ex2")) {
      if (!a.is_infinite() && std::fabs(x) < 1000) return to_real(std::exp2(x));
      return a.negative ? Real::zero(false) : Real::infinity(false);
    }
    if (a.is_zero()) return form.is("cos") ? one : a;
    if (a.is_infinite()) return form.is("tanh") ? one.with_sign(a.negative) : Real::nan();
    return to_real(form.is("tanh") ? std::tanh(x) : form.is("sin") ? std::sin(x) : std::cos(x));
  }

  // The largest error allowed in the value y at x. Negative where the specification gives none.
  static double bound(const Form& form, Type t, double x, double y) {
    const double size = std::fabs(y);
    const int binade = size == 0 ? least_exponent(t) : std::ilogb(size);
    const double spacing = std::ldexp(1.0, least_exponent(t) - fraction_bits(t));
    const double ulp = std::fmax(std::ldexp(1.0, binade - fraction_bits(t)), spacing);
    const bool is_f16 = t.exponent_bits == 5;
    if (t.bits == 64) return -1;
    if (form.is("div")) return 2 * ulp;
    if (form.is("rcp")) return ulp;
    if (form.is("sqrt")) return size * std::exp2(-23);
    if (form.is("rsqrt")) return size * std::exp2(-22.9);
    if (form.is("lg2")) return (x > 0.5 && x < 2 ? 1 : size) * std::exp2(-22);
    if (form.is("tanh")) {
      return t.bits == 32 ? size * std::exp2(-11) : std::exp2(is_f16 ? -10.987 : -8);
    }
    if (form.is("ex2")) {
      // For f32 it is 2 ulp from the rounded value. No subnormal result can meet a relative bound.
      return t.bits == 32 ? 2.5 * ulp : std::fmax(size * std::exp2(is_f16 ? -9.9 : -7), spacing);
    }
    const double turns = std::fabs(x) / (2 * M_PI);
    return turns <= 1 ? std::exp2(-20.5) : turns <= 50 ? std::exp2(-14.7) : -1;
  }

  static void judge_lane(const Case& c, Type t, Real a, Real b, u64 actual) {
    const Form& form = c.form;
    if (form.is("div") && form.has("approx") && b.kind == Real::kFinite && !b.is_zero()) {
      // It multiplies by a reciprocal, which is zero above 2^126 and has no bound below 2^-126.
      const double divisor = std::fabs(to_double(b));
      if (divisor < std::exp2(-126)) return;
      if (divisor > std::exp2(126)) {
        return expect_float(c, t, actual, encode(t, product(a, Real::zero(b.negative))));
      }
    }
    const Real exact = model(form, a, b);
    const u64 rounded = encode(t, exact);
    const bool special_input = a.kind != Real::kFinite || a.is_zero() ||
                               (form.is("div") && (b.kind != Real::kFinite || b.is_zero()));
    if (special_input || exact.kind != Real::kFinite) return expect_float(c, t, actual, rounded);

    const double y = to_double(exact);
    const double allowed = bound(form, t, to_double(a), y);
    if (allowed < 0) return;
    const Real got = decode(t, actual);
    const double largest = to_double(decode(t, largest_finite(t)));
    const double smallest = to_double(decode(t, smallest_normal(t)));
    bool close = got.kind == Real::kFinite && std::fabs(to_double(got) - y) <= allowed;
    if (got.is_infinite())
      close = got.negative == exact.negative && std::fabs(y) + allowed > largest;
    if (form.has("ftz") && got.is_zero() && std::fabs(y) - allowed < smallest) close = true;
    if (form.has("ftz") && is_subnormal(t, actual)) close = false;
    char text[80] = "";
    if (!close) std::snprintf(text, sizeof text, "%.9g (%#llx) within %.3g", y, rounded, allowed);
    c.expect_that(close, actual, text);
  }

  static void judge(const Case& c) {
    const Type t = c.form.type();
    const bool ftz = c.form.has("ftz");
    // These forms read only the upper word, and clear the lower word of the result.
    const bool upper_word = t.bits == 64 && ftz;
    if (upper_word) c.expect_equal(field(c.out[0], 0, 32), 0);
    for (int lane = 0; lane < t.lanes; ++lane) {
      const u64 a = upper_word ? c.a & ~ones(32) : field(c.a, lane, t.bits);
      judge_lane(c, t, decode(t, a, ftz), decode(t, c.b, ftz), field(c.out[0], lane, t.bits));
    }
  }
};

int main(int argc, char** argv) {
  Suite suite(argc, argv);
  suite.check<Approximations>();
  return suite.finish();
}
