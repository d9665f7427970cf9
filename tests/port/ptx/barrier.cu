// Barriers that a whole block or warp reaches together, and their reductions.
#include "exchange.cuh"

#define SYNC(text) \
  if (p.selects(text)) asm volatile(text ";" ::: "memory");
#define REDUCE(name, text)                                           \
  if (p.selects(name)) {                                             \
    asm volatile("{ .reg .pred p, q; setp.ne.u32 q, %1, 0;" text "}" \
                 : "=r"(reduced)                                     \
                 : IN(r, p.c)                                        \
                 : "memory");                                        \
  }
#define COUNT(op, sources) REDUCE(op " " sources, op " %0, " sources ";")
#define DECIDE(op, sources) REDUCE(op " " sources, op " p, " sources "; selp.u32 %0, 1, 0, p;")

struct Barriers : Family {
  static __device__ void run(Probe& p) {
    const Exchange exchange(p);
    exchange.write(p);
    u32 reduced = 0;
    int partner = kBlock - 1 - p.thread;
    SYNC("bar.sync 0");
    SYNC("bar.sync 15");
    SYNC("bar.cta.sync 1, 128");
    SYNC("barrier.sync 0");
    SYNC("barrier.sync.aligned 2");
    SYNC("barrier.cta.sync.aligned 3, 128");
    COUNT("bar.red.popc.u32", "0, q");
    COUNT("bar.red.popc.u32", "1, 128, !q");
    COUNT("barrier.red.popc.aligned.u32", "0, q");
    COUNT("barrier.red.popc.u32", "2, 128, q");
    DECIDE("bar.red.and.pred", "5, 128, !q");
    DECIDE("bar.red.and.pred", "0, q");
    DECIDE("bar.red.or.pred", "0, q");
    DECIDE("barrier.red.and.pred", "0, !q");
    DECIDE("barrier.cta.red.or.aligned.pred", "4, 128, !q");
    if (p.selects("bar.sync with its number and count in registers")) {
      asm volatile("bar.sync %0, %1;" ::"r"(blockIdx.x % 16), "r"(blockDim.x) : "memory");
    }
    if (p.selects("bar.warp.sync")) {
      asm volatile("bar.warp.sync 0xffffffff;" ::: "memory");
      partner = p.thread ^ 1;
    }
    if (p.name[0] == 0) return;  // With no barrier, the read would be a race.
    p.out[0] = exchange.slots[partner];
    p.out[1] = reduced;
  }

  static Rows inputs(const Form&) { return exchange_inputs(); }

  static void judge(const Case& c) {
    c.expect(c.before.inputs(c.row ^ (c.form.has("warp") ? 1 : kBlock - 1))[0]);
    u64 count = 0;
    for (int thread = 0; thread < kBlock; ++thread) {
      count += (c.before.inputs(c.row / kBlock * kBlock + thread)[2] != 0) != c.form.mentions("!");
    }
    if (c.form.has("popc")) c.expect_equal(c.out[1], count);
    if (c.form.has("and")) c.expect_equal(c.out[1], count == kBlock);
    if (c.form.has("or")) c.expect_equal(c.out[1], count != 0);
  }
};

int main(int argc, char** argv) {
  Suite suite(argc, argv);
  suite.check<Barriers>();
  return suite.finish();
}
