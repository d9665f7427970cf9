// The video instructions, scalar and SIMD, and the byte dot products.
//
// On sm_90 ptxas builds the scalar ones from other instructions, and version 13.0 departs from the
// specification in some corners. Neither answer is asserted there. One is left out altogether: a
// merge into .h1, which takes the upper half of the result where it should take the lower.
#include "harness.cuh"

// The selector after an operand: "b2" for operand 1 of "vadd... %0, %1.b2, %2;", or else "".
static std::string selector(const Form& form, int operand) {
  const char mark[] = {'%', static_cast<char>('0' + operand), '.', 0};
  const char* at = std::strstr(form.text(), mark);
  return at == nullptr ? "" : std::string(at + 3, std::strcspn(at + 3, ",;"));
}

static s128 operate(const Form& form, s128 a, s128 b) {
  if (form.begins("vadd")) return a + b;
  if (form.begins("vsub")) return a - b;
  if (form.begins("vabsdiff")) return a < b ? b - a : a - b;
  if (form.begins("vmin")) return a < b ? a : b;
  if (form.begins("vmax")) return a > b ? a : b;
  if (form.begins("vavrg")) return (a + b + (a + b >= 0)) >> 1;
  if (form.begins("vsh")) {
    const int shift = static_cast<int>(form.has("wrap") ? b % 32 : clamp(b, 0, 32));
    return form.is("vshl") ? a * (s128{1} << shift) : a >> shift;
  }
  if (a < b) return form.has("lt") || form.has("le") || form.has("ne");
  if (a > b) return form.has("gt") || form.has("ge") || form.has("ne");
  return form.has("eq") || form.has("le") || form.has("ge");
}

// vset names no destination type, and its result is unsigned.
static char result_kind(const Form& form) { return form.begins("vset") ? 'u' : form.type().kind; }
static char source_kind(const Form& form, int operand) {
  return form.type(form.begins("vset") ? operand - 1 : operand).kind;
}

struct VideoFamily : Family {
  static Rows inputs(const Form&) {
    const Column values = {0,          1,          31,         32,         0x7fffffff, 0x80000000,
                           0xffffffff, 0x7f80ff01, 0x80007fff, 0x01fe8180, 0x03210805, 0xc3a5817e};
    return every_combination(values, values, {0, 5, 0x7fffffff, 0x80000000, 0xfedcba98});
  }
};

#define TWO(text) FORM(text, text, r, IN(r, p.a), IN(r, p.b))
#define THREE(text) FORM(text, text, r, IN(r, p.a), IN(r, p.b), IN(r, p.c))

#define SCALAR_OPERANDS(op)              \
  TWO(op " %0, %1, %2;")                 \
  TWO(op " %0, %1.b1, %2.h1;")           \
  TWO(op " %0, %1.h0, %2.b3;")           \
  THREE(op ".add %0, %1.b0, %2.b2, %3;") \
  THREE(op ".min %0, %1.h1, %2.h0, %3;") \
  THREE(op ".max %0, %1.b3, %2.b0, %3;") \
  THREE(op " %0.h0, %1.h0, %2.b1, %3;")  \
  THREE(op " %0.b2, %1.b2, %2.b0, %3;")
#define SCALAR(op)                       \
  SCALAR_OPERANDS(op ".u32.u32.u32")     \
  SCALAR_OPERANDS(op ".s32.s32.s32")     \
  SCALAR_OPERANDS(op ".s32.u32.s32.sat") \
  SCALAR_OPERANDS(op ".u32.s32.u32.sat")
#define SCALAR_SHIFT(op)                       \
  SCALAR_OPERANDS(op ".u32.u32.u32.clamp")     \
  SCALAR_OPERANDS(op ".s32.s32.u32.wrap")      \
  SCALAR_OPERANDS(op ".s32.s32.u32.sat.clamp") \
  SCALAR_OPERANDS(op ".u32.u32.u32.sat.wrap")

static s128 read_part(const Form& form, int operand, u64 word) {
  const std::string part = selector(form, operand);
  const char kind = source_kind(form, operand);
  if (part.empty()) return Type{kind, 32}.read(word);
  return Type{kind, part[0] == 'b' ? 8 : 16}.read(word, part[1] - '0');
}

struct Scalar : VideoFamily {
  static bool ptxas_departs(const Form& form, Type result, s128 value, u64 third) {
    // An unsigned .min or .max extends the sign of one of its sides.
    const bool top_bit = value < 0 || value > kS32.highest() || third > kS32.highest();
    if ((form.has("min") || form.has("max")) && result.kind == 'u' && top_bit) return true;
    if (!form.has("sat")) return false;
    const bool above = value > result.highest();
    // An unsigned word is not clamped from above if a source is signed.
    if (result.bits == 32) return above && result.kind == 'u' && source_kind(form, 1) == 's';
    // A negative value saturates to the top of a part, and a left shift misses its limit.
    return value < 0 || (above && form.is("vshl"));
  }

  static void judge(const Case& c) {
    const Form& form = c.form;
    const std::string part = selector(form, 0);
    const Type result{result_kind(form), part.empty() ? 32 : part[0] == 'b' ? 8 : 16};
    s128 value = operate(form, read_part(form, 1, c.a), read_part(form, 2, c.b));
    // Open: how a shift that overflows the 34-bit intermediate result compares.
    const bool compares = form.has("sat") || form.has("min") || form.has("max");
    if (compares && value != Type{'s', 34}.saturate(value)) return;
    if (ptxas_departs(form, result, value, c.c)) return;
    if (form.has("sat")) value = result.saturate(value);
    const s128 third = result.read(c.c);
    if (form.has("add")) value += third;
    if (form.has("min") && third < value) value = third;
    if (form.has("max") && third > value) value = third;
    if (!part.empty()) {
      const int shift = (part[1] - '0') * result.bits;
      value = (c.c & ~(ones(result.bits) << shift)) | field(value, 0, result.bits) << shift;
    }
    c.expect(value);
  }
};

struct Sums : Scalar {
  static __device__ void run(Probe& p) {
    SCALAR("vadd");
    SCALAR("vsub");
  }
};

struct Distances : Scalar {
  static __device__ void run(Probe& p) { SCALAR("vabsdiff"); }
};

struct Extrema : Scalar {
  static __device__ void run(Probe& p) {
    SCALAR("vmin");
    SCALAR("vmax");
  }
};

struct Shifts : Scalar {
  static __device__ void run(Probe& p) {
    SCALAR_SHIFT("vshl");
    SCALAR_SHIFT("vshr");
  }
};

struct ComparisonsAndMerges : Scalar {
  static __device__ void run(Probe& p) {
    SCALAR_OPERANDS("vset.u32.u32.lt");
    SCALAR_OPERANDS("vset.s32.u32.ge");
    THREE("vadd.u32.u32.u32 %0.b0, %1, %2, %3;");
    THREE("vsub.s32.s32.s32 %0.b1, %1, %2, %3;");
    THREE("vmax.s32.s32.s32 %0.b3, %1, %2, %3;");
    TWO("vset.s32.s32.eq %0, %1, %2;");
    TWO("vset.u32.s32.ne %0, %1, %2;");
    TWO("vset.s32.s32.le %0, %1, %2;");
    TWO("vset.u32.s32.gt %0, %1, %2;");
  }
};

#define MULTIPLY_ADD(op)                         \
  THREE(op " %0, %1, %2, %3;")                   \
  THREE(op " %0, -%1.h0, %2.b1, %3;")            \
  THREE(op " %0, %1.b3, %2.h1, -%3;")            \
  THREE(op ".sat %0, %1.h1, %2.h0, %3;")         \
  THREE(op ".sat %0, %1, %2, %3;")               \
  THREE(op ".shr7 %0, %1.b0, %2.b2, %3;")        \
  THREE(op ".sat.shr15 %0, -%1.h0, -%2.h0, %3;") \
  THREE(op ".po %0, %1.h0, %2.h1, %3;")          \
  THREE(op ".po.sat.shr7 %0, %1.b1, %2.h0, %3;")

struct MultiplyAdd : VideoFamily {
  static __device__ void run(Probe& p) {
    MULTIPLY_ADD("vmad.u32.u32.u32");
    MULTIPLY_ADD("vmad.s32.s32.s32");
    MULTIPLY_ADD("vmad.s32.u32.s32");
    MULTIPLY_ADD("vmad.s32.s32.u32");
  }

  static void judge(const Case& c) {
    const Form& form = c.form;
    const bool negate_product = form.mentions("-%1") != form.mentions("-%2");
    const bool negate_third = form.mentions("-%3");
    const bool is_signed = source_kind(form, 1) == 's' || source_kind(form, 2) == 's' ||
                           negate_product || negate_third;
    const Type result = is_signed ? kS32 : kU32;
    const s128 a = read_part(form, 1, c.a);
    const s128 b = read_part(form, 2, c.b);
    const s128 third = result.read(c.c);
    // ptxas reads every whole word as signed, which shows above the sum's lowest 32 bits.
    const bool top_bit = a > kS32.highest() || b > kS32.highest() || third > kS32.highest();
    if (top_bit && (form.has("sat") || form.mentions(".shr"))) return;
    const s128 product = a * b;
    s128 value = (negate_product ? -product : product) + (negate_third ? -third : third);
    value += form.has("po");
    value >>= form.has("shr7") ? 7 : form.has("shr15") ? 15 : 0;
    c.expect(form.has("sat") ? result.saturate(value) : value);
  }
};

#define PAIRS(op, merging)                        \
  THREE(op merging " %0, %1, %2, %3;")            \
  THREE(op merging " %0.h0, %1.h21, %2.h03, %3;") \
  THREE(op ".add %0, %1, %2, %3;")                \
  THREE(op ".add %0.h1, %1.h02, %2.h11, %3;")
#define QUADS(op, merging)                             \
  THREE(op merging " %0, %1, %2, %3;")                 \
  THREE(op merging " %0.b31, %1.b0527, %2.b6143, %3;") \
  THREE(op ".add %0, %1, %2, %3;")                     \
  THREE(op ".add %0.b210, %1.b4401, %2.b7632, %3;")
#define SIMD(types, merging, op) PAIRS(op "2" types, merging) QUADS(op "4" types, merging)
#define SIMD_TYPES(op)             \
  SIMD(".u32.u32.u32", "", op)     \
  SIMD(".s32.s32.s32", ".sat", op) \
  SIMD(".u32.s32.u32", ".sat", op)

struct Simd : VideoFamily {
  static void judge(const Case& c) {
    const Form& form = c.form;
    const int lanes = std::strchr(form.text(), '.')[-1] - '0';
    const int bits = 32 / lanes;
    const auto source = [&](int operand, int lane) {
      const std::string order = selector(form, operand);
      const int index = order.empty() ? (operand - 1) * lanes + lane : order[lanes - lane] - '0';
      return Type{source_kind(form, operand), bits}.read(c.b << 32 | c.a, index);
    };
    const std::string mask = selector(form, 0);
    s128 result = c.c;
    for (int lane = 0; lane < lanes; ++lane) {
      if (!mask.empty() && std::strchr(mask.c_str(), '0' + lane) == nullptr) continue;
      s128 value = operate(form, source(1, lane), source(2, lane));
      if (form.has("sat")) value = Type{result_kind(form), bits}.saturate(value);
      if (form.has("add")) {
        result += value;
      } else {
        result ^= (field(c.c, lane, bits) ^ field(value, 0, bits)) << (lane * bits);
      }
    }
    c.expect(result);
  }
};

struct SimdSums : Simd {
  static __device__ void run(Probe& p) {
    SIMD_TYPES("vadd");
    SIMD_TYPES("vsub");
    SIMD_TYPES("vavrg");
  }
};

struct SimdExtrema : Simd {
  static __device__ void run(Probe& p) {
    SIMD_TYPES("vabsdiff");
    SIMD_TYPES("vmin");
    SIMD_TYPES("vmax");
  }
};

struct SimdComparisons : Simd {
  static __device__ void run(Probe& p) {
    SIMD(".u32.u32.eq", "", "vset");
    SIMD(".s32.u32.ne", "", "vset");
    SIMD(".s32.s32.lt", "", "vset");
    SIMD(".u32.u32.le", "", "vset");
    SIMD(".u32.s32.gt", "", "vset");
    SIMD(".s32.s32.ge", "", "vset");
  }
};

#define DOT(types)                     \
  TERNARY("dp4a" types, r, r, r, r)    \
  TERNARY("dp2a.lo" types, r, r, r, r) \
  TERNARY("dp2a.hi" types, r, r, r, r)

struct DotProducts : VideoFamily {
  static __device__ void run(Probe& p) {
    DOT(".u32.u32");
    DOT(".u32.s32");
    DOT(".s32.u32");
    DOT(".s32.s32");
  }

  static void judge(const Case& c) {
    const int terms = c.form.is("dp4a") ? 4 : 2;
    const Type left{c.form.type(0).kind, 32 / terms};
    const Type right{c.form.type(1).kind, 8};
    const int first = c.form.has("hi") ? 2 : 0;
    s128 total = c.c;
    for (int i = 0; i < terms; ++i) total += left.read(c.a, i) * right.read(c.b, first + i);
    c.expect(total);
  }
};

int main(int argc, char** argv) {
  Suite suite(argc, argv);
  suite.check<Sums>();
  suite.check<Distances>();
  suite.check<Extrema>();
  suite.check<Shifts>();
  suite.check<ComparisonsAndMerges>();
  suite.check<MultiplyAdd>();
  suite.check<SimdSums>();
  suite.check<SimdExtrema>();
  suite.check<SimdComparisons>();
  suite.check<DotProducts>();
  return suite.finish();
}
