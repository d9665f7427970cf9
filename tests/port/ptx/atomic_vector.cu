// Vector red and atom: every operation, type and length, in every order and scope.
#include "atomics.cuh"

#define TWO(R, x) R(x[0]), R(x[1])
#define FOUR(R, x) TWO(R, x), R(x[2]), R(x[3])
#define EIGHT(R, x) FOUR(R, x), R(x[4]), R(x[5]), R(x[6]), R(x[7])

#define RED(op, operands, LIST, R, address) \
  if (p.selects(op)) asm volatile(op operands ::address, LIST(#R, at.b) : "memory");
#define RED2(op, R, address) RED(op, " [%0], {%1, %2};", TWO, R, address)
#define RED4(op, R, address) RED(op, " [%0], {%1, %2, %3, %4};", FOUR, R, address)
#define RED8(op, R, address) RED(op, " [%0], {%1, %2, %3, %4, %5, %6, %7, %8};", EIGHT, R, address)

#define ATOM(op, operands, LIST, R, address)                                               \
  if (p.selects(op)) {                                                                     \
    asm volatile(op operands : LIST("=" #R, at.old) : address, LIST(#R, at.b) : "memory"); \
  }
#define ATOM2(op, R, address) ATOM(op, " {%0, %1}, [%2], {%3, %4};", TWO, R, address)
#define ATOM4(op, R, address) \
  ATOM(op, " {%0, %1, %2, %3}, [%4], {%5, %6, %7, %8};", FOUR, R, address)
#define ATOM8(op, R, address)                                                                   \
  ATOM(op, " {%0, %1, %2, %3, %4, %5, %6, %7}, [%8], {%9, %10, %11, %12, %13, %14, %15, %16};", \
       EIGHT, R, address)

#ifdef SAMPLED
#define EACH(n, op, T, R)                        \
  RED##n("red" op ".v" #n T, R, "l"(at.generic)) \
      ATOM##n("atom.acq_rel.gpu.global" op ".v" #n T, R, "l"(at.global))
#else
#define EACH(n, op, T, R)                      \
  EACH_RED(IN_GLOBAL, RED##n, op ".v" #n T, R) \
  EACH_ATOM(IN_GLOBAL, ATOM##n, op ".v" #n T, R)
#endif
#define EACH_OPERATION(n, T, R) \
  EACH(n, ".add.noftz", T, R) EACH(n, ".min.noftz", T, R) EACH(n, ".max.noftz", T, R)

struct Singles {
  static __device__ void run(Probe& p, Access<float>& at) {
    EACH(2, ".add", ".f32", f);
    EACH(4, ".add", ".f32", f);
  }
};

struct TwoHalves {
  static __device__ void run(Probe& p, Access<u16>& at) {
    EACH_OPERATION(2, ".f16", h);
    EACH_OPERATION(2, ".bf16", h);
  }
};

struct FourHalves {
  static __device__ void run(Probe& p, Access<u16>& at) {
    EACH_OPERATION(4, ".f16", h);
    EACH_OPERATION(4, ".bf16", h);
  }
};

struct EightHalves {
  static __device__ void run(Probe& p, Access<u16>& at) {
    EACH_OPERATION(8, ".f16", h);
    EACH_OPERATION(8, ".bf16", h);
  }
};

struct TwoPairs {
  static __device__ void run(Probe& p, Access<u32>& at) {
    EACH_OPERATION(2, ".f16x2", r);
    EACH_OPERATION(2, ".bf16x2", r);
  }
};

struct FourPairs {
  static __device__ void run(Probe& p, Access<u32>& at) {
    EACH_OPERATION(4, ".f16x2", r);
    EACH_OPERATION(4, ".bf16x2", r);
  }
};

int main(int argc, char** argv) {
  Suite suite(argc, argv);
  suite.check<Atomics<float, Singles>>();
  suite.check<Atomics<u16, TwoHalves>>();
  suite.check<Atomics<u16, FourHalves>>();
  suite.check<Atomics<u16, EightHalves>>();
  suite.check<Atomics<u32, TwoPairs>>();
  suite.check<Atomics<u32, FourPairs>>();
  return suite.finish();
}
