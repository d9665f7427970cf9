// Inline PTX as libraries write it: in templates, lambdas and macros, and across statements.
#include "harness.cuh"

// Arithmetic modulo 2^32 - 5, with a predicate that lives from one statement to another.
constexpr u32 kPrime = 0xfffffffb;

#define ASM __asm__ __volatile__
#define OPEN_SCOPE asm volatile("{ .reg.pred %wraps;")
#define NOTE_IF_SET(flag) asm volatile("setp.ne.u32 %wraps, %0, 0;" ::"r"(flag))
#define CLOSE_SCOPE asm volatile("}")

struct Residue {
  u32 value;

  __device__ Residue& operator+=(Residue other) {
    u32 carry;
    OPEN_SCOPE;
    ASM("add.cc.u32 %0, %0, %2; addc.u32 %1, 0, 0;" : "+r"(value), "=r"(carry) : "r"(other.value));
    NOTE_IF_SET(carry);
    ASM("@%wraps add.u32 %0, %0, 5;" : "+r"(value));
    CLOSE_SCOPE;
    OPEN_SCOPE;
    NOTE_IF_SET(u32{value >= kPrime});
    ASM("@%wraps sub.u32 %0, %0, %1;" : "+r"(value) : "n"(kPrime));
    CLOSE_SCOPE;
    return *this;
  }
};

// A carry that passes from one function to the next.
#define DEFINE_STEP(name, opcode)                                          \
  __device__ __forceinline__ u64 name(u64 a, u64 b) {                      \
    u64 sum;                                                               \
    asm volatile(#opcode ".u64 %0, %1, %2;" : "=l"(sum) : "l"(a), "l"(b)); \
    return sum;                                                            \
  }
DEFINE_STEP(add_first, add.cc)
DEFINE_STEP(add_next, addc.cc)
DEFINE_STEP(add_last, addc)

#define ROTATE(x, n) asm("shf.l.wrap.b32 %0, %0, %0, " #n ";" : "+r"(x))
#define SWAP_WORDS(x) \
  asm("{ .reg .b32 lo, hi; mov.b64 {lo, hi}, %0; mov.b64 %0, {hi, lo}; }" : "+l"(x))
#define LOW_BITS(out, in, bits) asm("bfe.u32 %0, %1, 0, %2;" : "=r"(out) : "r"(in), "r"(bits))
#define TWICE(statement) \
  statement;             \
  statement
#define SPLIT_TWICE(low, high, x) \
  TWICE(asm("mov.b64 {%0, %1}, %2;" : "=r"(low), "=r"(high) : "l"(x)))
#define MAJORITY(a, b, c)                                                        \
  ({                                                                             \
    u32 most;                                                                    \
    asm("lop3.b32 %0, %1, %2, %3, 0xE8;" : "=r"(most) : "r"(a), "r"(b), "r"(c)); \
    most;                                                                        \
  })

__host__ __device__ inline u32 with_bytes_reversed(u32 x) {
#ifdef __CUDA_ARCH__
  asm("prmt.b32 %0, %0, 0, 0x0123;" : "+r"(x));
#else
  x = __builtin_bswap32(x);
#endif
  asm volatile("" ::: "memory");
  return x;
}

struct Numbers : LiteralFamily {
  static __device__ void run(Probe& p) {
    const u32 thread = p.thread;
    if (p.selects("add.cc.u32 with a predicate in a scope that macros open and close")) {
      Residue sum{kPrime - 64};
      sum += {thread};
      sum += {kPrime - 1};
      expect(p, sum.value, (u64{kPrime} - 65 + thread) % kPrime);
    }
    if (p.selects("add.cc.u64 whose carry passes between functions")) {
      const u64 low = add_first(~0ull, thread % 2);
      const u64 middle = add_next(~0ull, 0);
      expect(p, low ^ middle, 0, add_last(7, 0), 7 + thread % 2);
    }
    if (p.selects("shf.l.wrap.b32 and mov.b64 in macros")) {
      u32 word = 0x80000001 + thread * 2;
      u64 pair = thread;
      if (thread < kBlock)
        ROTATE(word, 4);
      else
        ROTATE(word, 5);
      SWAP_WORDS(pair);
      expect(p, word, 0x18 + thread * 32, pair, u64{thread} << 32);
    }
    if (p.selects("mov.b64 in a macro's argument, and lop3.b32 in an expression")) {
      u32 low, high;
      SPLIT_TWICE(low, high, 0x500000000ull + thread);
      expect(p, low + high, thread + 5, MAJORITY(0xf0u, 0xccu, 0xaau), 0xe8);
    }
    if (p.selects("bfe.u32 in a macro whose parameters have everyday names")) {
      u32 low;
      LOW_BITS(low, thread, 3);
      expect(p, low, thread % 8);
    }
    if (p.selects("shf.l.wrap.b32 and mov.b64 in macros, of operands with side effects")) {
      u32 words[2] = {1, 2};
      u64 pairs[2] = {3, 4};
      int turns = 0;
      int swaps = 0;
      ROTATE(words[turns++], 8);
      SWAP_WORDS(pairs[swaps++]);
      expect(p, words[0] + words[1] + turns, 259, pairs[0] + pairs[1] + swaps, 0x300000005);
    }
    if (p.selects("prmt.b32 in a function for both host and device")) {
      expect(p, with_bytes_reversed(0x11223300 + thread), 0x00332211 + (thread << 24));
    }
  }
};

template <class Vector, int Bytes = sizeof(Vector)>
struct GuardedLoad;

template <class Vector>
struct GuardedLoad<Vector, 16> {
  __device__ GuardedLoad(Vector& into, const void* address, bool is_inside) {
    uint4& words = reinterpret_cast<uint4&>(into);
    asm volatile(
        "{\n"
        "  .reg .pred p;\n"
        "  setp.ne.b32 p, %5, 0;\n"  // Outside, the vector keeps its value.
        "  mov.b32 %0, %6; mov.b32 %1, %7; mov.b32 %2, %8; mov.b32 %3, %9;\n"
#if __CUDA_ARCH__ >= 750
        "  @p ld.global.L2::128B.v4.u32 {%0, %1, %2, %3}, [%4];\n"
#else
        "  @p ld.global.v4.u32 {%0, %1, %2, %3}, [%4];\n"
#endif
        "}\n"
        : "=r"(words.x), "=r"(words.y), "=r"(words.z), "=r"(words.w)
        : "l"(address), "r"((int)is_inside), "r"(words.x), "r"(words.y), "r"(words.z),
          "r"(words.w));
  }
};

template <class T>
__device__ T sum_up_to_own_lane(T value) {
  const auto step = [&](int distance) {
    asm volatile(R"({
      .reg .u32 other;
      .reg .pred valid;
      shfl.sync.up.b32 other|valid, %1, %2, 0, -1;
      @valid add.u32 other, other, %1;
      mov.u32 %0, other;
    })"
                 : "=r"(value)
                 : "r"(value), "r"(distance));
  };
  for (int distance = 1; distance < kWarp; distance *= 2) step(distance);
  return value;
}

template <int Stages>
__device__ void wait_for_copies() {
  if constexpr (Stages > 8) {
    asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(Stages));
  } else {
    asm volatile("cp.async.commit_group; cp.async.wait_group %0;" ::"n"(Stages - 1) : "memory");
  }
}

// Nothing calls it, so it does not matter that no other GPU has the instruction.
__device__ inline void wait_for_cluster() { asm volatile("barrier.cluster.wait;"); }

__device__ inline u32 halvings(u32 x) {
  u32 count;
  asm("{ .reg .pred more; mov.u32 %0, 0;\n"
      "halve%=: shr.u32 %1, %1, 1; add.u32 %0, %0, 1; setp.ne.u32 more, %1, 0;\n"
      "@more bra halve%=; }"
      : "=r"(count), "+r"(x));
  return count;
}

struct Tiles : LiteralFamily {
  static __device__ void run(Probe& p) {
    __shared__ uint4 tile[kBlock];
    const u32 thread = p.thread;
    const u32 lane = thread % kWarp;
    p.inputs()[0] = thread;
    p.inputs()[1] = 0x600000000;
    if (p.selects("ld.global.v4.u32 guarded, in a constructor of a partial specialisation")) {
      uint4 words = {900, 0, 0, 800};
      GuardedLoad<uint4>(words, lane < 20 ? p.inputs() : nullptr, lane < 20);
      expect(p, words.x, lane < 20 ? thread : 900, words.w, lane < 20 ? 6 : 800);
    }
    if (p.selects("shfl.sync.up.b32 in a raw string, in a lambda, in a template")) {
      expect(p, sum_up_to_own_lane(lane), lane * (lane + 1) / 2);
    }
    if (p.selects("cp.async.cg.shared.global guarded, and then read by another lane")) {
      const u32 own = shared_address(&tile[thread]);
      asm volatile("st.shared.v4.u32 [%0], {%1, %1, %1, %1};" ::"r"(own), "r"(77));
      asm volatile(
          "{ .reg .pred p; setp.ne.b32 p, %0, 0; @p cp.async.cg.shared.global [%1], [%2], %3; }" ::
              "r"(int{lane % 2 == 0}),
          "r"(own), "l"(p.inputs()), "n"(sizeof(uint4)));
      wait_for_copies<1>();
      __syncwarp();
      expect(p, tile[thread ^ 1].x, lane % 2 == 0 ? 77 : thread ^ 1);
    }
    if (p.selects("lop3.b32 and sub.f16x2 that turn nibbles into halves")) {
      constexpr int kAndThenOr = (0xf0 & 0xcc) | 0xaa;
      uint2 halves;
      u32* words = reinterpret_cast<u32*>(&halves);
      asm volatile("lop3.b32 %0, %1, %2, %3, %4;\n"
                   : "=r"(words[0])
                   : "r"(0xfff3fff8), "n"(0x000f000f), "n"(0x64006400), "n"(kAndThenOr));
      asm volatile("sub.f16x2 %0, %1, %2;\n" : "=r"(words[1]) : "r"(words[0]), "r"(0x64006400));
      expect(p, halves.y, 0x42004800);
    }
    if (p.selects("mma.sync of ones that sums rows, with literals and a sink")) {
      float upper = 1;
      float lower = 2;
      asm volatile(
          "mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {%0, _, %1, _}, {%2, %3}, {%2}, "
          "{%0, 0., %1, 0.};"
          : "+f"(upper), "+f"(lower)
          : "r"(0x3c003c00), "r"(0x40004000));
      expect(p, to_bits(upper), to_bits(9.0f), to_bits(lower), to_bits(18.0f));
    }
    if (p.selects("bra to a label with a number for each copy")) {
      expect(p, halvings(1u << lane), lane + 1, halvings(5), 3);
    }
    if (p.selects("mov.u32 of %laneid with one percent sign, through a register without braces")) {
      u32 id;
      asm volatile(".reg .u32 own_lane; mov.u32 own_lane, %laneid;");
      asm volatile("mov.u32 %0, own_lane;" : "=r"(id));
      expect(p, id, lane);
    }
  }
};

// The threads that return must not keep the others from the barrier.
struct EarlyReturn : LiteralFamily {
  static __device__ void run(Probe& p) {
    __shared__ u32 slots[kBlock];
    if (!p.selects("bar.sync after some threads have returned")) return;
    expect(p, 0, 0);
    if (p.thread >= 100) return;
    slots[p.thread] = 3 * p.thread;
    asm volatile("bar.sync 0;" ::: "memory");
    expect(p, slots[99 - p.thread], 3 * (99 - p.thread));
  }
};

int main(int argc, char** argv) {
  Suite suite(argc, argv);
  suite.check<Numbers>();
  suite.check<Tiles>();
  suite.check<EarlyReturn>();
  if (with_bytes_reversed(argc) != static_cast<u32>(argc) << 24) return 1;
  return suite.finish();
}
