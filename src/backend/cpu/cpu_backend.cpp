#include "backend/cpu/cpu_backend.h"

#include <cmath>
#include <cstring>

#include "backend/cpu/pack.h"
#include "backend/cpu/paged_attention.h"
#include "backend/cpu/projector.h"
#include "backend/cpu/sampler.h"
#include "base/error.h"
#include "base/files.h"
#include "base/host.h"
#include "formats/convert.h"

namespace weft::cpu {
namespace {

// Repacking lets go of the file after this much, so that two copies are never resident.
constexpr size_t kPackBatchBytes = 16 << 20;

// Raise it with any change to a page's layout or to a single bit of what the kernels compute.
constexpr int kNumericsVersion = 1;

class CpuBackend final : public Backend {
 public:
  CpuBackend(const Kernels& kernels, const BackendOptions& options)
      : kernels_(kernels),
        float32_(options.float32),
        pool_(options.threads > 0 ? options.threads : usable_cores()),
        projector_(kernels, pool_),
        attention_(kernels, pool_, float32_),
        samplers_(pool_.size(), Sampler(kernels)) {}

  std::string description() const override {
    return fmt::format("cpu ({}), {} kernels, {} thread{}", processor_name(), kernels_.name,
                       pool_.size(), pool_.size() == 1 ? "" : "s");
  }

  std::string numerics() const override {
    return fmt::format("cpu {} {} {}", kNumericsVersion, kernels_.name, float32_ ? "f32" : "auto");
  }

  size_t free_memory() const override { return available_memory(); }

  size_t matrix_bytes(const MatrixSource& source, bool repack) const override {
    return repack ? shape_for(source).bytes() : 0;
  }

  size_t page_bytes(const HeadShape& shape) const override { return attention_.page_bytes(shape); }

  size_t state_bytes(const RecurrentShape& shape) const override {
    const size_t values = size_t{1} * shape.value_heads * shape.value_size;
    const size_t channels = size_t{2} * shape.key_heads * shape.key_size + values;
    return sizeof(float) * (values * shape.key_size + channels * (shape.taps - 1));
  }

  std::unique_ptr<Matrix> load_matrix(const MatrixSource& source, bool repack) override {
    auto matrix = std::make_unique<CpuMatrix>(source, kernel_for(source), shape_for(source));
    if (repack) pack(*matrix);
    return matrix;
  }

  std::unique_ptr<Stack> load_stack(std::span<const MatrixSource>, bool) override {
    fail("experts are not implemented");
  }

  std::unique_ptr<Embedding> load_embedding(const MatrixSource& source, bool repack) override {
    return std::make_unique<CpuEmbedding>(source, repack);
  }

  std::unique_ptr<Buffer> load_floats(std::span<const float> values) override {
    std::unique_ptr<Buffer> buffer = allocate(values.size_bytes());
    std::ranges::copy(values, floats_of(buffer.get()));
    return buffer;
  }

  std::unique_ptr<Buffer> allocate(size_t bytes) override {
    return std::make_unique<CpuBuffer>(bytes);
  }

  void begin_step(const StepInput& input) override {
    step_ = input;
    ++steps_;
    results(steps_).count = 0;
  }

  void run(const op::Embed& op) override {
    const auto& table = *static_cast<const CpuEmbedding*>(op.table);
    const size_t width = table.source.columns;
    // A page fault can map megabytes around a row, so a long prompt lets go as it reads.
    constexpr size_t kReleaseEveryRows = 16;
    for (size_t row = 0; row < step_.tokens.size(); ++row) {
      TokenId token = step_.tokens[row];
      if (token < 0) token = std::max(0, results(steps_ - 1).tokens[previous_output(token)].id);
      WEFT_ASSERT(token < table.source.rows);
      dequantize(table.source.type, table.source.row(token),
                 {floats_of(op.out) + row * width, width});
      if (table.release_pages && ++embedded_rows_ % kReleaseEveryRows == 0) {
        release_mapped_pages(table.source.bytes);
      }
    }
  }

  void run(const op::RotaryTable& op) override {
    const float* frequencies = floats_of(op.frequencies);
    float* out = floats_of(op.out);
    for (const StepSequence& sequence : step_.sequences) {
      for (int row = 0; row < sequence.rows; ++row, out += 2 * op.pairs) {
        for (int i = 0; i < op.pairs; ++i) {
          // Rounded to f32, as the models were trained.
          const float angle = static_cast<float>(sequence.first_position + row) * frequencies[i];
          out[i] = op.scale * std::cos(angle);
          out[op.pairs + i] = op.scale * std::sin(angle);
        }
      }
    }
  }

  void run(const op::Project& op) override { projector_.run(op); }
  void run(const op::GatedProject& op) override { projector_.run(op); }
  void run(const op::MixExperts&) override { fail("experts are not implemented"); }
  void run(const op::Add&) override { fail("Add is not implemented"); }
  void run(const op::Recur&) override { fail("recurrent layers are not implemented"); }
  void run(const op::RotateAndStore& op) override { attention_.run(step_, op); }
  void run(const op::Attend& op) override { attention_.run(step_, op); }

  void run(const op::KeepOutputRows& op) override {
    float* rows = floats_of(op.buffer);
    const size_t width = op.width;
    for (size_t i = 0; i < step_.output_rows.size(); ++i) {
      std::memmove(rows + i * width, rows + step_.output_rows[i] * width, sizeof(float) * width);
    }
  }

  void run(const op::Sample& op) override {
    Results& out = results(steps_);
    out.count = op.rows.size();
    if (out.tokens.size() < out.count) out.tokens.resize(out.count);
    for (Sampler& sampler : samplers_) sampler.reserve(op.vocabulary);
    const size_t width = op.vocabulary;
    pool_.for_each(static_cast<int>(out.count), [&](int row, int thread) {
      samplers_[thread].choose({floats_of(op.logits) + row * width, width}, op.rows[row],
                               out.tokens[row]);
    });
  }

  StepTicket end_step() override { return StepTicket{steps_}; }

  std::span<const Token> wait(StepTicket ticket) override {
    const auto step = static_cast<uint64_t>(ticket);
    WEFT_ASSERT(step == steps_ || step + 1 == steps_);
    return std::span(results(step).tokens).first(results(step).count);
  }

  void read(const Buffer& buffer, std::span<float> values) override {
    std::copy_n(floats_of(&buffer), values.size(), values.begin());
  }

  void copy_page(Buffer& pool, PageId from, PageId to, size_t bytes) override {
    std::memcpy(bytes_of(&pool) + byte_offset(to), bytes_of(&pool) + byte_offset(from), bytes);
  }

  void read_page(const Buffer& pool, PageId page, std::span<std::byte> bytes) override {
    std::memcpy(bytes.data(), bytes_of(&pool) + byte_offset(page), bytes.size());
  }

  void write_page(Buffer& pool, PageId page, std::span<const std::byte> bytes) override {
    std::memcpy(bytes_of(&pool) + byte_offset(page), bytes.data(), bytes.size());
  }

 private:
  struct Results {
    std::vector<Token> tokens;  // Never shrinks, so that their lists keep their room.
    size_t count = 0;
  };

  Results& results(uint64_t step) { return results_[step % 2]; }

  // The integer kernels round activations, so reference work widens quantised weights instead.
  const MatrixKernel& kernel_for(const MatrixSource& source) const {
    if (float32_ && source.keep_as == DType::BF16) return kernels_.exact_bf16;
    const DType type = float32_ && is_quantized(source.keep_as) ? DType::F32 : source.keep_as;
    return kernels_.matrix[static_cast<int>(type)];
  }

  PackedShape shape_for(const MatrixSource& source) const {
    return {kernel_for(source).type, kernels_.lanes, source.rows, source.columns};
  }

  void pack(CpuMatrix& matrix) {
    const MatrixSource& source = matrix.source;
    matrix.packed = weights_.allocate(matrix.shape.bytes());
    const size_t scratch_bytes = pack_scratch_bytes(matrix.shape, source.columns);
    std::byte* scratch = pack_scratch_.ensure(scratch_bytes * pool_.size());
    const size_t strip_bytes = byte_size(source.type, source.columns) * matrix.shape.strip_rows();
    const int batch = std::max<int>(pool_.size(), kPackBatchBytes / strip_bytes);
    for (int first = 0; first < matrix.shape.strips; first += batch) {
      pool_.for_each(std::min(batch, matrix.shape.strips - first), [&](int task, int thread) {
        pack_strip(source, matrix.shape, first + task, matrix.strip(first + task),
                   matrix.panel_stride(), scratch + thread * scratch_bytes);
      });
      release_mapped_pages(source.bytes);
    }
  }

  const Kernels& kernels_;
  bool float32_;
  ThreadPool pool_;
  Projector projector_;
  PagedAttention attention_;
  std::vector<Sampler> samplers_;
  Arena weights_;
  LazyMemory pack_scratch_;

  StepInput step_;
  uint64_t steps_ = 0;
  uint64_t embedded_rows_ = 0;
  std::array<Results, 2> results_;
};

}  // namespace

std::unique_ptr<Backend> make_backend(const Kernels& kernels, const BackendOptions& options) {
  return std::make_unique<CpuBackend>(kernels, options);
}

}  // namespace weft::cpu
