#include "backend/split/split_backend.h"

#include <algorithm>
#include <array>

#include "backend/split/mirrors.h"
#include "base/error.h"

namespace weft::split {
namespace {

class SplitBackend final : public Backend {
 public:
  SplitBackend(Backend& gpu, std::unique_ptr<Backend> cpu)
      : gpu_(gpu), cpu_(std::move(cpu)), mirrors_(gpu_, *cpu_) {}

  std::string description() const override {
    return gpu_.description() + "; and " + cpu_->description();
  }
  std::string numerics() const override { return gpu_.numerics() + "; " + cpu_->numerics(); }
  bool is_gpu() const override { return true; }

  size_t free_memory() const override { return gpu_.free_memory(); }
  size_t matrix_bytes(const MatrixSource& source, bool /*repack*/) const override {
    return source.keep_on_cpu ? 0 : gpu_.matrix_bytes(source, true);
  }
  size_t embedding_bytes(const MatrixSource& source) const override {
    return source.keep_on_cpu ? 0 : gpu_.embedding_bytes(source);
  }
  size_t page_bytes(const HeadShape& shape) const override { return gpu_.page_bytes(shape); }
  size_t state_bytes(const RecurrentShape& shape) const override { return gpu_.state_bytes(shape); }

  std::unique_ptr<Matrix> load_matrix(const MatrixSource& source, bool repack) override {
    if (!source.keep_on_cpu) return gpu_.load_matrix(source, true);
    return note(cpu_->load_matrix(source, repack), source);
  }

  std::unique_ptr<Stack> load_stack(std::span<const MatrixSource> sources, bool repack) override {
    if (!sources[0].keep_on_cpu) return gpu_.load_stack(sources, true);
    return note(cpu_->load_stack(sources, repack), sources[0], sources.size());
  }

  std::unique_ptr<Embedding> load_embedding(const MatrixSource& source, bool repack) override {
    if (!source.keep_on_cpu) return gpu_.load_embedding(source, true);
    return note(cpu_->load_embedding(source, repack), source);
  }

  std::unique_ptr<Buffer> load_floats(std::span<const float> values) override {
    std::unique_ptr<Buffer> buffer = gpu_.load_floats(values);
    mirrors_.add_constant(*buffer, values);
    return buffer;
  }

  std::unique_ptr<Buffer> allocate(size_t bytes) override {
    std::unique_ptr<Buffer> buffer = gpu_.allocate(bytes);
    mirrors_.add(*buffer, bytes);
    return buffer;
  }

  void begin_step(const StepInput& input) override {
    tokens_.assign(input.tokens.begin(), input.tokens.end());
    for (TokenId& token : tokens_) {
      if (token < 0) token = std::max(0, gpu_.wait(last_step_)[previous_output(token)].id);
    }
    StepInput plain = input;
    plain.tokens = tokens_;
    plain.graph = 0;
    gpu_.begin_step(plain);
    cpu_->begin_step(plain);
  }

  void run(const op::Embed& op) override {
    const Shape* shape = shape_on_cpu(op.table);
    if (!shape) return gpu().run(op);
    cpu_->run(op::Embed{op.table, mirrors_.for_writing(op.out, tokens_.size() * shape->columns),
                        op.scale});
  }

  void run(const op::Project& op) override {
    const Shape* shape = shape_on_cpu(op.projections[0].linear.matrix);
    if (!shape) return gpu().run(op);
    op::Project own = with_input_on_cpu(op, *shape);
    std::array<op::Projection, op::kMaxProjections> projections{};
    own.projections = {projections.data(), op.projections.size()};
    for (size_t i = 0; i < op.projections.size(); ++i) {
      op::Projection& projection = projections[i] = op.projections[i];
      const size_t floats = op.rows * on_cpu_.at(projection.linear.matrix).rows;
      projection.linear.bias = mirrors_.constant(projection.linear.bias);
      projection.out = mirrors_.for_writing(projection.out, floats, op.accumulate);
    }
    cpu_->run(own);
  }

  void run(const op::GatedProject& op) override {
    const Shape* shape = shape_on_cpu(op.gate.matrix);
    if (!shape) return gpu().run(op);
    WEFT_ASSERT(!op.up.matrix || shape_on_cpu(op.up.matrix));
    op::GatedProject own = with_input_on_cpu(op, *shape);
    own.gate.bias = mirrors_.constant(op.gate.bias);
    own.up.bias = mirrors_.constant(op.up.bias);
    own.given_up.buffer =
        mirrors_.for_reading(op.given_up.buffer, size_t{1} * op.rows * op.given_up.width);
    own.out = mirrors_.for_writing(op.out, op.rows * shape->rows);
    cpu_->run(own);
  }

  void run(const op::MixExperts& op) override {
    const Shape* shape = shape_on_cpu(op.gate.matrices);
    if (!shape) return gpu().run(op);
    WEFT_ASSERT(shape_on_cpu(op.up.matrices) && shape_on_cpu(op.down.matrices));
    op::MixExperts own = with_input_on_cpu(op, *shape);
    own.router_logits = mirrors_.for_reading(op.router_logits, op.rows * shape->experts);
    own.gate.bias = mirrors_.constant(op.gate.bias);
    own.up.bias = mirrors_.constant(op.up.bias);
    own.down.bias = mirrors_.constant(op.down.bias);
    own.expert_scales = mirrors_.constant(op.expert_scales);
    own.out = mirrors_.for_writing(op.out, op.rows * shape->columns, op.accumulate);
    cpu_->run(own);
  }

  void run(const op::RotaryTable& op) override { gpu().run(op); }
  void run(const op::Add& op) override { gpu().run(op); }
  void run(const op::RotateAndStore& op) override { gpu().run(op); }
  void run(const op::Attend& op) override { gpu().run(op); }
  void run(const op::Recur& op) override { gpu().run(op); }
  void run(const op::KeepOutputRows& op) override { gpu().run(op); }
  void run(const op::Sample& op) override { gpu().run(op); }

  StepTicket end_step() override {
    cpu_->wait(cpu_->end_step());
    last_step_ = gpu().end_step();
    return last_step_;
  }

  std::span<const Token> wait(StepTicket ticket) override { return gpu_.wait(ticket); }
  void read(const Buffer& buffer, std::span<float> values) override { gpu().read(buffer, values); }
  void write(Buffer& buffer, std::span<const float> values) override {
    gpu().write(buffer, values);
  }

  void copy_page(Buffer& pool, PageId from, PageId to, size_t bytes) override {
    gpu_.copy_page(pool, from, to, bytes);
  }
  void read_page(const Buffer& pool, PageId page, std::span<std::byte> bytes) override {
    gpu_.read_page(pool, page, bytes);
  }
  void write_page(Buffer& pool, PageId page, std::span<const std::byte> bytes) override {
    gpu_.write_page(pool, page, bytes);
  }

 private:
  struct Shape {
    size_t rows = 0;
    size_t columns = 0;
    size_t experts = 0;
  };

  // The GPU, with its buffers up to date.
  Backend& gpu() {
    mirrors_.hand_to_gpu();
    return gpu_;
  }

  template <class Weights>
  std::unique_ptr<Weights> note(std::unique_ptr<Weights> weights, const MatrixSource& source,
                                size_t experts = 0) {
    on_cpu_[weights.get()] = {static_cast<size_t>(source.rows), static_cast<size_t>(source.columns),
                              experts};
    return weights;
  }

  const Shape* shape_on_cpu(const Resource* weights) const {
    const auto found = on_cpu_.find(weights);
    return found == on_cpu_.end() ? nullptr : &found->second;
  }

  template <class Product>
  Product with_input_on_cpu(Product op, const Shape& shape) {
    op.in = mirrors_.for_reading(op.in, op.rows * shape.columns);
    op.norm.weight = mirrors_.constant(op.norm.weight);
    return op;
  }

  Backend& gpu_;
  std::unique_ptr<Backend> cpu_;
  Mirrors mirrors_;
  std::unordered_map<const Resource*, Shape> on_cpu_;
  std::vector<TokenId> tokens_;
  StepTicket last_step_{};
};

}  // namespace

std::unique_ptr<Backend> make_backend(Backend& gpu, std::unique_ptr<Backend> cpu) {
  return std::make_unique<SplitBackend>(gpu, std::move(cpu));
}

}  // namespace weft::split
