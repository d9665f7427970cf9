// Comparisons into predicates and registers, selections, and tests of a float's class.
#include "floats.cuh"

static bool compare(const Form& form, Type t, u64 a, u64 b) {
  const auto any_of = [&](std::initializer_list<const char*> relations) {
    for (const char* relation : relations) {
      if (form.has(relation)) return true;
    }
    return false;
  };
  if (t.is_float() && (decode(t, a).is_nan() || decode(t, b).is_nan())) {
    return any_of({"equ", "neu", "ltu", "leu", "gtu", "geu", "nan"});
  }
  const auto value = [&](u64 bits) -> s128 {
    return t.is_float() ? rank(t, form.has("ftz") ? flush(t, bits) : bits) : t.read(bits);
  };
  if (value(a) < value(b))
    return any_of({"ne", "lt", "le", "lo", "ls", "neu", "ltu", "leu", "num"});
  if (value(a) > value(b))
    return any_of({"ne", "gt", "ge", "hi", "hs", "neu", "gtu", "geu", "num"});
  return any_of({"eq", "le", "ge", "ls", "hs", "equ", "leu", "geu", "num"});
}

// Applies the form's Boolean operator, if it has one, with input c as the other predicate.
static bool combine(const Case& c, bool relation) {
  const bool other = (c.c != 0) != c.form.mentions("!c");
  if (c.form.has("and")) return relation && other;
  if (c.form.has("or")) return relation || other;
  return c.form.has("xor") ? relation != other : relation;
}

struct Comparison : Family {
  static Rows inputs(const Form& form) {
    return every_combination(edges(form.last_type()), edges(form.last_type()), {0, 1});
  }
};

#define EQUALITIES(X, op, ...) X(op ".eq", __VA_ARGS__) X(op ".ne", __VA_ARGS__)
#define ORDERS(X, op, ...)       \
  EQUALITIES(X, op, __VA_ARGS__) \
  X(op ".lt", __VA_ARGS__)       \
  X(op ".le", __VA_ARGS__)       \
  X(op ".gt", __VA_ARGS__)       \
  X(op ".ge", __VA_ARGS__)
#define UNSIGNED_ORDERS(X, op, ...) \
  ORDERS(X, op, __VA_ARGS__)        \
  X(op ".lo", __VA_ARGS__)          \
  X(op ".ls", __VA_ARGS__)          \
  X(op ".hi", __VA_ARGS__)          \
  X(op ".hs", __VA_ARGS__)
#define FLOAT_ORDERS(X, op, ...) \
  ORDERS(X, op, __VA_ARGS__)     \
  X(op ".equ", __VA_ARGS__)      \
  X(op ".neu", __VA_ARGS__)      \
  X(op ".ltu", __VA_ARGS__)      \
  X(op ".leu", __VA_ARGS__)      \
  X(op ".gtu", __VA_ARGS__)      \
  X(op ".geu", __VA_ARGS__)      \
  X(op ".num", __VA_ARGS__)      \
  X(op ".nan", __VA_ARGS__)

// Bit 0 of the result is predicate p, and bit 1 is q.
#define SETP_AS(op, operands, R)                                                    \
  FORM(op " " operands,                                                             \
       "{ .reg .pred p, q, c; setp.ne.u32 c, %3, 0; mov.pred q, 0;" op " " operands \
       ";"                                                                          \
       "selp.u32 %0, 1, 0, p; @q or.b32 %0, %0, 2; }",                              \
       r, IN(R, p.a), IN(R, p.b), IN(r, p.c))
#define SETP(op, T, R) SETP_AS(op T, "p, %1, %2", R)
#define SETP_BOTH(op, T, R) SETP_AS(op T, "p|q, %1, %2", R)
#define SETP_COMBINED(op, T, R)             \
  SETP_AS(op ".and" T, "p|q, %1, %2, c", R) \
  SETP_AS(op ".or" T, "p|q, %1, %2, !c", R) \
  SETP_AS(op ".xor" T, "p|q, %1, %2, c", R) \
  SETP_AS(op ".and" T, "p|q, %1, %2, !c", R)
#define SETP_INTEGERS(bits, R)            \
  EQUALITIES(SETP, "setp", ".b" bits, R)  \
  ORDERS(SETP_BOTH, "setp", ".s" bits, R) \
  UNSIGNED_ORDERS(SETP, "setp", ".u" bits, R)

struct SetPredicate : Comparison {
  static __device__ void run(Probe& p) {
    SETP_INTEGERS("16", h);
    SETP_INTEGERS("32", r);
    SETP_INTEGERS("64", l);
    FLOAT_ORDERS(SETP_BOTH, "setp", ".f32", f);
    FLOAT_ORDERS(SETP, "setp", ".ftz.f32", f);
    FLOAT_ORDERS(SETP, "setp", ".f64", d);
    FLOAT_ORDERS(SETP, "setp", ".f16", h);
    FLOAT_ORDERS(SETP, "setp", ".bf16", h);
    FLOAT_ORDERS(SETP_BOTH, "setp", ".f16x2", r);
    FLOAT_ORDERS(SETP_BOTH, "setp", ".bf16x2", r);
    SETP("setp.lt", ".ftz.f16", h);
    SETP_BOTH("setp.equ", ".ftz.f16x2", r);
    SETP_COMBINED("setp.lt", ".s32", r);
    SETP_COMBINED("setp.hs", ".u64", l);
    SETP_COMBINED("setp.gtu", ".f32", f);
    SETP_COMBINED("setp.le", ".f16x2", r);
    SETP_AS("setp.ne.and.b32", "p|q, %1, %2, c", r);
    SETP_AS("setp.ge.or.f64", "p|q, %1, %2, c", d);
    SETP_AS("setp.ltu.xor.bf16x2", "p|q, %1, %2, !c", r);
  }

  static void judge(const Case& c) {
    const Type t = c.form.type();
    const bool first = compare(c.form, t, field(c.a, 0, t.bits), field(c.b, 0, t.bits));
    const bool second = t.lanes == 2 ? compare(c.form, t, c.a >> 16, c.b >> 16) : !first;
    c.expect(combine(c, first) + 2 * (c.form.mentions("|q") && combine(c, second)));
  }
};

#define SET(op, types, D, R) BINARY(op types, D, R, R)
#define SET_WITH(op, predicate, D, R)                                                             \
  FORM(op " " predicate,                                                                          \
       "{ .reg .pred c; setp.ne.u32 c, %3, 0;" op " %0, %1, %2, " predicate "; }", D, IN(R, p.a), \
       IN(R, p.b), IN(r, p.c))

struct SetRegister : Comparison {
  static __device__ void run(Probe& p) {
    EQUALITIES(SET, "set", ".u32.b64", r, l);
    ORDERS(SET, "set", ".s32.s16", r, h);
    ORDERS(SET, "set", ".f32.s32", f, r);
    ORDERS(SET, "set", ".u32.s64", r, l);
    UNSIGNED_ORDERS(SET, "set", ".u32.u32", r, r);
    FLOAT_ORDERS(SET, "set", ".f32.f32", f, f);
    FLOAT_ORDERS(SET, "set", ".s32.f64", r, d);
    FLOAT_ORDERS(SET, "set", ".f16x2.f16x2", r, r);
    SET("set.lt", ".ftz.u32.f32", r, f);
    SET("set.ge", ".f16.f16", h, h);
    SET("set.gt", ".ftz.f16.f16", h, h);
    SET("set.ltu", ".f16.f32", h, f);
    SET("set.le", ".f16.s32", h, r);
    SET("set.ne", ".bf16.f32", h, f);
    SET("set.lt", ".u16.f16", h, h);
    SET("set.geu", ".s32.f16", r, h);
    SET("set.gt", ".s16.bf16", h, h);
    SET("set.eq", ".u32.bf16", r, h);
    SET("set.le", ".u32.f16x2", r, r);
    SET("set.neu", ".bf16x2.bf16x2", r, r);
    SET("set.lt", ".s32.bf16x2", r, r);
    SET("set.eq", ".u32.b32", r, r);
    SET_WITH("set.eq.and.f16.b16", "c", h, h);
    SET_WITH("set.lo.or.u32.u64", "c", r, l);
    SET_WITH("set.lt.xor.s32.f64", "!c", r, d);
    SET_WITH("set.ge.and.bf16x2.bf16x2", "c", r, r);
    SET_WITH("set.lt.and.u32.s32", "c", r, r);
    SET_WITH("set.equ.or.f32.f32", "!c", f, f);
    SET_WITH("set.gt.xor.f16x2.f16x2", "c", r, r);
  }

  static void judge(const Case& c) {
    const Type to = c.form.type(0);
    const Type from = c.form.type(1);
    const int bits = from.lanes == 2 ? 16 : to.bits;
    const u64 truth = to.is_float() ? encode(to, Real::of(1)) : ones(bits);
    for (int lane = 0; lane < from.lanes; ++lane) {
      const bool relation =
          compare(c.form, from, field(c.a, lane, from.bits), field(c.b, lane, from.bits));
      c.expect_equal(field(c.out[0], lane, bits), combine(c, relation) ? truth : 0);
    }
  }
};

#define SELECT(T, R)                                                                    \
  FORM("selp" T, "{ .reg .pred c; setp.ne.u32 c, %3, 0; selp" T " %0, %1, %2, c; }", R, \
       IN(R, p.a), IN(R, p.b), IN(r, p.c))                                              \
  TERNARY("slct" T ".s32", R, R, R, r)                                                  \
  TERNARY("slct" T ".f32", R, R, R, f)                                                  \
  TERNARY("slct.ftz" T ".f32", R, R, R, f)
#define SELECT_INTEGERS(bits, R) SELECT(".b" bits, R) SELECT(".u" bits, R) SELECT(".s" bits, R)

struct Select : Family {
  static __device__ void run(Probe& p) {
    SELECT_INTEGERS("16", h);
    SELECT_INTEGERS("32", r);
    SELECT_INTEGERS("64", l);
    SELECT(".f32", f);
    SELECT(".f64", d);
  }

  static Rows inputs(const Form& form) {
    const Column choices = form.is("selp") ? Column{0, 1} : edges(form.last_type());
    return every_combination(edges(form.type()), {3, ones(form.type().bits) - 2}, choices);
  }

  static void judge(const Case& c) {
    const Form at_least(c.form.has("ftz") ? "setp.ge.ftz" : "setp.ge");
    const bool first = c.form.is("selp") ? c.c != 0 : compare(at_least, c.form.last_type(), c.c, 0);
    c.expect_equal(c.out[0], first ? c.a : c.b);
  }
};

#define TEST_AS(op, R) \
  FORM(op, "{ .reg .pred p;" op " p, %1; selp.u32 %0, 1, 0, p; }", r, IN(R, p.a))
#define TEST(op) TEST_AS(op ".f32", f) TEST_AS(op ".f64", d)

struct Classify : Family {
  static __device__ void run(Probe& p) {
    TEST("testp.finite");
    TEST("testp.infinite");
    TEST("testp.number");
    TEST("testp.notanumber");
    TEST("testp.normal");
    TEST("testp.subnormal");
  }

  static Rows inputs(const Form& form) { return every_combination(float_edges(form.type())); }

  static void judge(const Case& c) {
    const Real x = decode(c.form.type(), c.a);
    const bool subnormal = is_subnormal(c.form.type(), c.a);
    if (c.form.has("finite")) c.expect(x.kind == Real::kFinite);
    if (c.form.has("infinite")) c.expect(x.is_infinite());
    if (c.form.has("number")) c.expect(!x.is_nan());
    if (c.form.has("notanumber")) c.expect(x.is_nan());
    if (c.form.has("normal")) c.expect(x.kind == Real::kFinite && !subnormal);  // Zero too.
    if (c.form.has("subnormal")) c.expect(subnormal);
  }
};

int main(int argc, char** argv) {
  Suite suite(argc, argv);
  suite.check<SetPredicate>();
  suite.check<SetRegister>();
  suite.check<Select>();
  suite.check<Classify>();
  return suite.finish();
}
