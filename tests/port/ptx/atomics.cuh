// What the red and atom programs share. Each form runs on edge values, one thread to a cell, and
// then under contention, kBlock threads to a cell. Where the form's scope and space allow it, those
// threads come from many blocks.
#pragma once

#include <algorithm>

#include "floats.cuh"

// A row's inputs. Operands and cells take two words each.
enum AtomicInput {
  kOperand = 0,
  kReplacement = 2,  // For cas.
  kCell = 4,
  kTargetRow = 6,   // The row whose cell this thread updates.
  kByteOffset = 7,  // Within that cell.
  kInShared = 8,    // Whether the block works on copies of its cells in shared memory.
  kStride = 9,      // Rows from one contender to the next, or 0 for a cell of one's own.
  kAtomicInputs = 10,
};

// One thread's registers and addresses. T is the C++ type of a register.
template <class T>
struct Access {
  static constexpr int kCount = 16 / sizeof(T);
  static constexpr int kBits = 8 * sizeof(T);
  T b[kCount], c[kCount], old[kCount];
  char* global;
  char* generic;
  u32 shared;
  u64* own_copy;

  __device__ explicit Access(Probe& p) {
    __shared__ __align__(16) u64 copies[kBlock][2];
    const u64* in = p.inputs();
    for (int i = 0; i < kCount; ++i) {
      b[i] = from_bits<T>((i < kCount / 2 ? p.a : p.b) >> (i * kBits % 64));
      c[i] = from_bits<T>((i < kCount / 2 ? p.c : p.d) >> (i * kBits % 64));
      old[i] = 0;
    }
    char* copy = reinterpret_cast<char*>(copies[in[kTargetRow] % kBlock]) + in[kByteOffset];
    global = reinterpret_cast<char*>(p.inputs_of(in[kTargetRow]) + kCell) + in[kByteOffset];
    shared = shared_address(copy);
    generic = in[kInShared] ? copy : global;
    own_copy = copies[p.thread];
    for (int i = 0; i < 2 && in[kInShared]; ++i) own_copy[i] = in[kCell + i];
    __syncthreads();
  }

  __device__ void finish(Probe& p) const {
    __syncthreads();
    u64* in = p.inputs();
    for (int i = 0; i < 2 && in[kInShared]; ++i) in[kCell + i] = own_copy[i];
    for (int i = 0; i < kCount; ++i) p.out[i * kBits / 64] |= to_bits(old[i]) << (i * kBits % 64);
  }
};

// X(form, R, address) issues one form, with `at` as its Access. SPACES is one of the next two.
#define IN_GLOBAL(X, head, tail, R) \
  X(head tail, R, "l"(at.generic)) X(head ".global" tail, R, "l"(at.global))
#define IN_ANY_SPACE(X, head, tail, R) \
  IN_GLOBAL(X, head, tail, R) X(head ".shared" tail, R, "r"(at.shared))
#define AT_EACH_SCOPE(SPACES, X, head, tail, R) \
  SPACES(X, head ".cta", tail, R)               \
  SPACES(X, head ".cluster", tail, R)           \
  SPACES(X, head ".gpu", tail, R)               \
  SPACES(X, head ".sys", tail, R)
#define EVERY_RED(SPACES, X, tail, R)              \
  SPACES(X, "red", tail, R)                        \
  AT_EACH_SCOPE(SPACES, X, "red.relaxed", tail, R) \
  AT_EACH_SCOPE(SPACES, X, "red.release", tail, R)
#define EVERY_ATOM(SPACES, X, tail, R)              \
  SPACES(X, "atom", tail, R)                        \
  AT_EACH_SCOPE(SPACES, X, "atom.relaxed", tail, R) \
  AT_EACH_SCOPE(SPACES, X, "atom.acquire", tail, R) \
  AT_EACH_SCOPE(SPACES, X, "atom.release", tail, R) \
  AT_EACH_SCOPE(SPACES, X, "atom.acq_rel", tail, R)

// With SAMPLED, only add.u32 comes in every order and scope, which leaves an eighth of the forms.
#ifdef SAMPLED
#define EACH_RED(SPACES, X, tail, R) SPACES(X, "red", tail, R)
#define EACH_ATOM(SPACES, X, tail, R) SPACES(X, "atom", tail, R)
#else
#define EACH_RED EVERY_RED
#define EACH_ATOM EVERY_ATOM
#endif

__device__ inline u64 evict_last_policy() {
  u64 policy;
  asm("createpolicy.fractional.L2::evict_last.b64 %0, 1.0;" : "=l"(policy));
  return policy;
}

// The operation of one form on one element.
class AtomicModel {
 public:
  explicit AtomicModel(const Form& form)
      : type(form.type()), elements(form.vector_length() * type.lanes) {
    const char* names[] = {"and", "or", "xor", "add", "min", "max", "inc", "dec", "exch", "cas"};
    for (int i = 0; i <= kCas; ++i) {
      if (form.has(names[i])) op = static_cast<Op>(i);
    }
    type.lanes = 1;
  }

  u128 element(u128 word, int index) const {
    return type.bits == 128 ? word : field(word, index, type.bits);
  }
  bool commutes() const { return op != kExch && op != kCas; }

  u128 apply(u128 old, u128 b, u128 c, bool in_shared) const {
    switch (op) {
      case kAnd: return old & b;
      case kOr: return old | b;
      case kXor: return old ^ b;
      case kInc: return old >= b ? 0 : old + 1;
      case kDec: return old == 0 || old > b ? b : old - 1;
      case kExch: return b;
      case kCas: return old == b ? c : old;
      case kAdd: return type.is_float() ? add_floats(old, b, in_shared) : element(old + b, 0);
      default:
        if (type.is_float()) return extremum(type, old, b, op == kMax);
        return (type.read(old) < type.read(b)) == (op == kMax) ? b : old;
    }
  }

  // Open: what min and max make of a NaN, and of two zeros.
  bool is_open(u64 old, u64 b) const {
    if (!type.is_float() || op == kAdd) return false;
    return decode(type, old).is_nan() || decode(type, b).is_nan() || magnitude(type, old | b) == 0;
  }

  // Operands whose combined effect is the same in any order, and shows a lost update.
  u128 contending_operand(int contender) const {
    const int share = type.bits < kBlock ? kBlock / type.bits : 1;
    const u128 own_bit = u128{contender % share == 0} << (contender / share);
    if (op == kAnd) return element(~own_bit, 0);
    if (op == kOr) return own_bit;
    if (op == kInc || op == kDec) return 36;
    if (op == kCas) return token(contender);
    if (!type.is_float()) return random_element();
    // No partial sum is above 256, so that even bf16 holds it exactly.
    return op == kAdd ? encode(type, Real::of(1 + random_bits(1))) : random_float(type, -8, 8);
  }

  u128 contended_start() const {
    if (op == kAnd) return ones(type.bits);
    return op == kCas ? token(0) : op == kOr || type.is_float() ? 0 : random_element();
  }

  // The three values that contenders for a cas pass around.
  u128 token(int turn) const { return element(~u128{0} / 0xff * (turn % 3 + 1), 0); }

  Type type;
  int elements;

 private:
  enum Op { kAnd, kOr, kXor, kAdd, kMin, kMax, kInc, kDec, kExch, kCas };

  u128 random_element() const { return element(u128{random_bits()} << 64 | random_bits(), 0); }

  u64 add_floats(u64 x, u64 y, bool in_shared) const {
    const bool flushes = type.bits == 32 && !in_shared;
    const u64 total = encode(type, sum(decode(type, x, flushes), decode(type, y, flushes)));
    return flushes ? flush(type, total) : total;
  }

  Op op = kAnd;
};

struct AtomicFamily : Family {
  static u128 load(const u64* words) { return u128{words[1]} << 64 | words[0]; }
  static void store(u64* words, u128 value) {
    words[0] = static_cast<u64>(value);
    words[1] = static_cast<u64>(value >> 64);
  }

  // Adds a thread that updates `target`. The bytes of its own cell around `start` are random.
  static void add_thread(Rows& rows, const AtomicModel& model, u128 start, u128 operand,
                         u128 replacement, int target, int stride, bool in_shared) {
    const int bits = model.elements * model.type.bits;
    const int shift = target * bits % 128;
    const u128 around = u128{random_bits()} << 64 | random_bits();
    const u128 mask = ~u128{0} >> (128 - bits) << shift;
    u64* in = rows.add();
    store(in + kOperand, operand);
    store(in + kReplacement, replacement);
    store(in + kCell, (around & ~mask) | (start << shift & mask));
    in[kTargetRow] = target;
    in[kByteOffset] = shift / 8;
    in[kInShared] = in_shared;
    in[kStride] = stride;
  }

  static void add_edge_cases(Rows& rows, const AtomicModel& model, bool in_shared) {
    const int bits = model.type.bits;
    std::vector<u128> values;
    if (bits == 128) {
      values = {0, 1, u128{1} << 64, ~u128{0}};
    } else {
      for (u64 value : edges(model.type)) values.push_back(value);
    }
    const size_t count = values.size();
    for (size_t pair = 0; pair < count * count || rows.size() % kBlock != 0;) {
      u128 start = 0;
      u128 operand = 0;
      for (int i = 0; i < model.elements; ++i, ++pair) {
        start |= values[pair / count % count] << (i * bits);
        operand |= values[pair % count] << (i * bits);
      }
      add_thread(rows, model, start, operand, model.token(1), rows.size(), 0, in_shared);
    }
  }

  static void add_contention(Rows& rows, const AtomicModel& model, int blocks, bool across_blocks,
                             bool in_shared) {
    const int first = rows.size();
    for (int thread = 0; thread < blocks * kBlock; ++thread) {
      const int contender = across_blocks ? thread / blocks : thread % kBlock;
      const int target = first + (across_blocks ? thread % blocks : thread - contender);
      u128 start = 0;
      u128 operand = 0;
      for (int i = 0; i < model.elements; ++i) {
        if (contender == 0) start |= model.contended_start() << (i * model.type.bits);
        operand |= model.contending_operand(contender) << (i * model.type.bits);
      }
      add_thread(rows, model, start, operand, model.token(contender + 1), target,
                 across_blocks ? blocks : 1, in_shared);
    }
  }

  static Rows inputs(const Form& form) {
    const AtomicModel model(form);
    const bool one_block = form.has("cta") || form.has("cluster");  // No launch has clusters.
    const bool has_scope = one_block || form.has("gpu") || form.has("sys");
    Rows rows(kAtomicInputs);
    // A generic address is tried in both spaces.
    if (!form.mentions(".shared")) {
      add_edge_cases(rows, model, false);
      // The forms without a scope get enough blocks to overlap in time on a CPU.
      add_contention(rows, model, one_block ? 1 : has_scope ? 4 : 128, !one_block, false);
    }
    if (!form.has("global") && form.vector_length() == 1) {
      add_edge_cases(rows, model, true);
      add_contention(rows, model, 2, false, true);
    }
    return rows;
  }

  static void expect_wide(const Case& c, u128 actual, u128 expected) {
    c.expect_equal(static_cast<u64>(actual), static_cast<u64>(expected));
    if ((actual | expected) >> 64 != 0) c.expect_equal(actual >> 64, expected >> 64);
  }

  static void judge_element(const Case& c, const AtomicModel& model, int index, u128 start,
                            u128 end) {
    const u64* own = c.before.inputs(c.row);
    const int contenders = own[kStride] == 0 ? 1 : kBlock;
    if (contenders == 1 && c.form.is("atom")) {
      expect_wide(c, model.element(load(c.out), index), start);
    }
    if (model.is_open(start, model.element(load(own + kOperand), index))) return;

    // In a serial order, each value written is read by the next thread or left in the cell.
    std::vector<u128> written = {start};
    std::vector<u128> read = {end};
    u128 folded = start;
    for (int i = 0; i < contenders; ++i) {
      const int row = c.row + i * static_cast<int>(own[kStride]);
      const u128 b = model.element(load(c.before.inputs(row) + kOperand), index);
      const u128 replacement = load(c.before.inputs(row) + kReplacement);
      folded = model.apply(folded, b, replacement, own[kInShared]);
      if (contenders == 1 || !c.form.is("atom")) continue;
      read.push_back(model.element(load(c.after.outputs(row)), index));
      written.push_back(model.apply(read.back(), b, replacement, own[kInShared]));
    }
    if (model.type.is_float()) {
      expect_float(c, model.type, end, folded);
    } else if (contenders == 1 || model.commutes()) {
      expect_wide(c, end, folded);
    }
    if (read.size() == 1) return;
    std::sort(written.begin(), written.end());
    std::sort(read.begin(), read.end());
    for (size_t i = 0; i < read.size(); ++i) expect_wide(c, read[i], written[i]);
  }

  static void judge(const Case& c) {
    const u64* own = c.before.inputs(c.row);
    const u128 start = load(own + kCell);
    const u128 end = load(c.after.inputs(c.row) + kCell);
    if (own[kTargetRow] != static_cast<u64>(c.row)) return expect_wide(c, end, start);

    const AtomicModel model(c.form);
    const int shift = 8 * static_cast<int>(own[kByteOffset]);
    const u128 mask = ~u128{0} >> (128 - model.elements * model.type.bits) << shift;
    expect_wide(c, end & ~mask, start & ~mask);
    // A failure prints the cell as the first two inputs and the operand as the other two.
    const Case shown{c.form,     c.before,       c.after, c.verdict, c.row,
                     own[kCell], own[kCell + 1], c.a,     c.b,       c.out};
    for (int i = 0; i < model.elements; ++i) {
      judge_element(shown, model, i, model.element(start >> shift, i),
                    model.element(end >> shift, i));
    }
  }
};

// A family whose forms have registers of type T and are listed by Forms::run(p, at).
template <class T, class Forms>
struct Atomics : AtomicFamily {
  static __device__ void run(Probe& p) {
    Access<T> at(p);
    Forms::run(p, at);
    at.finish(p);
  }
};
