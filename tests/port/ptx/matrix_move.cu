// ldmatrix, stmatrix and movmatrix with their exact lane layouts.
//
// Lane 8m + r supplies the address of row r of matrix m. In register m, half j of a lane is the
// element at row lane / 4, column 2 * (lane % 4) + j; with .trans, rows and columns swap.
#include "harness.cuh"

#define LOAD(op, registers, address)                              \
  if (p.selects(op)) {                                            \
    asm volatile(op " " registers ", [%4];"                       \
                 : "+r"(x[0]), "+r"(x[1]), "+r"(x[2]), "+r"(x[3]) \
                 : address                                        \
                 : "memory");                                     \
  }
#define STORE(op, registers, address)                                                             \
  if (p.selects(op)) {                                                                            \
    asm volatile(op " [%4], " registers ";" ::"r"(x[0]), "r"(x[1]), "r"(x[2]), "r"(x[3]), address \
                 : "memory");                                                                     \
  }
#define EACH_COUNT(X, op, tail, address)                         \
  X(op ".sync.aligned.m8n8.x1" tail ".b16", "{%0}", address)     \
  X(op ".sync.aligned.m8n8.x2" tail ".b16", "{%0, %1}", address) \
  X(op ".sync.aligned.m8n8.x4" tail ".b16", "{%0, %1, %2, %3}", address)
#define EACH_FORM(X, op)                                       \
  EACH_COUNT(X, op, ".shared", "r"(shared_address(row)))       \
  EACH_COUNT(X, op, ".trans.shared", "r"(shared_address(row))) \
  EACH_COUNT(X, op, "", "l"(row))                              \
  EACH_COUNT(X, op, ".trans.shared::cta", "r"(shared_address(row)))

// Inputs a and b are 16 bytes of data. A thread owns one row of shared memory, and supplies the
// address of the row that lane (its own ^ input c) owns.
struct MatrixFamily : Family {
  static Rows inputs(const Form&) {
    Rows rows;
    for (u64 scramble : {0, 5, 19, 31}) {
      for (int lane = 0; lane < kWarp; ++lane) rows.add({random_bits(), random_bits(), scramble});
    }
    return rows;
  }

  static int matrices(const Form& form) { return form.has("x4") ? 4 : form.has("x2") ? 2 : 1; }
  static u64 half(const u64* data, int index) { return field(data[index / 4], index % 4, 16); }
};

struct Loads : MatrixFamily {
  static __device__ void run(Probe& p) {
    __shared__ __align__(16) u64 rows[kBlock][2];
    rows[p.thread][0] = p.a;
    rows[p.thread][1] = p.b;
    __syncwarp();
    const u64* row = rows[p.thread ^ p.c];
    u32 x[4] = {};
    EACH_FORM(LOAD, "ldmatrix");
    LOAD("ldmatrix.sync.aligned.x4.trans.m8n8.shared.b16", "{%0, %1, %2, %3}",
         "r"(shared_address(row)));
    for (int i = 0; i < 4; ++i) p.out[i] = x[i];
  }

  static void judge(const Case& c) {
    for (int m = 0; m < matrices(c.form); ++m) {
      for (int j = 0; j < 2; ++j) {
        const int across = c.lane() / 4;
        const int along = c.lane() % 4 * 2 + j;
        const bool swap = c.form.has("trans");
        const u64* row = c.inputs_of_lane((8 * m + (swap ? along : across)) ^ c.c);
        c.expect_equal(field(c.out[m], j, 16), half(row, swap ? across : along));
      }
    }
  }
};

struct Stores : MatrixFamily {
  static constexpr u64 kUntouched = 0xeeeeeeeeeeeeeeee;

  static __device__ void run(Probe& p) {
    __shared__ __align__(16) u64 rows[kBlock][2];
    rows[p.thread][0] = kUntouched;
    rows[p.thread][1] = kUntouched;
    __syncwarp();
    u64* row = rows[p.thread ^ p.c];
    const u32 x[4] = {u32(p.a), u32(p.a >> 32), u32(p.b), u32(p.b >> 32)};
    EACH_FORM(STORE, "stmatrix");
    __syncwarp();
    p.out[0] = rows[p.thread][0];
    p.out[1] = rows[p.thread][1];
  }

  static void judge(const Case& c) {
    const int supplier = c.lane() ^ static_cast<int>(c.c);
    const int m = supplier / 8;
    for (int column = 0; column < 8; ++column) {
      const int across = c.form.has("trans") ? column : supplier % 8;
      const int along = c.form.has("trans") ? supplier % 8 : column;
      const u64 stored = half(c.inputs_of_lane(4 * across + along / 2), 2 * m + along % 2);
      c.expect_equal(half(c.out, column), m < matrices(c.form) ? stored : kUntouched & 0xffff);
    }
  }
};

struct Transposes : MatrixFamily {
  static __device__ void run(Probe& p) { UNARY("movmatrix.sync.aligned.m8n8.trans.b16", r, r); }

  static void judge(const Case& c) {
    const int column = c.lane() / 4;
    for (int j = 0; j < 2; ++j) {
      const int row = c.lane() % 4 * 2 + j;
      c.expect_equal(half(c.out, j), half(c.inputs_of_lane(4 * row + column / 2), column % 2));
    }
  }
};

int main(int argc, char** argv) {
  Suite suite(argc, argv);
  suite.check<Loads>();
  suite.check<Stores>();
  suite.check<Transposes>();
  return suite.finish();
}
