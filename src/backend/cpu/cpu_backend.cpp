#include "backend/cpu/cpu_backend.h"

#include <cmath>
#include <cstring>

#include "backend/cpu/expert_mixer.h"
#include "backend/cpu/pack.h"
#include "backend/cpu/paged_attention.h"
#include "backend/cpu/projector.h"
#include "backend/cpu/recurrent_layer.h"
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

// An Add of fewer floats than this is not worth a barrier.
constexpr int kAddTaskFloats = 16 << 10;

CacheType cache_type(const BackendOptions& options) {
  if (options.int8_cache) return CacheType::Int8;
  return options.float32 ? CacheType::F32 : CacheType::F16;
}

class CpuBackend final : public Backend {
 public:
  CpuBackend(const Kernels& kernels, const BackendOptions& options)
      : kernels_(kernels),
        float32_(options.float32),
        int8_cache_(options.int8_cache),
        pool_(options.threads > 0 ? options.threads : usable_cores()),
        projector_(kernels, pool_),
        experts_(kernels, pool_),
        attention_(kernels, pool_, cache_type(options)),
        recurrence_(kernels, pool_),
        samplers_(pool_.size(), Sampler(kernels)) {}

  std::string description() const override {
    return fmt::format("cpu ({}), {} kernels, {} thread{}{}", processor_name(), kernels_.name,
                       pool_.size(), pool_.size() == 1 ? "" : "s",
                       int8_cache_ ? ", 8-bit K and V" : "");
  }

  std::string numerics() const override {
    return fmt::format("cpu {} {} {}{}", kNumericsVersion, kernels_.name, float32_ ? "f32" : "auto",
                       int8_cache_ ? " int8" : "");
  }

  size_t free_memory() const override { return available_memory(); }

  size_t matrix_bytes(const MatrixSource& source, bool repack) const override {
    return repack ? shape_for(source).bytes() : 0;
  }

  size_t page_bytes(const HeadShape& shape) const override { return attention_.page_bytes(shape); }

  size_t state_bytes(const RecurrentShape& shape) const override {
    return RecurrentLayer::state_bytes(shape);
  }

  std::unique_ptr<Matrix> load_matrix(const MatrixSource& source, bool repack) override {
    return std::make_unique<CpuSingleMatrix>(load(source, repack));
  }

  std::unique_ptr<Stack> load_stack(std::span<const MatrixSource> sources, bool repack) override {
    auto stack = std::make_unique<CpuStack>();
    stack->matrices.reserve(sources.size());
    for (const MatrixSource& source : sources) {
      WEFT_ASSERT(source.keep_as == sources[0].keep_as && source.rows == sources[0].rows &&
                  source.columns == sources[0].columns);
      stack->matrices.push_back(load(source, repack));
    }
    return stack;
  }

  std::unique_ptr<Embedding> load_embedding(const MatrixSource& source, bool repack) override {
    WEFT_ASSERT(source.has_whole_rows());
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
      const std::span<float> out(row_of(op.out, row, width), width);
      dequantize(table.source.type, table.source.row(token), out);
      if (op.scale != 1) kernels_.blend(out, nullptr, out.data(), op.scale, 1);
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
  void run(const op::MixExperts& op) override { experts_.run(op); }
  void run(const op::RotateAndStore& op) override { attention_.run(step_, op); }
  void run(const op::Attend& op) override { attention_.run(step_, op); }
  void run(const op::Recur& op) override { recurrence_.run(step_, op); }

  void run(const op::Add& op) override {
    const size_t width = op.width;
    const size_t stride = round_up(width, 16);  // Whole cache lines for each thread.
    auto* normals =
        reinterpret_cast<float*>(scratch_.ensure(sizeof(float) * stride * pool_.size()));
    const int task_rows = ceil_div(kAddTaskFloats, op.width);
    pool_.for_each(ceil_div(op.rows, task_rows), [&](int task, int thread) {
      for (int row = task * task_rows; row < std::min(op.rows, (task + 1) * task_rows); ++row) {
        const float* in = row_of(op.in, row, width);
        if (op.norm.weight) {
          float* normal = normals + thread * stride;
          kernels_.rms_norm({in, width}, floats_of(op.norm.weight), op.norm.epsilon, normal);
          in = normal;
        }
        const float weight = op.gate ? 1 / (1 + std::exp(-floats_of(op.gate)[row])) : 1;
        const float* base = op.base ? row_of(op.base, row, width) : nullptr;
        kernels_.blend({row_of(op.out, row, width), width}, base, in, weight, op.scale);
      }
    });
  }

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

  void write(Buffer& buffer, std::span<const float> values) override {
    std::ranges::copy(values, floats_of(&buffer));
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

  CpuMatrix load(const MatrixSource& source, bool repack) {
    WEFT_ASSERT(source.transposed_rows == 0 || !is_quantized(source.type));
    WEFT_ASSERT(source.split_scales.empty() || source.type == DType::MXFP4);
    CpuMatrix matrix{source, kernel_for(source), shape_for(source)};
    if (repack) pack(matrix);
    return matrix;
  }

  void pack(CpuMatrix& matrix) {
    const MatrixSource& source = matrix.source;
    matrix.packed = weights_.allocate(matrix.shape.bytes());
    const size_t scratch_bytes = pack_scratch_bytes(matrix.shape, source.columns);
    std::byte* scratch = scratch_.ensure(scratch_bytes * pool_.size());
    const size_t strip_bytes = byte_size(source.type, source.columns) * matrix.shape.strip_rows();
    const int batch = std::max<int>(pool_.size(), kPackBatchBytes / strip_bytes);
    for (int first = 0; first < matrix.shape.strips; first += batch) {
      pool_.for_each(std::min(batch, matrix.shape.strips - first), [&](int task, int thread) {
        pack_strip(source, matrix.shape, first + task, matrix.strip(first + task),
                   matrix.panel_stride(), scratch + thread * scratch_bytes);
      });
      release_mapped_pages(source.bytes);
      if (!source.split_scales.empty()) release_mapped_pages(source.split_scales);
    }
  }

  const Kernels& kernels_;
  bool float32_;
  bool int8_cache_;
  ThreadPool pool_;
  Projector projector_;
  ExpertMixer experts_;
  PagedAttention attention_;
  RecurrentLayer recurrence_;
  std::vector<Sampler> samplers_;
  Arena weights_;
  LazyMemory scratch_;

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
