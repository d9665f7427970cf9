// ld and st in every type, vector length, space, order and scope. ordering.cu tests what the
// orders promise to other threads.
#include "harness.cuh"

// A cell is 16 bytes. Accesses go to its upper end, by an offset in the instruction.
struct Cells {
  u64* global;
  u32 shared;
  u64* generic;  // The global cell in even threads, and the shared one in odd threads.
  u64* in_shared;

  __device__ explicit Cells(Probe& p) : global(p.inputs()) {
    __shared__ __align__(16) u64 copies[kBlock][2];
    in_shared = copies[p.thread];
    in_shared[0] = p.a;
    in_shared[1] = p.b;
    shared = shared_address(in_shared);
    generic = p.thread % 2 == 0 ? global : in_shared;
  }
};

enum Part { kTypes, kUnordered, kRelaxed, kOrdered, kSpacesAndHints };

struct MemoryFamily : Family {
  static Rows inputs(const Form&) {
    Rows rows;
    for (int i = 0; i < kBlock; ++i) {
      rows.add({random_bits(), random_bits(), random_bits(), random_bits()});
    }
    return rows;
  }

  static int offset_bits(const Form& form) { return 128 - form.vector_length() * form.type().bits; }
};

// X(elements, op, R, address, bytes accessed) issues one form.
#define EACH_TYPE(X, op, address)    \
  X(1, op ".b8", r, address, 1)      \
  X(1, op ".u8", h, address, 1)      \
  X(1, op ".s8", r, address, 1)      \
  X(1, op ".b16", h, address, 2)     \
  X(1, op ".u16", r, address, 2)     \
  X(1, op ".s16", l, address, 2)     \
  X(1, op ".b32", f, address, 4)     \
  X(1, op ".u32", l, address, 4)     \
  X(1, op ".s32", l, address, 4)     \
  X(1, op ".f32", f, address, 4)     \
  X(1, op ".b64", l, address, 8)     \
  X(1, op ".u64", l, address, 8)     \
  X(1, op ".s64", l, address, 8)     \
  X(1, op ".f64", d, address, 8)     \
  X(2, op ".v2.s8", h, address, 2)   \
  X(2, op ".v2.u16", h, address, 4)  \
  X(2, op ".v2.b32", r, address, 8)  \
  X(2, op ".v2.f32", f, address, 8)  \
  X(2, op ".v2.u64", l, address, 16) \
  X(2, op ".v2.f64", d, address, 16) \
  X(4, op ".v4.u8", r, address, 4)   \
  X(4, op ".v4.s16", r, address, 8)  \
  X(4, op ".v4.u32", r, address, 16) \
  X(4, op ".v4.f32", f, address, 16)
#define SOME_TYPES(X, op, address) \
  X(1, op ".s16", r, address, 2)   \
  X(1, op ".u32", r, address, 4)   \
  X(1, op ".f64", d, address, 8)   \
  X(4, op ".v4.b32", r, address, 16)
#define IN_EACH_SPACE(TYPES, X, op)         \
  TYPES(X, op, "l"(cells.generic))          \
  TYPES(X, op ".global", "l"(cells.global)) \
  TYPES(X, op ".shared", "r"(cells.shared))
#ifdef SAMPLED
#define IN_EACH_SCOPE(X, op)                          \
  X(1, op ".cta.shared.s16", r, "r"(cells.shared), 2) \
  X(1, op ".cluster.f64", d, "l"(cells.generic), 8)   \
  SOME_TYPES(X, op ".gpu.global", "l"(cells.global))  \
  X(1, op ".sys.u32", r, "l"(cells.generic), 4)
#else
#define IN_EACH_SCOPE(X, op)                  \
  IN_EACH_SPACE(SOME_TYPES, X, op ".cta")     \
  IN_EACH_SPACE(SOME_TYPES, X, op ".cluster") \
  IN_EACH_SPACE(SOME_TYPES, X, op ".gpu")     \
  IN_EACH_SPACE(SOME_TYPES, X, op ".sys")
#endif

// A form's name ends in the constraint letter of its registers, which may be wider than its type.
#define LOAD_AS(op, R, operands, address, bytes)                          \
  if (p.selects(op " " #R)) {                                             \
    reg::R x[4] = {};                                                     \
    asm volatile(op operands                                              \
                 : "+" #R(x[0]), "+" #R(x[1]), "+" #R(x[2]), "+" #R(x[3]) \
                 : address, "n"(16 - bytes)                               \
                 : "memory");                                             \
    keep(p, x);                                                           \
  }
#define LOAD1(op, R, ...) LOAD_AS(op, R, " %0, [%4+%5];", __VA_ARGS__)
#define LOAD2(op, R, ...) LOAD_AS(op, R, " {%0, %1}, [%4+%5];", __VA_ARGS__)
#define LOAD4(op, R, ...) LOAD_AS(op, R, " {%0, %1, %2, %3}, [%4+%5];", __VA_ARGS__)
#define LOAD(elements, ...) LOAD##elements(__VA_ARGS__)
#define HINTED_LOAD(op) LOAD1(op ".u32", r, "l"(cells.global), 4)

constexpr u64 kConstantLow = 0x8192a3b4c5d6e7f8;
constexpr u64 kConstantHigh = 0xf1e2d3c4b5a69788;
__constant__ __align__(16) u64 constant_cell[2] = {kConstantLow, kConstantHigh};

template <Part Chosen>
struct Loads : MemoryFamily {
  static __device__ void run(Probe& p) {
    const Cells cells(p);
    __align__(16) u64 local[2] = {p.a, p.b};
    // ldu needs the same address in a whole warp.
    const u64* uniform = p.inputs_of(p.row - p.row % kWarp);
    if constexpr (Chosen == kTypes) {
      IN_EACH_SPACE(EACH_TYPE, LOAD, "ld");
    } else if constexpr (Chosen == kUnordered) {
      IN_EACH_SPACE(SOME_TYPES, LOAD, "ld.weak");
      IN_EACH_SPACE(SOME_TYPES, LOAD, "ld.volatile");
    } else if constexpr (Chosen == kRelaxed) {
      IN_EACH_SCOPE(LOAD, "ld.relaxed");
    } else if constexpr (Chosen == kOrdered) {
      IN_EACH_SCOPE(LOAD, "ld.acquire");
    } else {
      SOME_TYPES(LOAD, "ld.shared::cta", "r"(cells.shared));
      SOME_TYPES(LOAD, "ld.local", "l"(__cvta_generic_to_local(local)));
      SOME_TYPES(LOAD, "ld.const", "l"(__cvta_generic_to_constant(constant_cell)));
      SOME_TYPES(LOAD, "ld.global.nc", "l"(cells.global));
      EACH_TYPE(LOAD, "ldu.global", "l"(uniform));
      HINTED_LOAD("ld.global.ca");
      HINTED_LOAD("ld.global.cg");
      HINTED_LOAD("ld.global.cs");
      HINTED_LOAD("ld.global.lu");
      HINTED_LOAD("ld.global.cv");
      HINTED_LOAD("ld.global.L1::evict_first");
      HINTED_LOAD("ld.global.L1::evict_last");
      HINTED_LOAD("ld.global.L1::evict_normal.L2::64B");
      HINTED_LOAD("ld.global.L1::evict_unchanged.L2::128B");
      LOAD1("ld.shared::cluster.u32", r, "r"(cells.shared), 4);
      HINTED_LOAD("ld.global.nc.L1::no_allocate.L2::256B");
      HINTED_LOAD("ld.mmio.relaxed.sys.global");
    }
  }

  static void judge(const Case& c) {
    const Type t = c.form.type();
    const u64 constants[] = {kConstantLow, kConstantHigh};
    const u64* cell =
        c.form.has("const") ? constants : c.inputs_of_lane(c.form.is("ldu") ? 0 : c.lane());
    const u128 loaded = (u128{cell[1]} << 64 | cell[0]) >> offset_bits(c.form);
    const int register_bits = c.form.mentions(" h") ? 16 : c.form.mentions(" r") ? 32 : 64;
    for (int i = 0; i < c.form.vector_length(); ++i) {
      c.expect_equal(c.out[i], field(t.read(field(loaded, i, t.bits)), 0, register_bits));
    }
  }
};

#define STORE_AS(op, R, operands, address, bytes)                                                  \
  if (p.selects(op)) {                                                                             \
    asm volatile(op operands ::address, "n"(16 - bytes), IN(R, p.c), IN(R, p.d), IN(R, p.c >> 32), \
                 IN(R, p.d >> 32)                                                                  \
                 : "memory");                                                                      \
  }
#define STORE1(op, R, ...) STORE_AS(op, R, " [%0+%1], %2;", __VA_ARGS__)
#define STORE2(op, R, ...) STORE_AS(op, R, " [%0+%1], {%2, %3};", __VA_ARGS__)
#define STORE4(op, R, ...) STORE_AS(op, R, " [%0+%1], {%2, %3, %4, %5};", __VA_ARGS__)
#define STORE(elements, ...) STORE##elements(__VA_ARGS__)
#define HINTED_STORE(op) STORE1(op ".u32", r, "l"(cells.global), 4)

template <Part Chosen>
struct Stores : MemoryFamily {
  static __device__ void run(Probe& p) {
    const Cells cells(p);
    __align__(16) u64 local[2] = {p.a, p.b};
    if constexpr (Chosen == kTypes) {
      IN_EACH_SPACE(EACH_TYPE, STORE, "st");
    } else if constexpr (Chosen == kUnordered) {
      IN_EACH_SPACE(SOME_TYPES, STORE, "st.weak");
      IN_EACH_SPACE(SOME_TYPES, STORE, "st.volatile");
    } else if constexpr (Chosen == kRelaxed) {
      IN_EACH_SCOPE(STORE, "st.relaxed");
    } else if constexpr (Chosen == kOrdered) {
      IN_EACH_SCOPE(STORE, "st.release");
    } else {
      SOME_TYPES(STORE, "st.shared::cta", "r"(cells.shared));
      SOME_TYPES(STORE, "st.local", "l"(__cvta_generic_to_local(local)));
      HINTED_STORE("st.global.wb");
      HINTED_STORE("st.global.cg");
      HINTED_STORE("st.global.cs");
      HINTED_STORE("st.global.wt");
      HINTED_STORE("st.global.L1::no_allocate");
      HINTED_STORE("st.global.L1::evict_first");
      HINTED_STORE("st.global.L1::evict_last");
      HINTED_STORE("st.global.L1::evict_normal");
      HINTED_STORE("st.global.L1::evict_unchanged");
      STORE1("st.shared::cluster.u32", r, "r"(cells.shared), 4);
      HINTED_STORE("st.mmio.relaxed.sys.global");
    }
    for (int i = 0; i < 2; ++i) {
      p.out[i] = cells.in_shared[i];
      p.out[2 + i] = local[i];
    }
  }

  static void judge(const Case& c) {
    const Form& form = c.form;
    const int bits = form.type().bits;
    const u64 sources[] = {c.c, c.d, c.c >> 32, c.d >> 32};
    const u128 start = u128{c.b} << 64 | c.a;
    u128 stored = start & ((u128{1} << offset_bits(form)) - 1);
    for (int i = 0; i < form.vector_length(); ++i) {
      stored |= u128{field(sources[i], 0, bits)} << (offset_bits(form) + i * bits);
    }
    const bool local = form.has("local");
    const bool shared =
        form.mentions(".shared") || (!local && !form.has("global") && c.row % 2 == 1);
    for (int i = 0; i < 2; ++i) {
      c.expect_equal(c.after.inputs(c.row)[i], field(local || shared ? start : stored, i, 64));
      c.expect_equal(c.out[i], field(shared ? stored : start, i, 64));
      c.expect_equal(c.out[2 + i], field(local ? stored : start, i, 64));
    }
  }
};

// A hint must leave the cell as it is. `policy` and `local` are there for it to use.
#define HINT(text)                                                                           \
  if (p.selects(text)) {                                                                     \
    asm volatile(                                                                            \
        "{ .reg .b64 policy, local; cvta.to.local.u64 local, %2;"                            \
        "createpolicy.fractional.L2::evict_normal.L2::evict_unchanged.b64 policy, 0.5;" text \
        "; ld.u64 %0, [%1]; }"                                                               \
        : "=l"(x)                                                                            \
        : "l"(cell), "l"(&y)                                                                 \
        : "memory");                                                                         \
    expect(p, x, 41);                                                                        \
  }

__device__ __align__(128) u64 cache_lines[kBlock][16];
__device__ __align__(16) u64 unchanging_cell[2] = {kConstantLow, kConstantHigh};

struct Others : LiteralFamily {
  static __device__ void run(Probe& p) {
    u64* cell = p.inputs();
    cell[0] = 41;
    cell[1] = 42;
    u64 x = 0;
    u64 y = 0;
    HINT("prefetch.global.L1 [%1]");
    HINT("prefetch.global.L2 [%1]");
    HINT("prefetch.global.L2::evict_last [%1]");
    HINT("prefetch.global.L2::evict_normal [%1]");
    HINT("prefetch.local.L1 [local]");
    HINT("prefetchu.L1 [%1]");
    HINT("cp.async.bulk.prefetch.L2.global [%1], 16");
    HINT("cp.async.bulk.prefetch.L2.global.L2::cache_hint [%1], 16, policy");
    HINT("griddepcontrol.launch_dependents");
    HINT("griddepcontrol.wait");
    HINT("pmevent 1");
    HINT("pmevent.mask 3");
    if (p.selects("discard.global.L2 and applypriority.global.L2::evict_normal of a line")) {
      asm volatile(
          "discard.global.L2 [%1], 128; st.global.u64 [%1], 43;"
          "applypriority.global.L2::evict_normal [%1], 128; ld.global.u64 %0, [%1];"
          : "=l"(x)
          : "l"(cache_lines[p.thread])
          : "memory");
      expect(p, x, 43);
    }
    if (p.selects("ld.global.nc.b128")) {
      asm volatile("{ .reg .b128 t; ld.global.nc.b128 t, [%2]; mov.b128 {%0, %1}, t; }"
                   : "=l"(x), "=l"(y)
                   : "l"(unchanging_cell));
      expect(p, x, kConstantLow, y, kConstantHigh);
    }
    if (p.selects("createpolicy.fractional.L2::evict_first.b64 for a store and a load")) {
      asm volatile(
          "{ .reg .b64 policy; createpolicy.fractional.L2::evict_first.b64 policy, 0.5;"
          "st.global.L2::cache_hint.u64 [%1], 7, policy;"
          "ld.global.L2::cache_hint.u64 %0, [%1+8], policy; }"
          : "=l"(x)
          : "l"(cell)
          : "memory");
      expect(p, x, 42, cell[0], 7);
    }
    if (p.selects("ld.global.b128 and st.global.b128")) {
      asm volatile(
          "{ .reg .b128 t; ld.global.b128 t, [%0]; st.global.b128 [%0+16], t; }" ::"l"(cell)
          : "memory");
      expect(p, cell[2], 41, cell[3], 42);
    }
    if (p.selects("ld.global.v2.u64 into a vector register")) {
      asm volatile(
          "{ .reg .v2 .u64 v; ld.global.v2.u64 v, [%2+-16]; mov.u64 %0, v.x; mov.u64 %1, v.y; }"
          : "=l"(x), "=l"(y)
          : "l"(cell + 2)
          : "memory");
      expect(p, x, 41, y, 42);
    }
  }
};

template <Part... Parts>
void check_parts(Suite& suite) {
  (suite.check<Loads<Parts>>(), ...);
  (suite.check<Stores<Parts>>(), ...);
}

int main(int argc, char** argv) {
  Suite suite(argc, argv);
  check_parts<kTypes, kUnordered, kRelaxed, kOrdered, kSpacesAndHints>(suite);
  suite.check<Others>();
  return suite.finish();
}
