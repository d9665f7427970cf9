#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>

#include "backend/gating.h"
#include "backend/profile.h"
#include "backend/step.h"
#include "backend/weights.h"
#include "weft/error.h"

namespace weft {

// Device memory that only the back end that made it can look into. It must not outlive that.
class Resource {
 public:
  Resource() = default;
  Resource(const Resource&) = delete;
  virtual ~Resource() = default;
};
class Buffer : public Resource {};     // Rows of floats, or the pool of pages.
class Matrix : public Resource {};     // Weights for products.
class Stack : public Resource {};      // A matrix for each expert.
class Embedding : public Resource {};  // Weights for look-ups.

// y = matrix x + bias
struct Linear {
  const Matrix* matrix = nullptr;
  const Buffer* bias = nullptr;
};

// The same for each expert. The bias is [experts][rows].
struct StackedLinear {
  const Stack* matrices = nullptr;
  const Buffer* bias = nullptr;
};

// RMS normalisation. Without a weight there is none.
struct Norm {
  const Buffer* weight = nullptr;
  float epsilon = 0;
};

struct HeadShape {
  int heads = 0;
  int kv_heads = 0;
  int head_size = 0;  // A multiple of kHeadSizeMultiple.
};
inline constexpr int kHeadSizeMultiple = 16;

// A gated delta-rule layer, with a short causal convolution before it.
struct RecurrentShape {
  int key_heads = 0;
  int value_heads = 0;  // A multiple of key_heads.
  int key_size = 0;
  int value_size = 0;  // A multiple of kHeadSizeMultiple.
  int taps = 0;        // Of the convolution.
};

// The operations. Buffers hold dense rows, one for each row of the step unless `rows` is given.
namespace op {

struct Embed {
  const Embedding* table;
  Buffer* out;
  float scale = 1;
};

// Each row gets scale * cos(position * frequency) for every frequency, and then the sines.
struct RotaryTable {
  const Buffer* frequencies;
  int pairs;
  float scale;
  Buffer* out;
};

struct Projection {
  Linear linear;
  Buffer* out;
  float soft_cap = 0;  // If positive, y becomes soft_cap * tanh(y / soft_cap).
};
inline constexpr int kMaxProjections = 4;

// out = linear(norm(in)), for up to kMaxProjections projections of one input.
struct Project {
  int rows;
  const Buffer* in;
  Norm norm;
  std::span<const Projection> projections;
  bool accumulate = false;  // Adds to `out`: a residual connection.
};

// Some consecutive columns of each row of a buffer.
struct Columns {
  const Buffer* buffer = nullptr;
  int width = 0;  // Of a whole row.
  int first = 0;
};

// out = gating(gate(norm(in)), up(norm(in)))
struct GatedProject {
  int rows;
  const Buffer* in;
  Norm norm;
  Linear gate;
  Linear up;
  Buffer* out;
  Gating gating;
  Columns given_up;  // Takes the place of up(...) when `up` has no matrix.
};

// A mixture of experts. Each row takes the `chosen` experts with the largest router logits, ties
// going to the lower index, and adds their results in that order:
//
//     out = sum of weight * down(gating(gate(norm(in)), up(norm(in))))
//
// The weights are a softmax of the logits. A row with a logit that is not a number gives NaN.
struct MixExperts {
  int rows;
  const Buffer* in;
  Norm norm;
  const Buffer* router_logits;  // [rows][experts]
  int chosen;                   // From 1 to the number of experts.
  StackedLinear gate;
  StackedLinear up;
  StackedLinear down;
  Buffer* out;  // As wide as `in`, which it may be.
  Gating gating;
  bool renormalize = true;                // The softmax is over the chosen alone, not over all.
  const Buffer* expert_scales = nullptr;  // By expert: a further factor of its weight.
  bool accumulate = false;
};

// out = (base + norm(in) * sigmoid(gate)) * scale. A part that is not given is left out, and `out`
// may be `in` or `base`.
struct Add {
  int rows;
  int width;
  const Buffer* base;
  const Buffer* in;
  Norm norm;
  Buffer* out;
  const Buffer* gate = nullptr;  // One float a row.
  float scale = 1;
};

// Multiplies queries by 1 + beta * ln(1 + floor(position / period)). A period of 0 is none.
struct QueryGrowth {
  float beta = 0;
  int period = 0;
};

// Normalises and rotates each head of q and k in place, pairing element i with i + pairs. Then
// rounds k and v to the cache's type and writes them to their pages.
struct RotateAndStore {
  int layer;
  HeadShape shape;
  Buffer* q;
  Buffer* k;        // Null in a layer that attends to another's pages: nothing is stored.
  const Buffer* v;  // Null takes k as it is before its norm and rotation.
  Norm q_norm;
  Norm k_norm;
  const Buffer* rotary_table;
  int pairs;
  Buffer* pool;
  Norm v_norm;
  QueryGrowth query_growth;
};

// Causal attention over the pages, which already hold this step's K and V. Pages that are wholly
// outside the window are not read.
struct Attend {
  int layer;  // Whose pages are read.
  HeadShape shape;
  const Buffer* q;
  const Buffer* pool;
  float scale;
  int window = 0;  // Counts the token itself; 0 is the whole context.
  Buffer* out;
  float soft_cap = 0;  // If positive, a scaled score s becomes soft_cap * tanh(s / soft_cap).
  const Buffer* sinks = nullptr;  // By head: one more score in the softmax, whose value is zero.
  const Buffer* gate = nullptr;   // Shaped like `out`, which is multiplied by its sigmoid.
};

// A gated delta-rule layer between its projections. It starts from StepSequence::state and writes
// StepSequence::saves. For each token and value head, with S of [key_size][value_size]:
//
//     q, k, v = silu(convolution of qkv over the last `taps` tokens)
//     q, k    = x / sqrt(sum of x^2 + 1e-6), and then q /= sqrt(key_size)
//     S      *= exp(decay_rates * softplus(decay + decay_bias))
//     S      += outer(k, (v - k S) * sigmoid(strength))
//     out     = norm(q S) * silu(gate)
struct Recur {
  int layer;
  RecurrentShape shape;
  const Buffer* qkv;          // A row is all heads of q, then of k, then of v.
  const Buffer* gate;         // [rows][value_heads][value_size], as is `out`.
  const Buffer* decay;        // [rows][value_heads]
  const Buffer* strength;     // [rows][value_heads]
  const Buffer* convolution;  // [channels of qkv][taps], the last tap for the token itself.
  const Buffer* decay_rates;  // By value head; negative.
  const Buffer* decay_bias;   // By value head.
  Norm norm;                  // Of value_size.
  Buffer* pool;
  Buffer* out;
  // Value head h takes key head h % key_heads, as in GGUF, and not h / (value_heads / key_heads).
  bool tiled_heads = false;
};

// Moves the step's output rows to the front, in order.
struct KeepOutputRows {
  Buffer* buffer;
  int width;
};

// Chooses a token for each output row.
struct Sample {
  const Buffer* logits;
  int vocabulary;
  std::span<const SampleRow> rows;
};

}  // namespace op

// Names a step that has been queued.
enum class StepTicket : uint64_t {};

// One device. Operations are queued between begin_step and end_step and run in order, perhaps
// later: only wait and read block. Host memory passed to a step must stay as it is until
// end_step returns, and is not read after that. Two steps may be outstanding at a time.
class Backend {
 public:
  Backend() = default;
  Backend(const Backend&) = delete;
  virtual ~Backend() = default;

  // The device and the kernel path, in one line.
  virtual std::string description() const = 0;
  // Equal for two back ends only if they write the same bytes to pages. It keys stored pages.
  virtual std::string numerics() const = 0;
  // Whether decode steps are recorded and replayed, so that padding a batch to a recorded size
  // pays.
  virtual bool replays_graphs() const { return false; }
  // Whether end_step returns while the step still runs, so that planning the next one early pays.
  virtual bool is_asynchronous() const { return false; }
  // Whether it has memory of its own: nothing runs from the file, and `allocate` takes all of its
  // bytes at once. It also gets larger steps by default.
  virtual bool is_gpu() const { return false; }
  // Whether it compiles a kernel when it first needs it, so that rehearsing steps at load pays.
  virtual bool compiles_kernels() const { return false; }

  virtual size_t free_memory() const = 0;
  virtual size_t largest_allocation() const { return SIZE_MAX; }
  // Device memory that a matrix takes: as a copy laid out for speed, or run in place.
  virtual size_t matrix_bytes(const MatrixSource& source, bool repack) const = 0;
  // The same for an embedding, which may be left in the file.
  virtual size_t embedding_bytes(const MatrixSource& /*source*/) const { return 0; }
  // For kPageTokens tokens. The page of a longer block is several of these in a row.
  virtual size_t page_bytes(const HeadShape& shape) const = 0;
  virtual size_t state_bytes(const RecurrentShape& shape) const = 0;

  virtual std::unique_ptr<Matrix> load_matrix(const MatrixSource& source, bool repack) = 0;
  // The sources have one shape, and one type to be kept in. It takes the sum of their matrix_bytes.
  virtual std::unique_ptr<Stack> load_stack(std::span<const MatrixSource> sources, bool repack) = 0;
  virtual std::unique_ptr<Embedding> load_embedding(const MatrixSource& source, bool repack) = 0;
  virtual std::unique_ptr<Buffer> load_floats(std::span<const float> values) = 0;
  virtual std::unique_ptr<Buffer> allocate(size_t bytes) = 0;

  virtual void begin_step(const StepInput& input) = 0;
  virtual void run(const op::Embed& op) = 0;
  virtual void run(const op::RotaryTable& op) = 0;
  virtual void run(const op::Project& op) = 0;
  virtual void run(const op::GatedProject& op) = 0;
  virtual void run(const op::MixExperts& op) = 0;
  virtual void run(const op::Add& op) = 0;
  virtual void run(const op::RotateAndStore& op) = 0;
  virtual void run(const op::Attend& op) = 0;
  virtual void run(const op::Recur& op) = 0;
  virtual void run(const op::KeepOutputRows& op) = 0;
  virtual void run(const op::Sample& op) = 0;
  virtual StepTicket end_step() = 0;

  // The tokens that the step chose. They stay valid until the step after the next one begins.
  virtual std::span<const Token> wait(StepTicket ticket) = 0;
  // Copies floats from the front of a buffer, after all queued work.
  virtual void read(const Buffer& buffer, std::span<float> values) = 0;
  // The other way, in order with all queued work. Within a step, both need StepInput::graph of 0.
  virtual void write(Buffer& buffer, std::span<const float> values) = 0;

  // Between steps, in order with all queued work.
  virtual void copy_page(Buffer& pool, PageId from, PageId to, size_t bytes) = 0;
  virtual void read_page(const Buffer& pool, PageId page, std::span<std::byte> bytes) = 0;
  virtual void write_page(Buffer& pool, PageId page, std::span<const std::byte> bytes) = 0;

  // Calls `steps`, and times their operations. Only the CPU can.
  virtual Profile profile(const std::function<void()>& /*steps*/) {
    throw Error("only --backend cpu has this profile; for a GPU's kernels, set WEFT_GPU_PROFILE=1");
  }
};

struct BackendOptions {
  std::string name = "auto";
  std::optional<int> device;  // Among those that `weft info` lists.
  int threads = 0;            // 0 is one for each usable core.
  bool float32 = false;       // Keeps activations and the cache in f32.
  bool int8_cache = false;    // Keeps K and V in 8 bits, even with `float32`.
};

// "auto" is a GPU if one can be used, and otherwise the CPU. All but "cpu" are modules.
std::unique_ptr<Backend> make_backend(const BackendOptions& options);

}  // namespace weft
