// How asm operands bind to C++: each is evaluated once, and the instruction decides its type.
// No asm statement here comes from a macro.
#include "harness.cuh"

__device__ u32 counted(int& calls, u32 value) {
  ++calls;
  return value;
}

struct SideEffects : LiteralFamily {
  static __device__ void run(Probe& p) {
    u32 values[4] = {3, 50, 700, 9000};
    u32 x = 0;
    int i = 0;
    if (p.selects("mad.lo.u32 reads an incremented operand three times")) {
      asm("mad.lo.u32 %0, %1, %1, %1;" : "=r"(x) : "r"(values[i++]));
      expect(p, x, 12, i, 1);
    }
    if (p.selects("min.u32 of a call")) {
      asm("min.u32 %0, %1, %2;" : "=r"(x) : "r"(counted(i, 4)), "r"(9));
      expect(p, x, 4, i, 1);
    }
    if (p.selects("selp.u32 evaluates the operand that it does not select")) {
      asm("{ .reg .pred p; setp.eq.u32 p, %1, 0; selp.u32 %0, 5, %2, p; }"
          : "=r"(x)
          : "r"(static_cast<u32>(p.a)), "r"(counted(i, 6)));
      expect(p, x, 5, i, 1);
    }
    if (p.selects("mov.u32 evaluates an operand that its text does not use")) {
      asm("mov.u32 %0, 8;" : "=r"(x) : "r"(counted(i, 6)));
      expect(p, x, 8, i, 1);
    }
    if (p.selects("add.u32 writes twice through an incremented pointer")) {
      u32* next = values;
      asm("mov.u32 %0, 20; add.u32 %0, %0, 1;" : "=r"(*next++));
      expect(p, values[0] + values[1], 71, next - values, 1);
    }
    if (p.selects("shl.b32 updates an element whose index is incremented")) {
      asm("shl.b32 %0, %0, 1;" : "+r"(values[++i]));
      expect(p, values[1] + values[2], 800, i, 1);
    }
    if (p.selects("red.global.add.u64 at an incremented address")) {
      u64* next = p.inputs();
      asm volatile("red.global.add.u64 [%0], 2; red.global.add.u64 [%0], 3;" ::"l"(next++)
                   : "memory");
      expect(p, p.inputs()[0], 5, next - p.inputs(), 1);
    }
    if (p.selects("sub.u32 reads its input after writing the same variable")) {
      x = 30;
      asm("mov.u32 %0, 100; sub.u32 %0, %0, %1;" : "=r"(x) : "r"(x));
      expect(p, x, 70);
    }
    if (p.selects("mov.u32 swaps two variables")) {
      asm("mov.u32 %0, %3; mov.u32 %1, %2;"
          : "=r"(values[0]), "=r"(values[1])
          : "r"(values[0]), "r"(values[1]));
      expect(p, values[0], 50, values[1], 3);
    }
  }
};

struct Types : LiteralFamily {
  static __device__ void run(Probe& p) {
    const int minus_eight = static_cast<int>(p.a) - 8;
    const u32 large = static_cast<u32>(minus_eight);  // The same bits.
    int i = 0;
    u32 u = 0;
    float f = 0;
    if (p.selects("shr.s32 of an unsigned, and shr.u32 of an int")) {
      asm("shr.s32 %0, %1, 1;" : "=r"(u) : "r"(large));
      asm("shr.u32 %0, %1, 1;" : "=r"(i) : "r"(minus_eight));
      expect(p, u, 0xfffffffc, i, 0x7ffffffc);
    }
    if (p.selects("max.s32 of unsigneds, and max.u32 of ints")) {
      asm("max.s32 %0, %1, %2;" : "=r"(u) : "r"(large), "r"(1u));
      asm("max.u32 %0, %1, %2;" : "=r"(i) : "r"(minus_eight), "r"(1));
      expect(p, u, 1, i, u64(-8));
    }
    if (p.selects("div.s32 of unsigneds, and div.u32 of ints")) {
      asm("div.s32 %0, %1, %2;" : "=r"(u) : "r"(large), "r"(3u));
      asm("div.u32 %0, %1, %2;" : "=r"(i) : "r"(minus_eight), "r"(3));
      expect(p, u, 0xfffffffe, i, 0x55555552);
    }
    if (p.selects("mul.wide.s32 of unsigneds, and mul.wide.u32 of ints")) {
      u64 as_signed;
      s64 as_unsigned;
      asm("mul.wide.s32 %0, %1, %2;" : "=l"(as_signed) : "r"(large), "r"(2u));
      asm("mul.wide.u32 %0, %1, %2;" : "=l"(as_unsigned) : "r"(minus_eight), "r"(2));
      expect(p, as_signed, u64(-16), as_unsigned, 0x1fffffff0);
    }
    if (p.selects("cvt.rn.f32.s32 of an unsigned, and cvt.rn.f32.u32 of an int")) {
      float g;
      asm("cvt.rn.f32.s32 %0, %1;" : "=f"(f) : "r"(large));
      asm("cvt.rn.f32.u32 %0, %1;" : "=f"(g) : "r"(minus_eight));
      expect(p, to_bits(f), 0xc1000000, to_bits(g), 0x4f800000);
    }
    if (p.selects("cvt.s32.s16 of an unsigned short, and cvt.u32.u16 of a short")) {
      asm("cvt.s32.s16 %0, %1;" : "=r"(u) : "h"(static_cast<u16>(large)));
      asm("cvt.u32.u16 %0, %1;" : "=r"(i) : "h"(static_cast<short>(minus_eight)));
      expect(p, u, 0xfffffff8, i, 0xfff8);
    }
    if (p.selects("cvt.s8.s32 and cvt.u32.u8 in registers wider than their types")) {
      asm("cvt.s8.s32 %0, %1;" : "=r"(i) : "r"(large + 0x1288));
      asm("cvt.u32.u8 %0, %1;" : "=r"(u) : "r"(minus_eight));
      expect(p, i, u64(-128), u, 0xf8);
    }
    if (p.selects("atom.global.min.s32 through a pointer to unsigned")) {
      u32* cell = reinterpret_cast<u32*>(p.inputs());
      asm volatile("atom.global.min.s32 %0, [%1], %2;"
                   : "=r"(u)
                   : "l"(cell), "r"(large)
                   : "memory");
      expect(p, u, 0, *cell, 0xfffffff8);
    }
    if (p.selects("add.f32 of the bits in integers")) {
      asm("add.f32 %0, %1, %2;" : "=r"(u) : "r"(0x3f800000), "r"(0x40000000));
      expect(p, u, 0x40400000);
    }
    if (p.selects("xor.b32 of the bits in a float")) {
      asm("xor.b32 %0, %1, 0x80000000;" : "=f"(f) : "f"(1.5f));
      expect(p, to_bits(f), 0xbfc00000);
    }
    if (p.selects("sub.u32 into the members of a vector, with operands out of order")) {
      uint2 pair;
      asm("sub.u32 %1, %3, %2; sub.u32 %0, %2, %3;" : "=r"(pair.x), "=r"(pair.y) : "r"(2), "r"(9));
      expect(p, pair.x, 0xfffffff9, pair.y, 7);
    }
  }
};

template <int kTable>
__device__ u32 look_up(u32 a, u32 b, u32 c) {
  u32 result;
  asm("lop3.b32 %0, %1, %2, %3, %4;" : "=r"(result) : "r"(a), "r"(b), "r"(c), "n"(kTable));
  return result;
}

struct Syntax : LiteralFamily {
  static __device__ void run(Probe& p) {
    u32 x = 0;
    u32 y = 0;
    if (p.selects("lop3.b32 with a table from a template argument")) {
      expect(p, look_up<(0xf0 & 0xcc) | 0xaa>(0xff00, 0x0ff0, 1), 0x0f01,
             look_up<0xf0 ^ 0xcc ^ 0xaa>(0xff00, 0x0ff0, 1), 0xf0f1);
    }
    if (p.selects("add.u32 of hexadecimal, octal, binary and negative literals")) {
      asm("add.u32 %0, 0x1F, 017; add.s32 %1, 0b101U, -7;" : "=r"(x), "=r"(y));
      expect(p, x, 46, y, 0xfffffffe);
    }
    if (p.selects("mov.u32 of constant expressions")) {
      asm("mov.u32 %0, (1 << 4) + 2 * 3; mov.u32 %1, ~0xf & 0xff;" : "=r"(x), "=r"(y));
      expect(p, x, 22, y, 0xf0);
    }
    if (p.selects("mul.f32 and add.f64 of decimal and exact literals")) {
      float f;
      double d;
      asm("mul.f32 %0, 0f40400000, 0.5; add.f64 %1, 0d3FF0000000000000, -2.5e-1;"
          : "=f"(f), "=d"(d));
      expect(p, to_bits(f), 0x3fc00000, to_bits(d), 0x3fe8000000000000);
    }
    if (p.selects("add.u32 of numbered registers, among comments")) {
      asm("{ .reg .u32 %%t<2>;  // Declares t0 and t1; no more.\n"
          "mov.u32 %%t0, 4; /* mov.u32 %%t0, 5; */ mov.u32 %%t1, 6;\n"
          "add.u32\t%0,%%t0 ,\n %%t1 ; }"
          : "=r"(x));
      expect(p, x, 10);
    }
    if (p.selects("mov.u32 of a register that an inner scope hides")) {
      asm("{ .reg .u32 t; mov.u32 t, 1; { .reg .u32 t; mov.u32 t, 2; mov.u32 %1, t; }"
          "mov.u32 %0, t; }"
          : "=r"(x), "=r"(y));
      expect(p, x, 1, y, 2);
    }
    if (p.selects("add.u32 after statements with no instruction")) {
      x = 5;
      asm volatile("" ::: "memory");
      __asm__ __volatile__("" : "+r"(x));
      asm("add.u32 %0, %0, %1;" : "+r"(x) : "n"(sizeof(u64)));
      expect(p, x, 13);
    }
  }
};

int main(int argc, char** argv) {
  Suite suite(argc, argv);
  suite.check<SideEffects>();
  suite.check<Types>();
  suite.check<Syntax>();
  return suite.finish();
}
