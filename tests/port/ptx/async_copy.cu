// cp.async: each size, zero filling, and waiting for groups of copies.
#include "harness.cuh"

constexpr u64 kUntouched = 0xeeeeeeeeeeeeeeee;

// `size` is the number of bytes, and what follows it in the instruction.
#define COPY(op, size)                                                                     \
  if (p.selects(op " " size)) {                                                            \
    asm volatile(                                                                          \
        "{ .reg .pred ignore; .reg .u32 present; .reg .b64 policy;"                        \
        "setp.eq.u32 ignore, %2, 0; mov.u32 present, %2;"                                  \
        "createpolicy.fractional.L2::evict_first.b64 policy, 1.0;" op " [%0], [%1], " size \
        "; }" ::"r"(shared_address(slots[p.thread])),                                      \
        "l"(p.inputs()), IN(r, p.c)                                                        \
        : "memory");                                                                       \
  }
#define EACH_FILL(op, bytes) COPY(op, bytes) COPY(op, bytes ", present") COPY(op, bytes ", ignore")

// Inputs a and b are the source, and c is how many of its bytes are present.
struct Copies : Family {
  static __device__ void run(Probe& p) {
    __shared__ __align__(16) u64 slots[kBlock][2];
    slots[p.thread][0] = kUntouched;
    slots[p.thread][1] = kUntouched;
    __syncthreads();
    EACH_FILL("cp.async.ca.shared.global", "4");
    EACH_FILL("cp.async.ca.shared.global", "8");
    EACH_FILL("cp.async.ca.shared.global", "16");
    EACH_FILL("cp.async.cg.shared.global", "16");
    COPY("cp.async.ca.shared::cta.global.L2::64B", "8");
    COPY("cp.async.cg.shared.global.L2::128B", "16, present");
    COPY("cp.async.cg.shared.global.L2::cache_hint.L2::256B", "16, present, policy");
    asm volatile("cp.async.wait_all;" ::: "memory");
    __syncthreads();
    // Another warp reads the result.
    p.out[0] = slots[p.thread ^ kWarp][0];
    p.out[1] = slots[p.thread ^ kWarp][1];
  }

  static u64 size_of(const Form& form) { return std::atoi(std::strchr(form.text(), ' ')); }

  static Rows inputs(const Form& form) {
    Rows rows;
    for (u64 i = 0; i < kBlock; ++i)
      rows.add({random_bits(), random_bits(), i % (size_of(form) + 1)});
    return rows;
  }

  static void judge(const Case& c) {
    const u64* result = c.after.outputs(c.row ^ kWarp);
    const u64 size = size_of(c.form);
    const bool ignored = c.form.mentions("ignore") && c.c == 0;
    const u64 present = ignored ? 0 : c.form.mentions("present") ? c.c : size;
    for (u64 i = 0; i < 16; ++i) {
      const u64 source = field(i < 8 ? c.a : c.b, i % 8, 8);
      const u64 expected = i < present ? source : i < size ? 0 : kUntouched & 0xff;
      c.expect_equal(field(result[i / 8], i % 8, 8), expected);
    }
  }
};

template <int kPending>
__device__ void wait_for_all_but() {
  asm volatile("cp.async.wait_group %0;" ::"n"(kPending) : "memory");
}

// Each of the four inputs is copied in a group of its own.
struct Groups : Family {
  static __device__ void commit_copy(u64* to, const u64* from) {
    asm volatile("cp.async.ca.shared.global [%0], [%1], 8;" ::"r"(shared_address(to)), "l"(from)
                 : "memory");
    asm volatile("cp.async.commit_group;" ::: "memory");
  }

  static __device__ void run(Probe& p) {
    __shared__ u64 slots[kBlock][4];
    u64* own = slots[p.thread];
    for (int i = 0; i < 4; ++i) own[i] = kUntouched;
    if (p.selects("cp.async.wait_group for one group after another")) {
      for (int i = 0; i < 4; ++i) commit_copy(own + i, p.inputs() + i);
      wait_for_all_but<3>();
      p.out[0] = own[0];
      wait_for_all_but<2>();
      p.out[1] = own[1];
      wait_for_all_but<1>();
      p.out[2] = own[2];
      wait_for_all_but<0>();
      p.out[3] = own[3];
    }
    if (p.selects("cp.async.commit_group in a ring of two, ending with an empty group")) {
      commit_copy(own, p.inputs());
      for (int i = 0; i < 4; ++i) {
        if (i < 3) {
          commit_copy(own + (i + 1) % 2, p.inputs() + i + 1);
        } else {
          asm volatile("cp.async.commit_group;" ::: "memory");
        }
        wait_for_all_but<1>();
        p.out[i] = own[i % 2];
      }
    }
  }

  static Rows inputs(const Form&) {
    Rows rows;
    for (int i = 0; i < 8 * kBlock; ++i) {
      rows.add({random_bits(), random_bits(), random_bits(), random_bits()});
    }
    return rows;
  }

  static void judge(const Case& c) {
    for (int i = 0; i < 4; ++i) c.expect_equal(c.out[i], c.before.inputs(c.row)[i]);
  }
};

int main(int argc, char** argv) {
  Suite suite(argc, argv);
  suite.check<Copies>();
  suite.check<Groups>();
  return suite.finish();
}
