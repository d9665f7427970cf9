// Barriers among some of a block's warps. They have a program of their own because SYCL has only
// whole-block barriers, and a warp that waits for a later one hangs its CPU device.
#include "exchange.cuh"

// Warps 0 and 1 share barrier 1, and warps 2 and 3 share barrier 2.
#define IN_PAIRS(op)                                       \
  if (p.selects(op " in pairs of warps")) {                \
    asm volatile(op " %0, 64;" ::"r"(barrier) : "memory"); \
    p.out[0] = exchange.slots[p.thread ^ kWarp];           \
  }
#define HAND_OVER(arrive, wait)                                   \
  if (p.selects(arrive " in even warps, " wait " in odd ones")) { \
    if (p.thread / kWarp % 2 == 0) {                              \
      asm volatile(arrive " %0, 64;" ::"r"(barrier) : "memory");  \
    } else {                                                      \
      asm volatile(wait " %0, 64;" ::"r"(barrier) : "memory");    \
      p.out[0] = exchange.slots[p.thread ^ kWarp];                \
    }                                                             \
  }

struct PartialBarriers : Family {
  static __device__ void run(Probe& p) {
    const Exchange exchange(p);
    exchange.write(p);
    const int barrier = 1 + p.thread / 64;
    IN_PAIRS("bar.sync");
    IN_PAIRS("barrier.sync");
    HAND_OVER("bar.arrive", "bar.sync");
    HAND_OVER("barrier.arrive", "barrier.sync");
    if (p.selects("bar.red.popc.u32 in pairs of warps")) {
      u32 count;
      asm volatile("{ .reg .pred q; setp.ne.u32 q, %2, 0; bar.red.popc.u32 %0, %1, 64, q; }"
                   : "=r"(count)
                   : "r"(barrier), IN(r, p.c)
                   : "memory");
      p.out[0] = exchange.slots[p.thread ^ kWarp];
      p.out[1] = count;
    }
  }

  static Rows inputs(const Form&) { return exchange_inputs(); }

  static void judge(const Case& c) {
    if (c.form.has("arrive") && c.row / kWarp % 2 == 0) return;
    c.expect(c.before.inputs(c.row ^ kWarp)[0]);
    u64 count = 0;
    for (int i = 0; i < 64; ++i) count += c.before.inputs(c.row / 64 * 64 + i)[2];
    if (c.form.has("popc")) c.expect_equal(c.out[1], count);
  }
};

int main(int argc, char** argv) {
  Suite suite(argc, argv);
  suite.check<PartialBarriers>();
  return suite.finish();
}
