// Fences and memory orders between pairs of threads. Each thread writes a message, raises its flag,
// and looks once at its partner's flag: nobody waits. A raised flag means that the message is
// there, and with sequential consistency one of the two must see the other's flag.
#include "harness.cuh"

enum Input { kValue, kPartner, kMessage, kFlag };

// In `raise`, %0 is the address of the thread's flag. In `look`, %1 is that of its partner's.
#define PASS(name, raise, look)                                        \
  if (p.selects(name)) {                                               \
    asm volatile(raise ::"l"(own + kFlag) : "memory");                 \
    asm volatile(look : "=l"(seen) : "l"(partner + kFlag) : "memory"); \
  }
#define FENCED(fence, scope)                              \
  PASS(fence, fence "; st.relaxed" scope ".u64 [%0], 1;", \
       fence "; ld.relaxed" scope ".u64 %0, [%1];" fence ";")
#define AT_SCOPE(scope)                                                                  \
  FENCED("fence" scope, scope)                                                           \
  FENCED("fence.acq_rel" scope, scope)                                                   \
  FENCED("fence.sc" scope, scope)                                                        \
  PASS("fence.release" scope " and fence.acquire",                                       \
       "fence.release" scope "; st.relaxed" scope ".u64 [%0], 1;",                       \
       "ld.relaxed" scope ".u64 %0, [%1]; fence.acquire" scope ";")                      \
  PASS("st.release" scope " and ld.acquire", "st.release" scope ".global.u64 [%0], 1;",  \
       "ld.acquire" scope ".global.u64 %0, [%1];")                                       \
  PASS("red.release" scope " and atom.acquire", "red.release" scope ".add.u64 [%0], 1;", \
       "atom.acquire" scope ".or.b64 %0, [%1], 0;")                                      \
  PASS("atom.acq_rel" scope " into a sink and ld.acquire",                               \
       "atom.acq_rel" scope ".add.u64 _, [%0], 1;", "ld.acquire" scope ".u64 %0, [%1];")

struct Messages : Family {
  static __device__ void run(Probe& p) {
    u64* own = p.inputs();
    const u64* partner = p.inputs_of(p.b);
    u64 seen = 0;
    own[kMessage] = p.a;
    AT_SCOPE(".cta");
    AT_SCOPE(".cluster");
    AT_SCOPE(".gpu");
    AT_SCOPE(".sys");
    FENCED("membar.cta", ".cta");
    FENCED("membar.gl", ".gpu");
    FENCED("membar.sys", ".sys");
    PASS("nanosleep.u32 between st.release and ld.acquire", "st.release.gpu.u64 [%0], 1;",
         "nanosleep.u32 100; ld.acquire.gpu.u64 %0, [%1];");
    p.out[0] = seen;
    if (seen != 0) p.out[1] = partner[kMessage];
  }

  static Rows inputs(const Form& form) {
    const int threads = 64 * kBlock;
    const bool same_block = form.has("cta") || form.has("cluster");  // No launch has clusters.
    Rows rows;
    for (int row = 0; row < threads; ++row) {
      rows.add(
          {random_bits() | 1, static_cast<u64>(row ^ (same_block ? kBlock - 1 : threads - 1))});
    }
    return rows;
  }

  static void judge(const Case& c) {
    const int partner = static_cast<int>(c.b);
    if (c.out[0] != 0) c.expect_equal(c.out[1], c.before.inputs(partner)[kValue]);
    if (c.form.has("sc") || c.form.is("membar")) {
      c.expect_equal(c.out[0] | c.after.outputs(partner)[0], 1);
    }
  }
};

int main(int argc, char** argv) {
  Suite suite(argc, argv);
  suite.check<Messages>();
  return suite.finish();
}
