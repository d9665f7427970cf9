// Scalar atom up to 64 bits: every operation and type, in every order, scope and space.
#include "atomics.cuh"

#define ATOM(op, R, address)                                                                 \
  if (p.selects(op)) {                                                                       \
    asm volatile(op " %0, [%1], %2;" : "=" #R(at.old[0]) : address, #R(at.b[0]) : "memory"); \
  }
#define CAS(op, R, address)                          \
  if (p.selects(op)) {                               \
    asm volatile(op " %0, [%1], %2, %3;"             \
                 : "=" #R(at.old[0])                 \
                 : address, #R(at.b[0]), #R(at.c[0]) \
                 : "memory");                        \
  }
#define EACH(tail, R) EACH_ATOM(IN_ANY_SPACE, ATOM, tail, R)
#define EACH_CAS(tail, R) EACH_ATOM(IN_ANY_SPACE, CAS, tail, R)

struct Bits32 {
  static __device__ void run(Probe& p, Access<u32>& at) {
    EACH(".and.b32", r);
    EACH(".or.b32", r);
    EACH(".xor.b32", r);
    EACH(".inc.u32", r);
    EACH(".dec.u32", r);
    EACH(".exch.b32", r);
    EACH_CAS(".cas.b32", r);
  }
};

struct Numbers32 {
  static __device__ void run(Probe& p, Access<u32>& at) {
    EVERY_ATOM(IN_ANY_SPACE, ATOM, ".add.u32", r);
    EACH(".add.s32", r);
    EACH(".min.u32", r);
    EACH(".min.s32", r);
    EACH(".max.u32", r);
    EACH(".max.s32", r);
    EACH(".add.noftz.f16x2", r);
    EACH(".add.noftz.bf16x2", r);
  }
};

struct Bits64 {
  static __device__ void run(Probe& p, Access<u64>& at) {
    EACH(".and.b64", l);
    EACH(".or.b64", l);
    EACH(".xor.b64", l);
    EACH(".exch.b64", l);
    EACH_CAS(".cas.b64", l);
  }
};

struct Numbers64 {
  static __device__ void run(Probe& p, Access<u64>& at) {
    EACH(".add.u64", l);
    EACH(".min.u64", l);
    EACH(".min.s64", l);
    EACH(".max.u64", l);
    EACH(".max.s64", l);
  }
};

struct Halves {
  static __device__ void run(Probe& p, Access<u16>& at) {
    EACH(".add.noftz.f16", h);
    EACH(".add.noftz.bf16", h);
    EACH_CAS(".cas.b16", h);
  }
};

struct Singles {
  static __device__ void run(Probe& p, Access<float>& at) { EACH(".add.f32", f); }
};

struct Doubles {
  static __device__ void run(Probe& p, Access<double>& at) { EACH(".add.f64", d); }
};

// Defaults, the long names of shared memory, modifiers in other orders, and a cache hint.
struct Spellings {
  static __device__ void run(Probe& p, Access<u32>& at) {
    IN_ANY_SPACE(ATOM, "atom.relaxed", ".add.u32", r);
    IN_ANY_SPACE(ATOM, "atom.acquire", ".add.u32", r);
    IN_ANY_SPACE(ATOM, "atom.release", ".add.u32", r);
    IN_ANY_SPACE(ATOM, "atom.acq_rel", ".add.u32", r);
    AT_EACH_SCOPE(IN_ANY_SPACE, ATOM, "atom", ".add.u32", r);
    ATOM("atom.shared::cta.max.s32", r, "r"(at.shared));
    ATOM("atom.acq_rel.cluster.shared::cluster.add.u32", r, "r"(at.shared));
    ATOM("atom.add.acquire.gpu.s32", r, "l"(at.generic));
    ATOM("atom.global.acquire.sys.inc.u32", r, "l"(at.global));
    CAS("atom.cas.acq_rel.cta.b32.shared", r, "r"(at.shared));
    if (p.selects("atom.global.exch.L2::cache_hint.b32")) {
      asm volatile("atom.global.exch.L2::cache_hint.b32 %0, [%1], %2, %3;"
                   : "=r"(at.old[0])
                   : "l"(at.global), "r"(at.b[0]), "l"(evict_last_policy())
                   : "memory");
    }
  }
};

int main(int argc, char** argv) {
  Suite suite(argc, argv);
  suite.check<Atomics<u32, Bits32>>();
  suite.check<Atomics<u32, Numbers32>>();
  suite.check<Atomics<u64, Bits64>>();
  suite.check<Atomics<u64, Numbers64>>();
  suite.check<Atomics<u16, Halves>>();
  suite.check<Atomics<float, Singles>>();
  suite.check<Atomics<double, Doubles>>();
  suite.check<Atomics<u32, Spellings>>();
  return suite.finish();
}
