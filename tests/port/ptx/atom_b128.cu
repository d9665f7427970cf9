// The 128-bit atomics. They have a program of their own because SYCL has nothing like them.
#include "atomics.cuh"

#define WIDE(op, sources, address)                                                        \
  if (p.selects(op)) {                                                                    \
    asm volatile("{ .reg .b128 old, b, c; mov.b128 b, {%3, %4}; mov.b128 c, {%5, %6};" op \
                 " old, [%2], " sources "; mov.b128 {%0, %1}, old; }"                     \
                 : "=l"(at.old[0]), "=l"(at.old[1])                                       \
                 : address, "l"(at.b[0]), "l"(at.b[1]), "l"(at.c[0]), "l"(at.c[1])        \
                 : "memory");                                                             \
  }

struct Wide {
  static __device__ void run(Probe& p, Access<u64>& at) {
    EACH_ATOM(IN_ANY_SPACE, WIDE, ".exch.b128", "b");
    EACH_ATOM(IN_ANY_SPACE, WIDE, ".cas.b128", "b, c");
  }
};

int main(int argc, char** argv) {
  Suite suite(argc, argv);
  suite.check<Atomics<u64, Wide>>();
  return suite.finish();
}
