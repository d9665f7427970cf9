#include "backend/cpu/cpu_backend.h"

#include <cstring>
#include <optional>

#include "backend/cpu/ceilings.h"
#include "backend/cpu/expert_mixer.h"
#include "backend/cpu/pack.h"
#include "backend/cpu/paged_attention.h"
#include "backend/cpu/profiler.h"
#include "backend/cpu/projector.h"
#include "backend/cpu/recurrent_layer.h"
#include "backend/cpu/row_operations.h"
#include "backend/cpu/sampler.h"
#include "base/error.h"
#include "base/files.h"
#include "base/host.h"

namespace weft::cpu {
namespace {

// Repacking lets go of the file after this much, so that two copies are never resident.
constexpr size_t kPackBatchBytes = 16 << 20;

// Raise it with any change to a page's layout or to a single bit of what the kernels compute.
constexpr int kNumericsVersion = 2;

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
        rows_(kernels, pool_),
        projector_(kernels, pool_),
        experts_(kernels, pool_),
        attention_(kernels, pool_, cache_type(options)),
        recurrence_(kernels, pool_),
        sampler_(kernels, pool_) {}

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
    timed(op, [&] { rows_.run(step_, op, results(steps_ - 1).tokens); });
  }
  void run(const op::RotaryTable& op) override {
    timed(op, [&] { rows_.run(step_, op); });
  }
  void run(const op::Add& op) override {
    timed(op, [&] { rows_.run(op); });
  }
  void run(const op::KeepOutputRows& op) override {
    timed(op, [&] { RowOperations::run(step_, op); });
  }
  void run(const op::Project& op) override {
    timed(op, [&] { projector_.run(op); });
  }
  void run(const op::GatedProject& op) override {
    timed(op, [&] { projector_.run(op); });
  }
  void run(const op::MixExperts& op) override {
    timed(op, [&] { experts_.run(op); });
  }
  void run(const op::RotateAndStore& op) override {
    timed(op, [&] { attention_.run(step_, op); });
  }
  void run(const op::Attend& op) override {
    timed(op, [&] { attention_.run(step_, op); });
  }
  void run(const op::Recur& op) override {
    timed(op, [&] { recurrence_.run(step_, op); });
  }

  void run(const op::Sample& op) override {
    Results& out = results(steps_);
    out.count = op.rows.size();
    if (out.tokens.size() < out.count) out.tokens.resize(out.count);
    timed(op, [&] { sampler_.run(op, out.tokens); });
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

  Profile profile(const std::function<void()>& steps) override {
    if (!ceilings_) ceilings_ = measure_ceilings(kernels_.peaks, pool_);
    profiler_.emplace(kernels_, pool_, *this, *ceilings_);
    steps();
    Profile result = profiler_->profile();
    profiler_.reset();
    return result;
  }

 private:
  template <class Op, class Run>
  void timed(const Op& op, const Run& run) {
    profiler_ ? profiler_->time(step_, op, run) : run();
  }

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
  RowOperations rows_;
  Projector projector_;
  ExpertMixer experts_;
  PagedAttention attention_;
  RecurrentLayer recurrence_;
  Sampler sampler_;
  Arena weights_;
  LazyMemory scratch_;
  std::optional<Ceilings> ceilings_;
  std::optional<Profiler> profiler_;

  StepInput step_;
  uint64_t steps_ = 0;
  std::array<Results, 2> results_;
};

}  // namespace

std::unique_ptr<Backend> make_backend(const Kernels& kernels, const BackendOptions& options) {
  return std::make_unique<CpuBackend>(kernels, options);
}

}  // namespace weft::cpu
