// cvt between every pair of scalar types, in every rounding mode, and its packed forms.
#include "floats.cuh"

// Values of type `from` around the ties and the limits of type `to`.
static Column values_to_convert(Type to, Type from) {
  const Type lane{from.kind, from.bits, 1, from.exponent_bits};
  Column values;
  if (from.bits == 8) {
    for (u64 bits = 0; bits < 256; ++bits) values.push_back(bits);
    return in_each_lane(from, values);
  }
  values = edges(lane);
  const auto add_neighbours = [&](Real x) {
    for (const Real& value : {x, -x}) {
      const u64 whole = static_cast<u64>(value.significand << (x.exponent & 63));
      const u64 bits = from.is_float() ? encode(lane, value) : value.negative ? -whole : whole;
      for (u64 near : {bits - 1, bits, bits + 1}) values.push_back(near & ones(from.bits));
    }
  };
  for (int power : {1, 3, 7, 8, 15, 16, 31, 32, 63, 64}) add_neighbours(Real::of(1, power));
  if (from.is_float()) {
    for (int halves : {1, 3, 5, 255, 511, 65535}) add_neighbours(Real::of(halves, -1));
    for (int i = 0; i < 64; ++i) values.push_back(random_float(lane, -4, 20));
  }
  if (to.is_float()) {
    // The ties above an even, an odd and the largest significand, in several binades.
    const s128 unit = s128{1} << (fraction_bits(to) + 1);
    const int top = 1 - least_exponent(to) - fraction_bits(to) - 1;
    for (int exponent : {0, 5, top}) {
      for (s128 tie : {unit + 1, unit + 3, 2 * unit - 1}) add_neighbours(Real::of(tie, exponent));
    }
    const int bottom = least_exponent(to) - fraction_bits(to) - 1;
    for (s128 tie : {s128{1}, s128{3}, unit - 1}) add_neighbours(Real::of(tie, bottom));
    add_neighbours(decode(to, largest_finite(to)));
  }
  return in_each_lane(from, values);
}

struct Conversion : Family {
  static Rows inputs(const Form& form) {
    const Column values = values_to_convert(form.type(0), form.type(1));
    Rows rows;
    for (size_t i = 0; i < values.size(); ++i) rows.add({values[i], values.rbegin()[i]});
    return rows;
  }
};

// An 8-bit value travels in a 16-bit register.
#define TO_INTEGERS(op, from, A) \
  UNARY(op ".u8" from, h, A)     \
  UNARY(op ".s8" from, h, A)     \
  TO_WIDE_INTEGERS(op, from, A)
#define TO_WIDE_INTEGERS(op, from, A) \
  UNARY(op ".u16" from, h, A)         \
  UNARY(op ".s16" from, h, A)         \
  UNARY(op ".u32" from, r, A)         \
  UNARY(op ".s32" from, r, A)         \
  UNARY(op ".u64" from, l, A)         \
  UNARY(op ".s64" from, l, A)
#define IN_EACH_INTEGER_ROUNDING(LIST, ...) \
  LIST("cvt.rni", __VA_ARGS__)              \
  LIST("cvt.rzi", __VA_ARGS__)              \
  LIST("cvt.rmi", __VA_ARGS__)              \
  LIST("cvt.rpi", __VA_ARGS__)
#define FLUSHED_TO_INTEGERS(op, from, A) TO_INTEGERS(op ".ftz", from, A)

// .sat is legal only where the destination's range does not hold the source's.
#define SATURATE_8(from, A) UNARY("cvt.sat.u8" from, h, A) UNARY("cvt.sat.s8" from, h, A)
#define SATURATE_16(from, A) \
  SATURATE_8(from, A) UNARY("cvt.sat.u16" from, h, A) UNARY("cvt.sat.s16" from, h, A)
#define SATURATE_32(from, A) \
  SATURATE_16(from, A) UNARY("cvt.sat.u32" from, r, A) UNARY("cvt.sat.s32" from, r, A)

struct ToInteger : Conversion {
  static s128 from_float(const Form& form, Type to, Type from, u64 bits) {
    const Real x = round_to_integer(decode(from, bits, form.has("ftz")), rounding_of(form));
    if (x.is_nan()) return from.bits == 64 || to.bits == 64 ? to.read(1ull << (to.bits - 1)) : 0;
    if (x.is_infinite() || x.exponent > 64) return x.negative ? to.lowest() : to.highest();
    const s128 size = static_cast<s128>(x.significand << x.exponent);
    return to.saturate(x.negative ? -size : size);
  }

  static void judge(const Case& c) {
    const Type to = c.form.type(0);
    const Type from = c.form.type(1);
    s128 value = from.is_float() ? from_float(c.form, to, from, c.a) : from.read(c.a);
    if (c.form.has("sat")) value = to.saturate(value);
    c.expect(to.read(static_cast<u64>(value)), to.bits == 8 ? 16 : to.bits);
  }
};

struct FromInteger : ToInteger {
  static __device__ void run(Probe& p) {
    TO_INTEGERS("cvt", ".u8", h);
    TO_INTEGERS("cvt", ".s8", h);
    TO_INTEGERS("cvt", ".u16", h);
    TO_INTEGERS("cvt", ".s16", h);
    TO_INTEGERS("cvt", ".u32", r);
    TO_INTEGERS("cvt", ".s32", r);
    TO_INTEGERS("cvt", ".u64", l);
    TO_INTEGERS("cvt", ".s64", l);
    SATURATE_8(".u16", h);
    SATURATE_8(".s16", h);
    SATURATE_16(".u32", r);
    SATURATE_16(".s32", r);
    SATURATE_32(".u64", l);
    SATURATE_32(".s64", l);
    UNARY("cvt.sat.s8.u8", h, h);
    UNARY("cvt.sat.s16.u16", h, h);
    UNARY("cvt.sat.s32.u32", r, r);
    UNARY("cvt.sat.s64.u64", l, l);
    UNARY("cvt.sat.u8.s8", h, h);
    UNARY("cvt.sat.u16.s8", h, h);
    UNARY("cvt.sat.u32.s8", r, h);
    UNARY("cvt.sat.u64.s8", l, h);
    UNARY("cvt.sat.u16.s16", h, h);
    UNARY("cvt.sat.u32.s16", r, h);
    UNARY("cvt.sat.u64.s16", l, h);
    UNARY("cvt.sat.u32.s32", r, r);
    UNARY("cvt.sat.u64.s32", l, r);
    UNARY("cvt.sat.u64.s64", l, l);
  }
};

struct FromHalf : ToInteger {
  static __device__ void run(Probe& p) {
    IN_EACH_INTEGER_ROUNDING(TO_INTEGERS, ".f16", h);
    IN_EACH_INTEGER_ROUNDING(TO_WIDE_INTEGERS, ".bf16", h);
  }
};

struct FromSingle : ToInteger {
  static __device__ void run(Probe& p) {
    IN_EACH_INTEGER_ROUNDING(TO_INTEGERS, ".f32", f);
    IN_EACH_INTEGER_ROUNDING(FLUSHED_TO_INTEGERS, ".f32", f);
    TO_INTEGERS("cvt.rni.sat", ".f32", f);
  }
};

struct FromDouble : ToInteger {
  static __device__ void run(Probe& p) { IN_EACH_INTEGER_ROUNDING(TO_INTEGERS, ".f64", d); }
};

#define FROM_INTEGERS(op, D) \
  UNARY(op ".u8", D, h)      \
  UNARY(op ".s8", D, h)      \
  FROM_WIDE_INTEGERS(op, D)
#define FROM_WIDE_INTEGERS(op, D) \
  UNARY(op ".u16", D, h)          \
  UNARY(op ".s16", D, h)          \
  UNARY(op ".u32", D, r)          \
  UNARY(op ".s32", D, r)          \
  UNARY(op ".u64", D, l)          \
  UNARY(op ".s64", D, l)
#define ROUNDED(op)                 \
  FROM_INTEGERS(op ".f16", h)       \
  FROM_WIDE_INTEGERS(op ".bf16", h) \
  FROM_INTEGERS(op ".f32", f)       \
  FROM_INTEGERS(op ".f64", d)       \
  UNARY(op ".sat.f32.s32", f, r)    \
  UNARY(op ".f16.f32", h, f)        \
  UNARY(op ".ftz.f16.f32", h, f)    \
  UNARY(op ".sat.f16.f32", h, f)    \
  UNARY(op ".bf16.f32", h, f)       \
  UNARY(op ".f16.f64", h, d)        \
  UNARY(op ".bf16.f64", h, d)       \
  UNARY(op ".f32.f64", f, d)        \
  UNARY(op ".ftz.f32.f64", f, d)    \
  UNARY(op ".sat.f32.f64", f, d)    \
  UNARY(op ".bf16.f16", h, h)       \
  UNARY(op ".f16.bf16", h, h)
#define TO_WHOLE_NUMBER(op)      \
  UNARY(op ".f16.f16", h, h)     \
  UNARY(op ".bf16.bf16", h, h)   \
  UNARY(op ".f32.f32", f, f)     \
  UNARY(op ".ftz.f32.f32", f, f) \
  UNARY(op ".sat.f32.f32", f, f) \
  UNARY(op ".f64.f64", d, d)
#define PAIRS(op) BINARY(op ".f16x2.f32", r, f, f) BINARY(op ".bf16x2.f32", r, f, f)
#define LIMITED(op) PAIRS(op) UNARY(op ".f16.f32", h, f) UNARY(op ".bf16.f32", h, f)
#define NEAREST_OR_TRUNCATED(op) \
  PAIRS(op)                      \
  LIMITED(op ".relu")            \
  LIMITED(op ".satfinite")       \
  LIMITED(op ".relu.satfinite")  \
  UNARY(op ".tf32.f32", r, f)    \
  UNARY(op ".relu.tf32.f32", r, f)
#define EIGHT_BITS(relu, T)                         \
  BINARY("cvt.rn.satfinite" relu T ".f32", h, f, f) \
  UNARY("cvt.rn.satfinite" relu T ".f16x2", h, r)   \
  UNARY("cvt.rn" relu ".f16x2" T, r, h)

struct ToFloat : Conversion {
  static void judge(const Case& c) {
    const Form& form = c.form;
    const Type to = form.type(0);
    const Type from = form.type(1);
    const bool ftz = form.has("ftz");  // It applies to f32 only.
    const bool whole = form.has("rni") || form.has("rzi") || form.has("rmi") || form.has("rpi");
    // A tf32 is the upper 19 bits of its register.
    const u64 result = form.has("tf32") ? c.out[0] >> 13 : c.out[0];
    for (int lane = 0; lane < to.lanes; ++lane) {
      // Of two sources, the first goes to the upper lane.
      const u64 bits =
          to.lanes > from.lanes ? (lane == 1 ? c.a : c.b) : field(c.a, lane, from.bits);
      Real x =
          from.is_float() ? decode(from, bits, ftz && from.bits == 32) : Real::of(from.read(bits));
      // ptxas 13.0 departs from the specification twice: it drops .ftz on the way to f16, and .rna
      // makes an infinity of a NaN whose payload lies in the 13 bits that it clears.
      if (ftz && to.bits == 16 && is_subnormal(from, bits)) continue;
      if (form.has("rna") && x.is_nan() && decode(to, bits >> 13).is_infinite()) continue;
      if (whole) x = round_to_integer(x, rounding_of(form));
      expect_rounded(c, to, field(result, lane, to.bits), x, ftz && to.bits == 32);
    }
  }
};

struct ToNearest : ToFloat {
  static __device__ void run(Probe& p) { ROUNDED("cvt.rn"); }
};

struct TowardZero : ToFloat {
  static __device__ void run(Probe& p) { ROUNDED("cvt.rz"); }
};

struct Downward : ToFloat {
  static __device__ void run(Probe& p) { ROUNDED("cvt.rm"); }
};

struct Upward : ToFloat {
  static __device__ void run(Probe& p) { ROUNDED("cvt.rp"); }
};

struct BetweenFloats : ToFloat {
  static __device__ void run(Probe& p) {
    TO_WHOLE_NUMBER("cvt.rni");
    TO_WHOLE_NUMBER("cvt.rzi");
    TO_WHOLE_NUMBER("cvt.rmi");
    TO_WHOLE_NUMBER("cvt.rpi");
    UNARY("cvt.f32.f16", f, h);
    UNARY("cvt.f32.bf16", f, h);
    UNARY("cvt.f64.f16", d, h);
    UNARY("cvt.f64.bf16", d, h);
    UNARY("cvt.f64.f32", d, f);
    UNARY("cvt.ftz.f64.f32", d, f);
    UNARY("cvt.ftz.f32.f32", f, f);
    UNARY("cvt.sat.f16.f16", h, h);
    UNARY("cvt.sat.f32.f16", f, h);
    UNARY("cvt.sat.f32.f32", f, f);
    UNARY("cvt.sat.f64.f64", d, d);
  }
};

struct Limited : ToFloat {
  static __device__ void run(Probe& p) {
    NEAREST_OR_TRUNCATED("cvt.rn");
    NEAREST_OR_TRUNCATED("cvt.rz");
    UNARY("cvt.rna.tf32.f32", r, f);
    UNARY("cvt.rna.satfinite.tf32.f32", r, f);
  }
};

struct EightBits : ToFloat {
  static __device__ void run(Probe& p) {
    EIGHT_BITS("", ".e4m3x2");
    EIGHT_BITS("", ".e5m2x2");
    EIGHT_BITS(".relu", ".e4m3x2");
    EIGHT_BITS(".relu", ".e5m2x2");
  }
};

struct Pack : Family {
  static __device__ void run(Probe& p) {
    BINARY("cvt.pack.sat.u16.s32", r, r, r);
    BINARY("cvt.pack.sat.s16.s32", r, r, r);
    TERNARY("cvt.pack.sat.u8.s32.b32", r, r, r, r);
    TERNARY("cvt.pack.sat.s8.s32.b32", r, r, r, r);
    TERNARY("cvt.pack.sat.u4.s32.b32", r, r, r, r);
    TERNARY("cvt.pack.sat.s4.s32.b32", r, r, r, r);
    TERNARY("cvt.pack.sat.u2.s32.b32", r, r, r, r);
    TERNARY("cvt.pack.sat.s2.s32.b32", r, r, r, r);
  }

  static Rows inputs(const Form& form) {
    const Column values = values_to_convert(form.type(), kS32);
    return every_combination(values, values, {0x89abcdef});
  }

  static void judge(const Case& c) {
    const Type to = c.form.type();
    const auto narrow = [&](u64 word) { return field(to.saturate(kS32.read(word)), 0, to.bits); };
    c.expect((c.c << to.bits | narrow(c.a)) << to.bits | narrow(c.b));
  }
};

int main(int argc, char** argv) {
  Suite suite(argc, argv);
  suite.check<FromInteger>();
  suite.check<FromHalf>();
  suite.check<FromSingle>();
  suite.check<FromDouble>();
  suite.check<ToNearest>();
  suite.check<TowardZero>();
  suite.check<Downward>();
  suite.check<Upward>();
  suite.check<BetweenFloats>();
  suite.check<Limited>();
  suite.check<EightBits>();
  suite.check<Pack>();
  return suite.finish();
}
