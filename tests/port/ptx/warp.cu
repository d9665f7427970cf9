// Shuffles, votes, matches and reductions, in whole warps, in parts of one, and in two halves.
#include "harness.cuh"

// Input d holds the lanes outside a thread's member mask. A thread that is among them sits out.
struct WarpFamily : Family {
  static __device__ bool takes_part(const Probe& p) { return (p.d >> p.thread % kWarp & 1) == 0; }
  static bool takes_part(const Case& c) { return is_member(c, c.lane()); }
  static bool is_member(const Case& c, int lane) { return (c.d >> lane & 1) == 0; }

  static constexpr int kGroupings = 4;
  static u32 outsiders(int grouping, int lane) {
    const u32 masks[] = {0xffffffff, 0x0000ffff, 0xb6d1a74c, lane < 16 ? 0x0000ffff : 0xffff0000};
    return ~masks[grouping];
  }
};

#define MEMBERS IN(r, ~p.d)
#define WITH_PREDICATE(name, text, D, ...)                        \
  if (p.selects(name)) {                                          \
    reg::D result;                                                \
    u32 flag;                                                     \
    asm volatile("{ .reg .pred p;" text "selp.u32 %1, 1, 0, p; }" \
                 : "=" #D(result), "=r"(flag)                     \
                 : __VA_ARGS__);                                  \
    p.out[0] = to_bits(result);                                   \
    p.out[1] = flag;                                              \
  }
#define SHUFFLE(op)                                                                             \
  FORM(op, op " %0, %1, %2, %3, %4;", f, IN(f, p.a), IN(r, p.b), IN(r, p.c), MEMBERS)           \
  WITH_PREDICATE(op " d|p", op " %0|p, %2, %3, %4, %5;", r, IN(r, p.a), IN(r, p.b), IN(r, p.c), \
                 MEMBERS)

struct Shuffles : WarpFamily {
  static __device__ void run(Probe& p) {
    if (!takes_part(p)) return;
    SHUFFLE("shfl.sync.up.b32");
    SHUFFLE("shfl.sync.down.b32");
    SHUFFLE("shfl.sync.bfly.b32");
    SHUFFLE("shfl.sync.idx.b32");
  }

  static Rows inputs(const Form&) {
    Rows rows;
    for (int grouping = 0; grouping < kGroupings; ++grouping) {
      // Bits 8 to 12 split the warp into segments, and bits 0 to 4 clamp the source lane.
      for (u64 control : {0, 0x1f, 0x0b, 0x1000, 0x101f, 0x1800, 0x181f, 0x1803, 0x1e1f, 0x051f}) {
        for (int step : {0, 1, 5, 16, 31, 34, -1}) {  // -1: another in each lane.
          for (int lane = 0; lane < kWarp; ++lane) {
            const u64 b = step < 0 ? random_bits(32) : step;
            rows.add({random_bits(32), b, control, outsiders(grouping, lane)});
          }
        }
      }
    }
    return rows;
  }

  static void judge(const Case& c) {
    if (!takes_part(c)) return;
    const int lane = c.lane();
    const int b = c.b % 32;
    const int segment = c.c >> 8 & 31;
    const int first = lane & segment;
    const int limit = first | (c.c % 32 & ~segment);
    const int source = c.form.has("up")     ? lane - b
                       : c.form.has("down") ? lane + b
                       : c.form.has("bfly") ? lane ^ b
                                            : first | (b & ~segment);
    const bool in_range = c.form.has("up") ? source >= limit : source <= limit;
    if (c.form.mentions("|p")) c.expect_equal(c.out[1], in_range);
    if (!in_range) return c.expect(c.a);
    // Open: the value from a lane that is no member.
    if (is_member(c, source)) c.expect(c.inputs_of_lane(source)[0]);
  }
};

#define VOTE_ON(op, q)                                        \
  FORM(op " " q,                                              \
       "{ .reg .pred p, q; setp.ne.u32 q, %1, 0;" op " p, " q \
       ", %2;"                                                \
       "selp.u32 %0, 1, 0, p; }",                             \
       r, IN(r, p.a), MEMBERS)
#define VOTE(op) VOTE_ON(op, "q") VOTE_ON(op, "!q")
#define BALLOT(op, q)                                                                           \
  FORM(op " " q, "{ .reg .pred q; setp.ne.u32 q, %1, 0;" op " %0, " q ", %2; }", r, IN(r, p.a), \
       MEMBERS)
#define ACROSS(op, R) FORM(op, op " %0, %1, %2;", r, IN(R, p.a), MEMBERS)
#define MATCH(T, R)                                                                             \
  ACROSS("match.any.sync" T, R)                                                                 \
  ACROSS("match.all.sync" T, R)                                                                 \
  WITH_PREDICATE("match.all.sync" T " d|p", "match.all.sync" T " %0|p, %2, %3;", r, IN(R, p.a), \
                 MEMBERS)

struct Collectives : WarpFamily {
  static __device__ void run(Probe& p) {
    if (!takes_part(p)) return;
    VOTE("vote.sync.all.pred");
    VOTE("vote.sync.any.pred");
    VOTE("vote.sync.uni.pred");
    BALLOT("vote.sync.ballot.b32", "q");
    BALLOT("vote.sync.ballot.b32", "!q");
    MATCH(".b32", r);
    MATCH(".b64", l);
    ACROSS("redux.sync.add.u32", r);
    ACROSS("redux.sync.add.s32", r);
    ACROSS("redux.sync.min.u32", r);
    ACROSS("redux.sync.min.s32", r);
    ACROSS("redux.sync.max.u32", r);
    ACROSS("redux.sync.max.s32", r);
    ACROSS("redux.sync.and.b32", r);
    ACROSS("redux.sync.or.b32", r);
    ACROSS("redux.sync.xor.b32", r);
    WITH_PREDICATE("elect.sync", "elect.sync %0|p, %2;", r, MEMBERS);
    if (p.selects("activemask.b32")) {
      u32 active;
      asm volatile("activemask.b32 %0;" : "=r"(active));
      p.out[0] = active;
    }
  }

  static Rows inputs(const Form& form) {
    const int bits = form.has("b64") ? 64 : 32;
    const u64 top = 1ull << (bits - 1);
    Rows rows;
    for (int grouping = 0; grouping < kGroupings; ++grouping) {
      for (int pattern = 0; pattern < 7; ++pattern) {
        for (int lane = 0; lane < kWarp; ++lane) {
          const u64 values[] = {0,
                                top + 5,
                                lane == 31 ? top : 0,
                                lane == 3 ? 0 : 0x7ffu,
                                lane < 16 ? 9u : 0,
                                random_bits(1) * top + random_bits(1),
                                random_bits(bits)};
          rows.add({values[pattern], 0, 0, outsiders(grouping, lane)});
        }
      }
    }
    return rows;
  }

  static s128 reduce(const Form& form, s128 x, s128 y) {
    if (form.has("add")) return x + y;
    if (form.has("min")) return x < y ? x : y;
    if (form.has("max")) return x > y ? x : y;
    return form.has("and") ? x & y : form.has("or") ? x | y : x ^ y;
  }

  // The members whose row satisfies `test`.
  template <class Test>
  static u32 members_where(const Case& c, Test test) {
    u32 lanes = 0;
    for (int lane = 0; lane < kWarp; ++lane) {
      if (is_member(c, lane) && test(lane, c.inputs_of_lane(lane)[0])) lanes |= 1u << lane;
    }
    return lanes;
  }

  static void judge(const Case& c) {
    if (!takes_part(c)) return;
    const Form& form = c.form;
    const u32 members = ~static_cast<u32>(c.d);
    if (form.is("vote")) {
      const bool negated = form.mentions("!");
      const u32 yes = members_where(c, [&](int, u64 a) { return (a != 0) != negated; });
      if (form.has("ballot")) c.expect(yes);
      if (form.has("all")) c.expect(yes == members);
      if (form.has("any")) c.expect(yes != 0);
      if (form.has("uni")) c.expect(yes == 0 || yes == members);
    }
    if (form.is("match")) {
      const u32 same = members_where(c, [&](int, u64 a) { return a == c.a; });
      c.expect(form.has("any") || same == members ? same : 0);
      if (form.mentions("|p")) c.expect_equal(c.out[1], same == members);
    }
    if (form.is("redux")) {
      s128 total = form.type().read(c.a);
      for (int lane = 0; lane < kWarp; ++lane) {
        if (lane == c.lane() || !is_member(c, lane)) continue;
        total = reduce(form, total, form.type().read(c.inputs_of_lane(lane)[0]));
      }
      c.expect(total);
    }
    if (form.is("elect")) {
      // Open: which member leads.
      const auto leads = [&](int lane, u64) { return c.after.outputs(c.row - c.lane() + lane)[1]; };
      c.expect_equal(members_where(c, leads), 1ull << c.out[0] % 64);
    }
    if (form.is("activemask")) {
      // Open: which of the other lanes that get here run in step with this one.
      c.expect_that(c.out[0] >> c.lane() & 1, c.out[0], "this lane's bit");
      for (int lane = 0; lane < kWarp; ++lane) {
        if (c.inputs_of_lane(lane)[3] >> lane & 1) c.expect_equal(c.out[0] >> lane & 1, 0);
      }
    }
  }
};

int main(int argc, char** argv) {
  Suite suite(argc, argv);
  suite.check<Shuffles>();
  suite.check<Collectives>();
  return suite.finish();
}
