// Logic, shifts, bit fields and byte permutes.
#include "harness.cuh"

static bool bit(u64 word, u64 index) { return (word >> index & 1) != 0; }

#define LOGIC(T, R)        \
  BINARY("and" T, R, R, R) \
  BINARY("or" T, R, R, R)  \
  BINARY("xor" T, R, R, R) \
  UNARY("not" T, R, R)     \
  UNARY("cnot" T, R, R)
#define COUNT(T, R) UNARY("popc" T, r, R) UNARY("clz" T, r, R) UNARY("brev" T, R, R)
#define FIND(T, R) UNARY("bfind" T, r, R) UNARY("bfind.shiftamt" T, r, R)

struct Words : Family {
  static __device__ void run(Probe& p) {
    LOGIC(".b16", h);
    LOGIC(".b32", r);
    LOGIC(".b64", l);
    COUNT(".b32", r);
    COUNT(".b64", l);
    FIND(".u32", r);
    FIND(".s32", r);
    FIND(".u64", l);
    FIND(".s64", l);
  }

  static Rows inputs(const Form& form) {
    return every_combination(integer_edges(form.type()), integer_edges(form.type()));
  }

  static int highest_bit(u64 word) { return word == 0 ? -1 : 63 - __builtin_clzll(word); }

  static void judge(const Case& c) {
    const Form& form = c.form;
    const int bits = form.type().bits;
    if (form.is("and")) c.expect(c.a & c.b, bits);
    if (form.is("or")) c.expect(c.a | c.b, bits);
    if (form.is("xor")) c.expect(c.a ^ c.b, bits);
    if (form.is("not")) c.expect(~c.a, bits);
    if (form.is("cnot")) c.expect(c.a == 0);
    if (form.is("popc")) c.expect(__builtin_popcountll(c.a));
    if (form.is("clz")) c.expect(bits - 1 - highest_bit(c.a));
    if (form.is("brev")) {
      u64 reversed = 0;
      for (int i = 0; i < bits; ++i) reversed = reversed << 1 | bit(c.a, i);
      c.expect(reversed, bits);
    }
    if (form.is("bfind")) {
      const int found = highest_bit(form.type().read(c.a) < 0 ? ~c.a & ones(bits) : c.a);
      c.expect(found >= 0 && form.has("shiftamt") ? bits - 1 - found : found);
    }
  }
};

#define SHIFT(bits, R)          \
  BINARY("shl.b" bits, R, R, r) \
  BINARY("shr.b" bits, R, R, r) \
  BINARY("shr.u" bits, R, R, r) \
  BINARY("shr.s" bits, R, R, r)
#define CLAMPED_OR_WRAPPED(mode)                                                            \
  FORM("shf.l" mode ".b32", "shf.l" mode ".b32 %0, %1, %2, %3;", r, IN(r, p.a), IN(r, p.d), \
       IN(r, p.b))                                                                          \
  FORM("shf.r" mode ".b32", "shf.r" mode ".b32 %0, %1, %2, %3;", r, IN(r, p.a), IN(r, p.d), \
       IN(r, p.b))                                                                          \
  FORM("bmsk" mode ".b32", "bmsk" mode ".b32 %0, %1, %2;", r, IN(r, p.b), IN(r, p.c))       \
  BINARY("szext" mode ".u32", r, r, r)                                                      \
  BINARY("szext" mode ".s32", r, r, r)
#define INSERT(op, R) \
  FORM(op, op " %0, %1, %2, %3, %4;", R, IN(R, p.a), IN(R, p.d), IN(r, p.b), IN(r, p.c))

// Inputs a and d are data, b is a position or a shift, and c is a length.
struct Fields : Family {
  static __device__ void run(Probe& p) {
    SHIFT("16", h);
    SHIFT("32", r);
    SHIFT("64", l);
    CLAMPED_OR_WRAPPED(".clamp");
    CLAMPED_OR_WRAPPED(".wrap");
    TERNARY("bfe.u32", r, r, r, r);
    TERNARY("bfe.s32", r, r, r, r);
    TERNARY("bfe.u64", l, l, r, r);
    TERNARY("bfe.s64", l, l, r, r);
    INSERT("bfi.b32", r);
    INSERT("bfi.b64", l);
  }

  static Rows inputs(const Form& form) {
    Column counts = {0, 1, 5, 15, 16, 17, 31, 32, 33, 63, 64, 65, 255};
    // The positions and lengths of bfe and bfi are restricted to 255.
    if (!form.begins("bf")) counts.insert(counts.end(), {256, 0x10001, 0x80000000, 0xffffffff});
    const u64 other = 0x96c3e1785a0f3cb4ull & ones(form.type().bits);
    return every_combination(integer_edges(form.type()), counts, counts, {other});
  }

  static void judge(const Case& c) {
    const Form& form = c.form;
    const Type type = form.type();
    const int bits = type.bits;
    const auto limit = [&](u64 n) { return int(form.has("wrap") ? n % 32 : clamp(n, 0, bits)); };
    const int position = limit(c.b);
    const int length = limit(c.c);
    if (form.is("shl")) c.expect(u128{c.a} << position, bits);
    if (form.is("shr")) c.expect(type.read(c.a) >> position, bits);
    if (form.is("shf")) {
      const u64 both = c.d << 32 | c.a;
      c.expect(form.has("l") ? both << position >> 32 : both >> position);
    }
    if (form.is("bmsk")) c.expect(ones(length) << position);
    if (form.is("szext")) c.expect(position == 0 ? 0 : Type{type.kind, position}.read(c.a));
    if (form.is("bfe")) {
      const u64 shifted = static_cast<u64>(type.read(c.a) >> position);
      c.expect(length == 0 ? 0 : Type{type.kind, length}.read(shifted), bits);
    }
    if (form.is("bfi")) {
      const u128 mask = u128{ones(length)} << position;
      c.expect((c.d & ~mask) | (u128{c.a} << position & mask), bits);
    }
  }
};

struct NthSetBit : Family {
  static __device__ void run(Probe& p) { TERNARY("fns.b32", r, r, r, r); }

  static Rows inputs(const Form&) {
    return every_combination(integer_edges(kU32), {0, 1, 15, 30, 31},
                             {0, 1, 2, 9, 32, u32(-1), u32(-2), u32(-9), u32(-32)});
  }

  static void judge(const Case& c) {
    const int offset = static_cast<int>(kS32.read(c.c));
    if (offset == 0) return c.expect(bit(c.a, c.b) ? c.b : ~0ull);
    int left = std::abs(offset);
    for (int at = static_cast<int>(c.b); at >= 0 && at < 32; at += offset > 0 ? 1 : -1) {
      if (bit(c.a, at) && --left == 0) return c.expect(at);
    }
    c.expect(-1);
  }
};

struct Permutes : Family {
  static __device__ void run(Probe& p) {
    TERNARY("prmt.b32", r, r, r, r);
    TERNARY("prmt.b32.f4e", r, r, r, r);
    TERNARY("prmt.b32.b4e", r, r, r, r);
    TERNARY("prmt.b32.rc8", r, r, r, r);
    TERNARY("prmt.b32.ecl", r, r, r, r);
    TERNARY("prmt.b32.ecr", r, r, r, r);
    TERNARY("prmt.b32.rc16", r, r, r, r);
  }

  static Rows inputs(const Form&) {
    Column selectors(256);
    for (u64& selector : selectors) selector = random_bits(32);
    return every_combination({0x83, 0xf372a150}, {0x47b6e514}, selectors);
  }

  // A mode is a table of four selectors.
  static u64 selector_of(const Form& form, u64 c) {
    if (form.has("f4e")) return field(0x6543'5432'4321'3210, c % 4, 16);
    if (form.has("b4e")) return field(0x0123'7012'6701'5670, c % 4, 16);
    if (form.has("rc8")) return field(0x3333'2222'1111'0000, c % 4, 16);
    if (form.has("ecl")) return field(0x3333'3222'3211'3210, c % 4, 16);
    if (form.has("ecr")) return field(0x3210'2210'1110'0000, c % 4, 16);
    if (form.has("rc16")) return field(0x3232'1010'3232'1010, c % 4, 16);
    return c;
  }

  static void judge(const Case& c) {
    u64 result = 0;
    for (int i = 0; i < 4; ++i) {
      const u64 choice = field(selector_of(c.form, c.c), i, 4);
      const u64 byte = field(c.b << 32 | c.a, choice % 8, 8);
      result |= (choice < 8 ? byte : bit(byte, 7) * 0xff) << (8 * i);
    }
    c.expect(result);
  }
};

#define TABLE(lut) \
  FORM("lop3.b32 " lut, "lop3.b32 %0, %1, %2, %3, " lut ";", r, IN(r, p.a), IN(r, p.b), IN(r, p.c))
#define TABLE_AND_PREDICATE(op, lut)                                            \
  if (p.selects(op " " lut)) {                                                  \
    u32 result, flag;                                                           \
    asm("{ .reg .pred p, q; setp.ne.u32 q, %5, 0;" op " %0|p, %2, %3, %4, " lut \
        ", q;"                                                                  \
        "selp.u32 %1, 1, 0, p; }"                                               \
        : "=r"(result), "=r"(flag)                                              \
        : IN(r, p.a), IN(r, p.b), IN(r, p.c), IN(r, p.d));                      \
    p.out[0] = result;                                                          \
    p.out[1] = flag;                                                            \
  }

struct TruthTables : Family {
  static __device__ void run(Probe& p) {
    TABLE("0x00");
    TABLE("0x01");
    TABLE("0x1a");
    TABLE("0x40");
    TABLE("0x6a");
    TABLE("0x80");
    TABLE("0x96");
    TABLE("0xca");
    TABLE("0xe8");
    TABLE("0xea");
    TABLE("0xfe");
    TABLE("0xff");
    TABLE_AND_PREDICATE("lop3.and.b32", "0x6a");
    TABLE_AND_PREDICATE("lop3.or.b32", "0x40");
  }

  static Rows inputs(const Form&) {
    const Column values = {0, 0xffffffff, 0xf0f0f0f0, 0xcccccccc, 0xaaaaaaaa, 0x7b80d24f};
    return every_combination(values, values, values, {0, 1});
  }

  static void judge(const Case& c) {
    const u64 table = std::strtoul(std::strchr(c.form.text(), ' '), nullptr, 16);
    u64 result = 0;
    for (int i = 0; i < 32; ++i) {
      result |= u64{bit(table, 4 * bit(c.a, i) + 2 * bit(c.b, i) + bit(c.c, i))} << i;
    }
    c.expect(result);
    if (c.form.has("and")) c.expect_equal(c.out[1], result != 0 && c.d != 0);
    if (c.form.has("or")) c.expect_equal(c.out[1], result != 0 || c.d != 0);
  }
};

int main(int argc, char** argv) {
  Suite suite(argc, argv);
  suite.check<Words>();
  suite.check<Fields>();
  suite.check<NthSetBit>();
  suite.check<Permutes>();
  suite.check<TruthTables>();
  return suite.finish();
}
