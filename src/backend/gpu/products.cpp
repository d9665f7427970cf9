#include "backend/gpu/products.h"

#include "backend/gpu/matrix/expert_mixer.h"
#include "backend/gpu/matrix/pack.h"
#include "base/host.h"

namespace weft::gpu {
namespace {

static_assert(op::kMaxProjections <= kMaxParts);

template <class Kind>
struct Loaded : Kind {
  explicit Loaded(PackedWeights loaded) : weights(std::move(loaded)) {}

  PackedWeights weights;
};

Factor linear_factor(const Linear& linear, Buffer* out, float soft_cap = 0) {
  return {&static_cast<const Loaded<Matrix>*>(linear.matrix)->weights, floats_of(linear.bias),
          floats_of(out), soft_cap};
}

template <class Op>
Activations input_of(const Op& op) {
  return {floats_of(op.in), floats_of(op.norm.weight), op.norm.epsilon, op.rows};
}

}  // namespace

struct Products::Parts {
  Parts(Device& on, int threads, bool float32)
      : device(on), loader(on, threads), multiplier(on, float32), experts(on, multiplier) {}

  Device& device;
  WeightLoader loader;
  Multiplier multiplier;
  ExpertMixer experts;
};

Products::Products(Device& device, int threads, bool float32)
    : parts_(std::make_unique<Parts>(device, threads > 0 ? threads : usable_cores(), float32)) {}

Products::~Products() = default;

size_t Products::matrix_bytes(const MatrixSource& source) { return packed_shape(source).bytes(); }

std::unique_ptr<Matrix> Products::load_matrix(const MatrixSource& source) {
  return std::make_unique<Loaded<Matrix>>(parts_->loader.load({&source, 1}));
}

std::unique_ptr<Stack> Products::load_stack(std::span<const MatrixSource> sources) {
  return std::make_unique<GpuStack>(parts_->loader.load(sources));
}

std::unique_ptr<Embedding> Products::load_embedding(const MatrixSource& source) {
  MatrixSource stored = source;
  stored.keep_as = source.type;
  return std::make_unique<Loaded<Embedding>>(parts_->loader.load({&stored, 1}));
}

void Products::run(const Step& step, const int* previous, const op::Embed& op) {
  const PackedWeights& table = static_cast<const Loaded<Embedding>*>(op.table)->weights;
  look_up(parts_->device, {table.shape, table.memory.get(), step.view.tokens, previous,
                           step.view.rows, op.scale, floats_of(op.out)});
}

void Products::run(const op::Project& op) {
  Factor factors[kMaxParts];
  size_t count = 0;
  for (const auto& [linear, out, soft_cap] : op.projections) {
    factors[count++] = linear_factor(linear, out, soft_cap);
  }
  parts_->multiplier.project(input_of(op), {factors, count}, op.accumulate);
}

void Products::run(const op::GatedProject& op) {
  const Factor gate = linear_factor(op.gate, op.out);
  if (op.up.matrix) {
    parts_->multiplier.project_gated(input_of(op), gate, linear_factor(op.up, nullptr), op.gating);
  } else {
    const auto& [buffer, width, first] = op.given_up;
    parts_->multiplier.project_gated(input_of(op), gate, floats_of(buffer) + first, width,
                                     op.gating);
  }
}

void Products::run(const op::MixExperts& op) { parts_->experts.run(op); }

}  // namespace weft::gpu
