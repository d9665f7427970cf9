// Predicates, guarded instructions, labels and branches, with threads that go different ways.
#include "harness.cuh"

#define LOGIC(op, sources)                                                                   \
  FORM(op,                                                                                   \
       "{ .reg .pred a, b, d; setp.ne.u32 a, %1, 0; setp.ne.u32 b, %2, 0;" op " d, " sources \
       "; selp.u32 %0, 1, 0, d; }",                                                          \
       r, IN(r, p.a), IN(r, p.b))

struct Predicates : Family {
  static __device__ void run(Probe& p) {
    LOGIC("and.pred", "a, b");
    LOGIC("or.pred", "a, b");
    LOGIC("xor.pred", "a, b");
    LOGIC("not.pred", "a");
    LOGIC("mov.pred", "a");
  }

  static Rows inputs(const Form&) { return every_combination({0, 1}, {0, 1}); }

  static void judge(const Case& c) {
    if (c.form.is("and")) c.expect(c.a & c.b);
    if (c.form.is("or")) c.expect(c.a | c.b);
    if (c.form.is("xor")) c.expect(c.a ^ c.b);
    if (c.form.is("not")) c.expect(c.a == 0);
    if (c.form.is("mov")) c.expect(c.a);
  }
};

// Braces make the labels local, so that this can be inlined twice into one function.
__device__ __forceinline__ u32 greatest_common_divisor(u32 a, u32 b) {
  asm("{\n"
      "  .reg .pred done;\n"
      "  .reg .u32 rest;\n"
      "AGAIN:\n"
      "  setp.eq.u32 done, %1, 0;\n"
      "  @done bra DONE;\n"
      "  rem.u32 rest, %0, %1;\n"
      "  mov.u32 %0, %1;\n"
      "  mov.u32 %1, rest;\n"
      "  bra AGAIN;\n"
      "DONE:\n"
      "}"
      : "+r"(a), "+r"(b));
  return a;
}

struct Branches : Family {
  static __device__ void run(Probe& p) {
    const u32 a = static_cast<u32>(p.a);
    const u32 b = static_cast<u32>(p.b);
    u32 x = 77;
    if (p.selects("add.u32 guarded, which keeps its destination")) {
      asm("{ .reg .pred p; setp.lt.u32 p, %1, %2; @p add.u32 %0, %1, %2; }"
          : "+r"(x)
          : "r"(a), "r"(b));
    }
    if (p.selects("sub.u32 guarded by a negated predicate")) {
      asm("{ .reg .pred p; setp.lt.u32 p, %1, %2; @!p sub.u32 %0, %1, %2; }"
          : "+r"(x)
          : "r"(a), "r"(b));
    }
    if (p.selects("ld.global.u32 guarded, at a null address when off")) {
      asm volatile("{ .reg .pred p; setp.ne.u64 p, %1, 0; @p ld.global.u32 %0, [%1]; }"
                   : "+r"(x)
                   : "l"(a < b ? p.inputs() : nullptr));
    }
    if (p.selects("st.global.u32 guarded")) {
      asm volatile(
          "{ .reg .pred p; setp.lt.u32 p, %1, %2; @p st.global.u32 [%0], %2; }" ::"l"(p.inputs()),
          "r"(a), "r"(b)
          : "memory");
      x = static_cast<u32>(p.inputs()[0]);
    }
    if (p.selects("bra forward, as if and else")) {
      asm("{ .reg .pred p; setp.lt.u32 p, %1, %2;\n"
          "@!p bra OTHERWISE; mul.lo.u32 %0, %1, 3; bra JOIN;\n"
          "OTHERWISE: add.u32 %0, %2, 1000;\n"
          "JOIN: }"
          : "=r"(x)
          : "r"(a), "r"(b));
    }
    if (p.selects("bra backward, in a loop that is inlined twice")) {
      x = greatest_common_divisor(a, b) + 100 * greatest_common_divisor(a + 1, b);
    }
    if (p.selects("bra in nested loops with the same label")) {
      asm("{ .reg .pred p; .reg .u32 i, j; mov.u32 i, 0;\n"
          "LOOP: mov.u32 j, 0;\n"
          "  { LOOP: add.u32 %0, %0, i; add.u32 j, j, 1; setp.le.u32 p, j, %2; @p bra LOOP; }\n"
          "  add.u32 i, i, 1; setp.le.u32 p, i, %1; @p bra LOOP; }"
          : "+r"(x)
          : "r"(a), "r"(b));
    }
    if (p.selects("bra.uni in a loop of the same length in all threads")) {
      asm("{ .reg .pred p; .reg .u32 left; mov.u32 left, 5;\n"
          "$L__top: add.u32 %0, %0, %1; sub.u32 left, left, 1;\n"
          "setp.ne.u32 p, left, 0; @p bra.uni $L__top; }"
          : "+r"(x)
          : "r"(a));
    }
    if (p.selects("brx.idx with a target that falls through")) {
      asm("{ TARGETS: .branchtargets ZERO, ONE, TWO;\n"
          "brx.idx %1, TARGETS;\n"
          "ZERO: add.u32 %0, %0, 1;\n"
          "ONE: add.u32 %0, %0, 10; bra END;\n"
          "TWO: add.u32 %0, %0, 100;\n"
          "END: }"
          : "+r"(x)
          : "r"(a % 3));
    }
    if (p.selects("brx.idx.uni with the same index in all threads")) {
      asm("{ TARGETS: .branchtargets ZERO, ONE; brx.idx.uni %1, TARGETS;\n"
          "ZERO: add.u32 %0, %0, 1;\n"
          "ONE: add.u32 %0, %0, 10; }"
          : "+r"(x)
          : "r"(blockDim.y));
    }
    p.out[0] = x;
  }

  static Rows inputs(const Form&) {
    const Column values = {0, 1, 2, 3, 5, 8, 12, 18, 35, 49};
    return every_combination(values, values);
  }

  static u64 gcd(u64 a, u64 b) { return b == 0 ? a : gcd(b, a % b); }

  static void judge(const Case& c) {
    const Form& form = c.form;
    const bool less = c.a < c.b;
    if (form.is("add")) c.expect(less ? c.a + c.b : 77);
    if (form.is("sub")) c.expect(less ? 77 : c.a - c.b);
    if (form.is("ld")) c.expect(less ? c.a : 77);
    if (form.is("st")) c.expect(less ? c.b : c.a);
    if (form.mentions("forward")) c.expect(less ? 3 * c.a : c.b + 1000);
    if (form.mentions("backward")) c.expect(gcd(c.a, c.b) + 100 * gcd(c.a + 1, c.b));
    if (form.mentions("nested")) c.expect(77 + c.a * (c.a + 1) / 2 * (c.b + 1));
    if (form.is("brx") && form.has("uni")) return c.expect(87);
    if (form.has("uni")) c.expect(77 + 5 * c.a);
    if (form.is("brx")) c.expect(77 + (c.a % 3 == 0 ? 11 : c.a % 3 == 1 ? 10 : 100));
  }
};

__global__ void stop_if(int traps, int breaks) {
  asm volatile("{ .reg .pred p; setp.ne.s32 p, %0, 0; @p trap; }" ::"r"(traps));
  if (breaks) asm volatile("brkpt;");
}

// It comes last, because the device is of no use after a trap.
static bool only_a_trap_fails_its_launch() {
  stop_if<<<1, kWarp>>>(0, 0);
  const cudaError_t without = cudaDeviceSynchronize();
  stop_if<<<1, kWarp>>>(1, 0);
  const cudaError_t with = cudaDeviceSynchronize();
  if (without == cudaSuccess && with != cudaSuccess) return true;
  std::printf("FAILED trap: status %d without it, and %d with it\n", without, with);
  return false;
}

int main(int argc, char** argv) {
  Suite suite(argc, argv);
  suite.check<Predicates>();
  suite.check<Branches>();
  const int status = suite.finish();
  return only_a_trap_fails_its_launch() ? status : 1;
}
