// The carry flag: each instruction that reads or writes it, and whole multi-word operations.
#include "harness.cuh"

// Sets the flag from input d, runs one instruction, and reads the flag back.
#define STEP(op, sources, set_flag, read_flag, R)                           \
  if (p.selects(op)) {                                                      \
    reg::R result;                                                          \
    u32 flag;                                                               \
    asm("{ .reg .u32 unused;" set_flag op " %0, " sources ";" read_flag "}" \
        : "=" #R(result), "=r"(flag)                                        \
        : IN(R, p.a), IN(R, p.b), IN(R, p.c), IN(r, p.d));                  \
    p.out[0] = result;                                                      \
    p.out[1] = flag & 1;                                                    \
  }
#define CARRYING(op, sources, R) \
  STEP(op, sources, "add.cc.u32 unused, %5, 0xffffffff;", "addc.u32 %1, 0, 0;", R)
#define BORROWING(op, R) STEP(op, "%2, %3", "sub.cc.u32 unused, 0, %5;", "subc.u32 %1, 0, 0;", R)

#define EACH_STEP(T, R)                     \
  CARRYING("add.cc" T, "%2, %3", R)         \
  CARRYING("addc" T, "%2, %3", R)           \
  CARRYING("addc.cc" T, "%2, %3", R)        \
  BORROWING("sub.cc" T, R)                  \
  BORROWING("subc" T, R)                    \
  BORROWING("subc.cc" T, R)                 \
  CARRYING("mad.lo.cc" T, "%2, %3, %4", R)  \
  CARRYING("mad.hi.cc" T, "%2, %3, %4", R)  \
  CARRYING("madc.lo" T, "%2, %3, %4", R)    \
  CARRYING("madc.hi" T, "%2, %3, %4", R)    \
  CARRYING("madc.lo.cc" T, "%2, %3, %4", R) \
  CARRYING("madc.hi.cc" T, "%2, %3, %4", R)

struct Steps : Family {
  static __device__ void run(Probe& p) {
    EACH_STEP(".u32", r);
    EACH_STEP(".s32", r);
    EACH_STEP(".u64", l);
    EACH_STEP(".s64", l);
  }

  static Rows inputs(const Form& form) {
    const Column values = integer_edges(form.type());
    return every_combination(values, values, form.begins("mad") ? values : Column{0}, {0, 1});
  }

  static void judge(const Case& c) {
    const Form& form = c.form;
    const Type type = form.type();
    const u64 carry_in = form.is("addc") || form.is("subc") || form.is("madc") ? c.d : 0;
    const u128 whole = static_cast<u128>(type.read(c.a)) * static_cast<u128>(type.read(c.b));
    const s128 part = field(whole, form.has("hi") ? 1 : 0, type.bits);
    const s128 total = form.begins("add")   ? s128{c.a} + c.b + carry_in
                       : form.begins("sub") ? s128{c.a} - c.b - carry_in
                                            : part + c.c + carry_in;
    c.expect(total, type.bits);
    c.expect_equal(c.out[1], form.has("cc") ? total >> type.bits != 0 : c.d);
  }
};

// Operands of 128 bits: x is inputs a and b, and y is c and d.
struct Chains : Family {
  static __device__ void run(Probe& p) {
    const u32 x[4] = {u32(p.a), u32(p.a >> 32), u32(p.b), u32(p.b >> 32)};
    const u32 y[4] = {u32(p.c), u32(p.c >> 32), u32(p.d), u32(p.d >> 32)};
    u32 z[4] = {x[0], x[1], x[2], x[3]};
    if (p.selects("add.cc.u32 chain in one statement")) {
      asm("add.cc.u32 %0, %0, %4;\n\t"
          "addc.cc.u32 %1, %1, %5;\n\t"
          "addc.cc.u32 %2, %2, %6;\n\t"
          "addc.u32 %3, %3, %7;"
          : "+r"(z[0]), "+r"(z[1]), "+r"(z[2]), "+r"(z[3])
          : "r"(y[0]), "r"(y[1]), "r"(y[2]), "r"(y[3]));
    }
    // Big-number libraries let the flag live from one volatile statement to the next.
    if (p.selects("add.cc.u32 chain across statements")) {
      asm volatile("add.cc.u32 %0, %1, %2;" : "=r"(z[0]) : "r"(x[0]), "r"(y[0]));
#pragma unroll
      for (int i = 1; i < 4; ++i) {
        asm volatile("addc.cc.u32 %0, %1, %2;" : "=r"(z[i]) : "r"(x[i]), "r"(y[i]));
      }
    }
    if (p.selects("sub.cc.u32 chain across statements")) {
      asm volatile("sub.cc.u32 %0, %0, %1;" : "+r"(z[0]) : "r"(y[0]));
      asm volatile("subc.cc.u32 %0, %0, %1;" : "+r"(z[1]) : "r"(y[1]));
      asm volatile("subc.cc.u32 %0, %0, %1;" : "+r"(z[2]) : "r"(y[2]));
      asm volatile("subc.u32 %0, %0, %1;" : "+r"(z[3]) : "r"(y[3]));
    }
    if (p.selects("mad.lo.cc.u32 chain that multiplies the low halves")) {
      asm("mul.lo.u32 %0, %4, %6;\n\t"
          "mul.hi.u32 %1, %4, %6;\n\t"
          "mul.lo.u32 %2, %5, %7;\n\t"
          "mul.hi.u32 %3, %5, %7;\n\t"
          "mad.lo.cc.u32 %1, %4, %7, %1;\n\t"
          "madc.hi.cc.u32 %2, %4, %7, %2;\n\t"
          "addc.u32 %3, %3, 0;\n\t"
          "mad.lo.cc.u32 %1, %5, %6, %1;\n\t"
          "madc.hi.cc.u32 %2, %5, %6, %2;\n\t"
          "addc.u32 %3, %3, 0;"
          : "=r"(z[0]), "=r"(z[1]), "=r"(z[2]), "=r"(z[3])
          : "r"(x[0]), "r"(x[1]), "r"(y[0]), "r"(y[1]));
    }
    for (int i = 0; i < 4; ++i) p.out[i] = z[i];
  }

  static Rows inputs(const Form&) {
    const Column values = integer_edges({'u', 64});
    return every_combination(values, {0, 0xffffffff, ~0ull}, values, {0, 1, ~0ull});
  }

  static void judge(const Case& c) {
    const u128 x = u128{c.b} << 64 | c.a;
    const u128 y = u128{c.d} << 64 | c.c;
    const u128 z = c.form.is("add") ? x + y : c.form.is("sub") ? x - y : u128{c.a} * c.c;
    for (int i = 0; i < 4; ++i) c.expect_equal(c.out[i], field(z, i, 32));
  }
};

int main(int argc, char** argv) {
  Suite suite(argc, argv);
  suite.check<Steps>();
  suite.check<Chains>();
  return suite.finish();
}
