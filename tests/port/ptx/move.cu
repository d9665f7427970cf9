// mov with packing, conversions between address spaces, and the special registers.
#include "floats.cuh"

struct Copies : Family {
  static __device__ void run(Probe& p) {
    UNARY("mov.b16", h, h);
    UNARY("mov.u16", h, h);
    UNARY("mov.s16", h, h);
    UNARY("mov.b32", f, r);
    UNARY("mov.u32", r, r);
    UNARY("mov.s32", r, r);
    UNARY("mov.f32", f, f);
    UNARY("mov.b64", l, d);
    UNARY("mov.u64", l, l);
    UNARY("mov.s64", l, l);
    UNARY("mov.f64", d, d);
  }

  static Rows inputs(const Form& form) { return every_combination(edges(form.type())); }
  static void judge(const Case& c) { c.expect_equal(c.out[0], c.a); }
};

struct Packing : LiteralFamily {
  static __device__ void run(Probe& p) {
    const u64 whole = p.a + 0xfedcba9876543210;
    u16 h[4] = {0x1122, 0x8344, 0x5566, 0xf788};
    u32 r[2] = {0x81223344, 0x55667788};
    u64 l[2] = {};
    if (p.selects("mov.b32 packs two halves")) {
      asm("mov.b32 %0, {%1, %2};" : "=r"(r[0]) : "h"(h[1]), "h"(h[0]));
      expect(p, r[0], 0x11228344);
    }
    if (p.selects("mov.b32 unpacks two halves")) {
      asm("mov.b32 {%0, %1}, %2;" : "=h"(h[0]), "=h"(h[1]) : "r"(r[0]));
      expect(p, h[0], 0x3344, h[1], 0x8122);
    }
    if (p.selects("mov.b32 packs a literal and a half into a float")) {
      float f;
      asm("mov.b32 %0, {0, %1};" : "=f"(f) : "h"(h[1]));
      expect(p, to_bits(f), 0x83440000);
    }
    if (p.selects("mov.b32 unpacks and packs four bytes")) {
      asm("{ .reg .b8 a, b, c, d; mov.b32 {a, b, c, d}, %1; mov.b32 %0, {d, a, c, b}; }"
          : "=r"(r[1])
          : "r"(r[0]));
      expect(p, r[1], 0x33224481);
    }
    if (p.selects("mov.b16 unpacks and packs two bytes")) {
      asm("{ .reg .b8 a, b; mov.b16 {a, b}, %0; mov.b16 %0, {b, a}; }" : "+h"(h[1]));
      expect(p, h[1], 0x4483);
    }
    if (p.selects("mov.b64 packs two words")) {
      asm("mov.b64 %0, {%1, %2};" : "=l"(l[0]) : "r"(r[0]), "r"(r[1]));
      expect(p, l[0], 0x5566778881223344);
    }
    if (p.selects("mov.b64 unpacks a double")) {
      asm("mov.b64 {%0, %1}, %2;" : "=r"(r[0]), "=r"(r[1]) : "d"(from_bits<double>(whole)));
      expect(p, r[0], 0x76543210, r[1], 0xfedcba98);
    }
    if (p.selects("mov.b64 unpacks into a sink")) {
      asm("mov.b64 {_, %0}, %1;" : "=r"(r[0]) : "l"(whole));
      expect(p, r[0], 0xfedcba98);
    }
    if (p.selects("mov.b64 packs four halves")) {
      asm("mov.b64 %0, {%1, %2, %3, %4};"
          : "=l"(l[0])
          : "h"(h[0]), "h"(h[1]), "h"(h[2]), "h"(h[3]));
      expect(p, l[0], 0xf788556683441122);
    }
    if (p.selects("mov.b64 unpacks four halves")) {
      asm("mov.b64 {%0, %1, %2, %3}, %4;"
          : "=h"(h[0]), "=h"(h[1]), "=h"(h[2]), "=h"(h[3])
          : "l"(whole));
      expect(p, u32{h[0]} << 16 | h[1], 0x32107654, u32{h[2]} << 16 | h[3], 0xba98fedc);
    }
    if (p.selects("mov.b128 packs and unpacks two long words")) {
      asm("{ .reg .b128 t; mov.b128 t, {%2, %3}; mov.b128 {%1, %0}, t; }"
          : "=l"(l[0]), "=l"(l[1])
          : "l"(whole), "l"(7ull));
      expect(p, l[0], 7, l[1], 0xfedcba9876543210);
    }
  }
};

__constant__ u64 constants[2] = {11, 22};

// Converts a pointer to `space` and loads through it, then converts it back and loads again.
#define ROUND_TRIP(space, pointer, value)                              \
  if (p.selects("cvta.to" space ".u64 and back")) {                    \
    u64 direct, generic;                                               \
    asm volatile("{ .reg .u64 t; cvta.to" space ".u64 t, %2; ld" space \
                 ".u64 %0, [t];"                                       \
                 "cvta" space ".u64 t, t; ld.u64 %1, [t]; }"           \
                 : "=l"(direct), "=l"(generic)                         \
                 : "l"(pointer)                                        \
                 : "memory");                                          \
    expect(p, direct, value, generic, value);                          \
  }
#define IS_IN(op, inside, outside)                                                                \
  if (p.selects(op)) {                                                                            \
    u32 yes, no;                                                                                  \
    asm("{ .reg .pred p;" op " p, %2; selp.u32 %0, 1, 0, p;" op " p, %3; selp.u32 %1, 1, 0, p; }" \
        : "=r"(yes), "=r"(no)                                                                     \
        : "l"(inside), "l"(outside));                                                             \
    expect(p, yes, 1, no, 0);                                                                     \
  }

struct Addresses : LiteralFamily {
  static __device__ void run(Probe& p) {
    __shared__ u64 first[kBlock];
    __shared__ u64 second[kBlock];
    u64 local = 300 + p.thread;
    u64* global = p.inputs();
    *global = 400 + p.thread;
    first[p.thread] = 500 + p.thread;
    second[p.thread] = 600 + p.thread;
    __syncthreads();
    ROUND_TRIP(".global", global, 400 + p.thread);
    ROUND_TRIP(".shared", &first[p.thread], 500 + p.thread);
    ROUND_TRIP(".shared::cta", &first[p.thread], 500 + p.thread);
    ROUND_TRIP(".shared::cluster", &second[p.thread], 600 + p.thread);
    ROUND_TRIP(".local", &local, 300 + p.thread);
    ROUND_TRIP(".const", &constants[1], 22);
    IS_IN("isspacep.global", global, first);
    IS_IN("isspacep.shared", second, global);
    IS_IN("isspacep.shared::cta", first, global);
    IS_IN("isspacep.shared::cluster", first, global);
    if (p.selects("cvta.to.shared.u64 narrowed to 32 bits, with arithmetic in C++")) {
      u32 address;
      u64 value;
      asm("{ .reg .u64 t; cvta.to.shared.u64 t, %1; cvt.u32.u64 %0, t; }"
          : "=r"(address)
          : "l"(second));
      asm volatile("ld.shared.u64 %0, [%1];" : "=l"(value) : "r"(address + 8 * (p.thread ^ 37)));
      expect(p, value, 600 + (p.thread ^ 37), address, shared_address(second));
    }
    if (p.selects("cvta.shared.u64 of a 32-bit address in either of two arrays")) {
      const u32 address = p.thread % 2 == 0 ? shared_address(first + 3) : shared_address(second);
      u64* pointer;
      asm("{ .reg .u64 t; cvt.u64.u32 t, %1; cvta.shared.u64 %0, t; }"
          : "=l"(pointer)
          : "r"(address));
      expect(p, *pointer, p.thread % 2 == 0 ? 503 : 600);
    }
  }
};

#define READ(T, name, R)                                       \
  if (p.selects("mov" T " %" name)) {                          \
    reg::R first, second;                                      \
    asm volatile("mov" T " %0, %%" name ";" : "=" #R(first));  \
    asm volatile("mov" T " %0, %%" name ";" : "=" #R(second)); \
    p.out[0] = first;                                          \
    p.out[1] = second;                                         \
  }
#define READ_XYZ(name) \
  READ(".u32", name ".x", r) READ(".u32", name ".y", r) READ(".u32", name ".z", r)

struct SpecialRegisters : Family {
  static constexpr int kDynamicSharedBytes = 1024;
  static dim3 block() { return dim3(8, 2, 8); }
  static dim3 grid(int blocks) { return blocks == 1 ? dim3(1) : dim3(2, 3, 4); }

  static __device__ void run(Probe& p) {
    READ_XYZ("tid");
    READ_XYZ("ntid");
    READ_XYZ("ctaid");
    READ_XYZ("nctaid");
    READ(".u32", "laneid", r);
    READ(".u32", "lanemask_eq", r);
    READ(".u32", "lanemask_lt", r);
    READ(".u32", "lanemask_le", r);
    READ(".u32", "lanemask_gt", r);
    READ(".u32", "lanemask_ge", r);
    READ(".u32", "dynamic_smem_size", r);
    READ(".u32", "clock", r);
    READ(".u64", "clock64", l);
    READ(".u64", "globaltimer", l);
    READ(".u32", "globaltimer_lo", r);
    u32 id = 0;
    u32 count = 0;
    if (p.selects("mov.u32 WARP_SZ")) asm("mov.u32 %0, WARP_SZ;" : "=r"(count));
    if (p.selects("mov.u32 %warpid and %nwarpid")) {
      asm volatile("mov.u32 %0, %%warpid; mov.u32 %1, %%nwarpid;" : "=r"(id), "=r"(count));
    }
    if (p.selects("mov.u32 %smid and %nsmid")) {
      asm volatile("mov.u32 %0, %%smid; mov.u32 %1, %%nsmid;" : "=r"(id), "=r"(count));
    }
    p.out[2] = id;
    p.out[3] = count;
  }

  static Rows inputs(const Form&) { return every_combination(Column(2 * 3 * 4 * kBlock)); }

  static u32 along_axis(const Form& form, u32 x, u32 y, u32 z) {
    return form.mentions(".x") ? x : form.mentions(".y") ? y : z;
  }

  static void judge(const Case& c) {
    const Form& form = c.form;
    const int thread = c.row % kBlock;
    const int block = c.row / kBlock;
    const u64 own = 1ull << c.lane();
    if (form.mentions("%tid")) c.expect(along_axis(form, thread % 8, thread / 8 % 2, thread / 16));
    if (form.mentions("%ntid")) c.expect(along_axis(form, 8, 2, 8));
    if (form.mentions("%ctaid")) c.expect(along_axis(form, block % 2, block / 2 % 3, block / 6));
    if (form.mentions("%nctaid")) c.expect(along_axis(form, 2, 3, 4));
    if (form.mentions("laneid")) c.expect(c.lane());
    if (form.mentions("_eq")) c.expect(own);
    if (form.mentions("_lt")) c.expect(own - 1);
    if (form.mentions("_le")) c.expect(2 * own - 1);
    if (form.mentions("_gt")) c.expect(~(2 * own - 1));
    if (form.mentions("_ge")) c.expect(~(own - 1));
    if (form.mentions("smem")) c.expect(kDynamicSharedBytes);
    if (form.mentions("WARP_SZ")) c.expect_equal(c.out[3], kWarp);
    if (form.mentions(" and ")) c.expect_that(c.out[2] < c.out[3], c.out[2], "less than the count");
    if (form.mentions("clock") || form.mentions("timer")) {
      const u64 elapsed = c.out[1] - c.out[0];
      c.expect_that(Type{'s', form.type().bits}.read(elapsed) >= 0, elapsed, "no step back");
    }
  }
};

int main(int argc, char** argv) {
  Suite suite(argc, argv);
  suite.check<Copies>();
  suite.check<Packing>();
  suite.check<Addresses>();
  suite.check<SpecialRegisters>();
  return suite.finish();
}
