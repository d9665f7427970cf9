// mma.sync with its exact lane layouts. The inputs are whole numbers whose sums are exact, because
// the order and rounding of the accumulation are open.
//
// With g = lane / 4, t = lane % 4, and e elements to a register, element j of register r is:
//
//   A   row g + 8 * (r % 2),   column (r / 2) * 4e + t * e + j     (m8: one register, row g)
//   B   row r * 4e + t * e + j,   column g
//
// and element i of C and D is at row g + 8 * (i / 2), column 2t + i % 2.
#include "floats.cuh"

enum Input { kA = 0, kB = 8, kC = 12 };

// All forms bind the same registers: %0 to %3 are D, %4 to %11 A, %12 to %15 B, and %16 to %19 C.
#define D2 "{%0, %1}"
#define D4 "{%0, %1, %2, %3}"
#define A1 "{%4}"
#define A2 "{%4, %5}"
#define A4 "{%4, %5, %6, %7}"
#define A8 "{%4, %5, %6, %7, %8, %9, %10, %11}"
#define B1 "{%12}"
#define B2 "{%12, %13}"
#define B4 "{%12, %13, %14, %15}"
#define C2 "{%16, %17}"
#define C4 "{%16, %17, %18, %19}"
#define FOUR(R, at) IN(R, in[at]), IN(R, in[at + 1]), IN(R, in[at + 2]), IN(R, in[at + 3])

// The shape and types, then the registers in A, B and C, then the constraints of A and B, and of C.
#define MMA(shape, types, a, b, c, R, S)                                                           \
  if (p.selects("mma.sync.aligned." shape ".row.col" types)) {                                     \
    reg::S d[4] = {};                                                                              \
    asm volatile("mma.sync.aligned." shape ".row.col" types " " D##c ", " A##a ", " B##b ", " C##c \
                 ";"                                                                               \
                 : "+" #S(d[0]), "+" #S(d[1]), "+" #S(d[2]), "+" #S(d[3])                          \
                 : FOUR(R, kA), FOUR(R, kA + 4), FOUR(R, kB), FOUR(S, kC));                        \
    keep(p, d);                                                                                    \
  }
#define INTEGERS(shape, bits, a, b, c)                      \
  MMA(shape, ".s32.s" bits ".s" bits ".s32", a, b, c, r, r) \
  MMA(shape, ".s32.u" bits ".u" bits ".s32", a, b, c, r, r) \
  MMA(shape, ".s32.u" bits ".s" bits ".s32", a, b, c, r, r) \
  MMA(shape, ".satfinite.s32.s" bits ".u" bits ".s32", a, b, c, r, r)
#define SINGLE_BITS(shape, a, b, c)                    \
  MMA(shape, ".s32.b1.b1.s32.and.popc", a, b, c, r, r) \
  MMA(shape, ".s32.b1.b1.s32.xor.popc", a, b, c, r, r)

struct MatrixProducts : Family {
  static __device__ void run(Probe& p) {
    const u64* in = p.inputs();
    MMA("m16n8k8", ".f16.f16.f16.f16", 2, 1, 2, r, r);
    MMA("m16n8k8", ".f32.f16.f16.f32", 2, 1, 4, r, f);
    MMA("m16n8k8", ".f32.bf16.bf16.f32", 2, 1, 4, r, f);
    MMA("m16n8k16", ".f16.f16.f16.f16", 4, 2, 2, r, r);
    MMA("m16n8k16", ".f32.f16.f16.f32", 4, 2, 4, r, f);
    MMA("m16n8k16", ".f32.bf16.bf16.f32", 4, 2, 4, r, f);
    MMA("m16n8k4", ".f32.tf32.tf32.f32", 2, 1, 4, r, f);
    MMA("m16n8k8", ".f32.tf32.tf32.f32", 4, 2, 4, r, f);
    MMA("m16n8k32", ".f32.e4m3.e4m3.f32", 4, 2, 4, r, f);
    MMA("m16n8k32", ".f32.e4m3.e5m2.f32", 4, 2, 4, r, f);
    MMA("m16n8k32", ".f32.e5m2.e5m2.f32", 4, 2, 4, r, f);
    MMA("m16n8k16", ".f32.e5m2.e4m3.f32", 2, 1, 4, r, f);
    MMA("m16n8k16", ".f16.e4m3.e5m2.f16", 2, 1, 2, r, r);
    MMA("m16n8k32", ".f16.e4m3.e4m3.f16", 4, 2, 2, r, r);
    MMA("m8n8k4", ".f64.f64.f64.f64.rn", 1, 1, 2, d, d);
    MMA("m16n8k4", ".f64.f64.f64.f64", 2, 1, 4, d, d);
    MMA("m16n8k8", ".f64.f64.f64.f64", 4, 2, 4, d, d);
    MMA("m16n8k16", ".f64.f64.f64.f64", 8, 4, 4, d, d);
    INTEGERS("m8n8k16", "8", 1, 1, 2);
    INTEGERS("m16n8k16", "8", 2, 1, 4);
    INTEGERS("m16n8k32", "8", 4, 2, 4);
    INTEGERS("m8n8k32", "4", 1, 1, 2);
    INTEGERS("m16n8k32", "4", 2, 1, 4);
    INTEGERS("m16n8k64", "4", 4, 2, 4);
    SINGLE_BITS("m8n8k128", 1, 1, 2);
    SINGLE_BITS("m16n8k128", 2, 1, 4);
    SINGLE_BITS("m16n8k256", 4, 2, 4);
  }

  static int per_register(Type t) { return t.bits > 16 ? 1 : 32 / t.bits; }
  static int padding(Type t) { return t.bits == 19 ? 13 : 0; }  // Below a tf32.

  // A register of whole numbers whose sizes have up to `bits` bits.
  static u64 random_register(Type t, int bits) {
    if (!t.is_float()) return random_bits(32);
    u64 word = 0;
    for (int j = 0; j < per_register(t); ++j) {
      const s128 size = random_bits(bits < fraction_bits(t) + 1 ? bits : fraction_bits(t) + 1);
      word |= encode(t, Real::of(random_bits(1) == 0 ? size : -size)) << (j * t.bits + padding(t));
    }
    return word;
  }

  static Rows inputs(const Form& form) {
    const Type total = form.type(0);
    const int factor_bits = total.bits == 16 ? 3 : total.bits == 32 ? 8 : 20;
    const u64 signs = total.is_float() ? 0 : form.type(1).bits == 8 ? 0x80808080 : 0x88888888;
    Rows rows(kMostInputs);
    for (int row = 0; row < 2 * kBlock; ++row) {
      // In the second block integer sums overflow, upward in even warps and downward in odd ones.
      // All products of one sum have the same sign there, so that their order does not matter.
      const bool overflows = !total.is_float() && row >= kBlock;
      const bool downward = row / kWarp % 2 == 1;
      u64* in = rows.add();
      for (int i = kA; i < kC; ++i) {
        in[i] = random_register(form.type(i < kB ? 1 : 2), factor_bits);
        if (overflows) in[i] = downward && i < kB ? in[i] | signs : in[i] & ~signs;
      }
      for (int i = kC; i < kC + 4; ++i) {
        in[i] = total.is_float() ? random_register(total, 2 * factor_bits) : random_bits(20);
        if (overflows) in[i] = downward ? 0x80000000 + in[i] % 64 : 0x7fffffff - in[i] % 64;
      }
    }
    return rows;
  }

  static s128 element(Type t, u64 word, int j) {
    if (!t.is_float()) return t.read(word, j);
    const Real x = decode(t, field(word >> padding(t), j, t.bits));
    const s128 size = static_cast<s128>(round_to_units(x, 0, Rounding::kTowardZero));
    return x.negative ? -size : size;
  }

  static void judge(const Case& c) {
    const Form& form = c.form;
    const Type total = form.type(0);
    const int depth = std::atoi(std::strstr(form.text(), "n8k") + 3);
    const int e = per_register(form.type(1));
    const int packed = per_register(total);
    const bool tall = form.mentions("m16");
    for (int i = 0; i < (tall ? 4 : 2); ++i) {
      const int g = c.lane() / 4;
      const int column = c.lane() % 4 * 2 + i % 2;
      s128 value = element(total, c.inputs_of_lane(c.lane())[kC + i / packed], i % packed);
      for (int k = 0; k < depth; ++k) {
        const int step = k / (4 * e);
        const int t = k / e % 4;
        const s128 a =
            element(form.type(1), c.inputs_of_lane(4 * g + t)[kA + 2 * step + i / 2], k % e);
        const s128 b = element(form.type(2), c.inputs_of_lane(4 * column + t)[kB + step], k % e);
        value += form.has("xor") ? a ^ b : a * b;
      }
      const u64 actual = field(c.out[i / packed], i % packed, total.bits);
      if (!total.is_float()) {
        c.expect_equal(actual, field(form.has("satfinite") ? total.saturate(value) : value, 0, 32));
      } else if (value == 0) {
        c.expect_equal(magnitude(total, actual), 0);
      } else {
        c.expect_equal(actual, encode(total, Real::of(value)));
      }
    }
  }
};

int main(int argc, char** argv) {
  Suite suite(argc, argv);
  suite.check<MatrixProducts>();
  return suite.finish();
}
