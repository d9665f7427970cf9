// Runs families of instruction forms on the device and judges them on the host.
//
// A family is a struct that derives from Family and has three functions:
//
//   static __device__ void run(Probe& p);    lists the forms; a launch executes one of them
//   static Rows inputs(const Form& form);    one row of operands for each thread
//   static void judge(const Case& c);        compares one thread's results with a model
//
// Each family is one kernel, and a SYCL driver's time grows with the square of a kernel's size, so
// long lists are split among families that share a model.
//
// The host learns a form's name by running it once on zeros, so that the list is written only once.
#pragma once

#include <cuda_runtime.h>

#include <cstdio>
#include <initializer_list>

#include "form.h"

constexpr int kBlock = 128;
constexpr int kWarp = 32;
constexpr int kOutputs = 4;
constexpr int kMostInputs = 16;
constexpr int kLongestName = 128;

// A thread's row is kOutputs words of results and then its inputs. Both start on 16 bytes.
struct Launch {
  int form;
  int row_words;
  u64* rows;
  char* name;
};

// One thread's view of a launch.
struct Probe {
  Launch launch;
  int thread;  // In its block.
  int row;
  u64 a, b, c, d;  // The first four inputs.
  u64 out[kOutputs];
  int forms_passed;
  const char* name;

  __device__ u64* inputs_of(u64 other_row) const {
    return launch.rows + other_row * launch.row_words + kOutputs;
  }
  __device__ u64* inputs() const { return inputs_of(row); }

  // True for the one form that this launch executes, and so the same in all threads.
  __device__ bool selects(const char* form) {
    if (forms_passed++ != launch.form) return false;
    name = form;
    return true;
  }
};

// The C++ type for each constraint letter of an asm operand.
namespace reg {
using h = u16;
using r = u32;
using l = u64;
using f = float;
using d = double;
}  // namespace reg

template <class T>
__device__ T from_bits(u64 bits) {
  return static_cast<T>(bits);
}
template <>
__device__ inline float from_bits<float>(u64 bits) {
  return __uint_as_float(static_cast<u32>(bits));
}
template <>
__device__ inline double from_bits<double>(u64 bits) {
  return __longlong_as_double(static_cast<s64>(bits));
}

__device__ inline u64 to_bits(u16 x) { return x; }
__device__ inline u64 to_bits(u32 x) { return x; }
__device__ inline u64 to_bits(u64 x) { return x; }
__device__ inline u64 to_bits(float x) { return __float_as_uint(x); }
__device__ inline u64 to_bits(double x) { return static_cast<u64>(__double_as_longlong(x)); }

// Makes four registers the results.
template <class T>
__device__ void keep(Probe& p, const T (&x)[4]) {
  p.out[0] = to_bits(x[0]);
  p.out[1] = to_bits(x[1]);
  p.out[2] = to_bits(x[2]);
  p.out[3] = to_bits(x[3]);
}

__device__ inline u32 shared_address(const void* pointer) {
  return static_cast<u32>(__cvta_generic_to_shared(pointer));
}

// In these macros D, A, B and C are constraint letters, and `p` is the Probe.
#define IN(A, bits) #A(from_bits<reg::A>(bits))

#define FORM(name, text, D, ...)                       \
  if (p.selects(name)) {                               \
    reg::D result;                                     \
    asm volatile(text : "=" #D(result) : __VA_ARGS__); \
    p.out[0] = to_bits(result);                        \
  }

#define UNARY(op, D, A) FORM(op, op " %0, %1;", D, IN(A, p.a))
#define BINARY(op, D, A, B) FORM(op, op " %0, %1, %2;", D, IN(A, p.a), IN(B, p.b))
#define TERNARY(op, D, A, B, C) \
  FORM(op, op " %0, %1, %2, %3;", D, IN(A, p.a), IN(B, p.b), IN(C, p.c))

template <class F>
__global__ void run_form(Launch launch) {
  const int block = (blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
  Probe p{};
  p.launch = launch;
  p.thread = (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
  p.row = block * kBlock + p.thread;
  p.a = p.inputs()[0];
  p.b = p.inputs()[1];
  p.c = p.inputs()[2];
  p.d = p.inputs()[3];
  p.name = "";
  F::run(p);
  for (int i = 0; i < kOutputs; ++i) launch.rows[p.row * launch.row_words + i] = p.out[i];
  if (p.row == 0) {
    int length = 0;
    for (; p.name[length] != 0 && length < kLongestName - 1; ++length) {
      launch.name[length] = p.name[length];
    }
    launch.name[length] = 0;
  }
}

// The host's copy of a launch's rows.
class Rows {
 public:
  explicit Rows(int inputs = 4) : row_words_(kOutputs + inputs) {}

  // Inputs that are not given are zero. The pointer to them lasts until the next call.
  u64* add(std::initializer_list<u64> values = {}) {
    words_.resize(words_.size() + row_words_);
    u64* row = inputs(size() - 1);
    int i = 0;
    for (u64 value : values) row[i++] = value;
    return row;
  }
  void fill_last_block() {
    while (size() % kBlock != 0) add();
  }

  int size() const { return static_cast<int>(words_.size()) / row_words_; }
  int row_words() const { return row_words_; }
  size_t bytes() const { return words_.size() * sizeof(u64); }
  u64* data() { return words_.data(); }
  u64* inputs(int row) { return data() + row * row_words_ + kOutputs; }
  const u64* inputs(int row) const { return outputs(row) + kOutputs; }
  const u64* outputs(int row) const { return words_.data() + row * row_words_; }

 private:
  int row_words_;
  std::vector<u64> words_;
};

using Column = std::vector<u64>;

inline Rows every_combination(const Column& as, const Column& bs = {0}, const Column& cs = {0},
                              const Column& ds = {0}) {
  Rows rows;
  for (u64 a : as) {
    for (u64 b : bs) {
      for (u64 c : cs) {
        for (u64 d : ds) rows.add({a, b, c, d});
      }
    }
  }
  return rows;
}

// The same sequence in every run: the high halves of Knuth's 64-bit linear congruence.
inline u64 random_bits(int bits = 64) {
  static u64 state = 1;
  u64 word = 0;
  for (int half = 0; half < 2; ++half) {
    state = state * 6364136223846793005ull + 1442695040888963407ull;
    word = word << 32 | state >> 32;
  }
  return word & ones(bits);
}

// Gives a packed type's second lane the same values as its first, in another order.
inline Column in_each_lane(Type type, const Column& values) {
  Column packed = values;
  for (size_t i = 0; type.lanes == 2 && i < values.size(); ++i) {
    packed[i] |= values[(i + values.size() / 3) % values.size()] << type.bits;
  }
  return packed;
}

inline Column integer_edges(Type type) {
  const u64 all = ones(type.bits);
  const u64 top = all / 2 + 1;
  const u64 half = ones(type.bits / 2);
  return in_each_lane(type, {0, 1, 2, 7, half, half + 1, top - 1, top, top + 1, all - 6, all - 1,
                             all, 0x5a3c96e17b80d24full & all, 0xc3a5817ef00f9db2ull & all});
}

struct Verdict {
  long assertions = 0;
  long failures = 0;
};

// One thread's inputs and results.
struct Case {
  const Form& form;
  const Rows& before;
  const Rows& after;
  Verdict& verdict;
  int row;
  u64 a, b, c, d;
  const u64* out;

  int lane() const { return row % kWarp; }
  const u64* inputs_of_lane(int other) const { return before.inputs(row - lane() + other); }

  void expect_that(bool holds, u64 actual, const char* expected) const {
    ++verdict.assertions;
    if (holds || ++verdict.failures > 4) return;
    std::printf("FAILED %s: thread %d, inputs %#llx %#llx %#llx %#llx: expected %s, got %#llx\n",
                form.text(), row, a, b, c, d, expected, actual);
  }

  void expect_equal(u64 actual, u64 expected) const {
    char text[24] = "";
    if (actual != expected) std::snprintf(text, sizeof text, "%#llx", expected);
    expect_that(actual == expected, actual, text);
  }

  // The first result is the low `bits` of `expected`.
  void expect(s128 expected, int bits = 32) const {
    expect_equal(out[0], static_cast<u64>(expected) & ones(bits));
  }
};

struct Family {
  static dim3 block() { return dim3(kBlock); }
  static dim3 grid(int blocks) { return dim3(blocks); }
  static constexpr int kDynamicSharedBytes = 0;
};

// A family whose forms state their own answers, as literals beside the instruction.
struct LiteralFamily : Family {
  static __device__ void expect(Probe& p, u64 actual, u64 expected, u64 second_actual = 0,
                                u64 second_expected = 0) {
    p.out[0] = actual;
    p.out[1] = ~expected;  // Inverted, so that results that were never written differ.
    p.out[2] = second_actual;
    p.out[3] = ~second_expected;
  }
  static Rows inputs(const Form&) { return every_combination({0}); }
  static void judge(const Case& c) {
    c.expect_equal(c.out[0], ~c.out[1]);
    c.expect_equal(c.out[2], ~c.out[3]);
  }
};

// A program: checks families and counts their forms. With --list it also prints each form.
class Suite {
 public:
  Suite(int argc, char** argv) : program_(argv[0]), list_(argc > 1) {
    if (argc > 2 || (list_ && std::strcmp(argv[1], "--list") != 0)) {
      std::printf("usage: %s [--list]\n", program_);
      std::exit(2);
    }
    require(cudaMalloc(&name_, kLongestName), "finding a device");
  }

  template <class F>
  void check() {
    for (int index = 0;; ++index) {
      Rows zeros(kMostInputs);
      zeros.add();
      zeros.fill_last_block();
      run<F>(index, zeros, "reading a form's name");
      char name[kLongestName];
      require(cudaMemcpy(name, name_, sizeof name, cudaMemcpyDeviceToHost), "reading a name");
      if (name[0] == 0) return;
      if (list_) std::printf("%s\n", name);

      const Form form(name);
      Rows before = F::inputs(form);
      before.fill_last_block();
      Rows after = before;
      run<F>(index, after, name);
      judge(form, before, after, F::judge);
    }
  }

  // Prints the count and returns the exit status.
  int finish() {
    require(cudaFree(rows_), "freeing memory");
    require(cudaFree(name_), "freeing memory");
    std::printf("%s: %d forms checked with %ld assertions, %d failed\n", program_, forms_,
                assertions_, failed_);
    return failed_ == 0 && forms_ > 0 ? 0 : 1;
  }

 private:
  void require(cudaError_t status, const char* doing) const {
    if (status == cudaSuccess) return;
    std::printf("%s: %s: %s (it needs a device of compute capability 9.0 or later)\n", program_,
                doing, cudaGetErrorString(status));
    std::exit(2);
  }

  template <class F>
  void run(int form, Rows& rows, const char* doing) {
    if (rows.bytes() > capacity_) {
      require(cudaFree(rows_), doing);
      capacity_ = rows.bytes();
      require(cudaMalloc(&rows_, capacity_), doing);
    }
    require(cudaMemcpy(rows_, rows.data(), rows.bytes(), cudaMemcpyHostToDevice), doing);
    const Launch launch{form, rows.row_words(), rows_, name_};
    run_form<F><<<F::grid(rows.size() / kBlock), F::block(), F::kDynamicSharedBytes>>>(launch);
    require(cudaGetLastError(), doing);
    require(cudaMemcpy(rows.data(), rows_, rows.bytes(), cudaMemcpyDeviceToHost), doing);
  }

  void judge(const Form& form, const Rows& before, const Rows& after, void (*model)(const Case&)) {
    Verdict verdict;
    for (int row = 0; row < before.size(); ++row) {
      const u64* in = before.inputs(row);
      model({form, before, after, verdict, row, in[0], in[1], in[2], in[3], after.outputs(row)});
    }
    ++forms_;
    assertions_ += verdict.assertions;
    if (verdict.failures > 0 || verdict.assertions == 0) {
      ++failed_;
      std::printf("FAILED %s: %ld of %ld assertions\n", form.text(), verdict.failures,
                  verdict.assertions);
    }
  }

  const char* program_;
  bool list_;
  char* name_ = nullptr;
  u64* rows_ = nullptr;
  size_t capacity_ = 0;
  int forms_ = 0;
  int failed_ = 0;
  long assertions_ = 0;
};
