#pragma once

#include <array>
#include <map>
#include <string>
#include <vector>

#include "backend/backend.h"
#include "base/error.h"

namespace weft {

// The CPU back end in a GPU's clothes, so that the engine's graphs, overlap and splitting can be
// compared bit for bit. It throws where a caller breaks a rule that a GPU relies on. Its resources
// are proxies, which no other back end can use.
class PretendGpu final : public Backend {
 public:
  explicit PretendGpu(BackendOptions options = {.threads = 1}, size_t memory = size_t{1} << 30)
      : memory_(memory) {
    options.name = "cpu";
    cpu_ = make_backend(options);
  }

  int graphs() const { return static_cast<int>(graphs_.size()); }
  int replays() const { return replays_; }
  int transfers() const { return transfers_; }
  size_t allocated() const { return allocated_; }
  // Of the step that was last waited for, although another may have been queued since.
  const std::vector<float>& logits() const { return logits_[waited_ % 2]; }

  std::string description() const override { return "a pretend GPU"; }
  std::string numerics() const override { return "pretend " + cpu_->numerics(); }
  bool replays_graphs() const override { return true; }
  bool is_asynchronous() const override { return true; }
  bool is_gpu() const override { return true; }

  size_t free_memory() const override { return memory_ - allocated_; }
  size_t matrix_bytes(const MatrixSource& source, bool /*repack*/) const override {
    return cpu_->matrix_bytes(source, true);
  }
  size_t embedding_bytes(const MatrixSource& source) const override { return source.bytes.size(); }
  size_t page_bytes(const HeadShape& shape) const override { return cpu_->page_bytes(shape); }
  size_t state_bytes(const RecurrentShape& shape) const override {
    return cpu_->state_bytes(shape);
  }

  std::unique_ptr<Matrix> load_matrix(const MatrixSource& source, bool repack) override {
    require(repack, "a matrix was to run from the file");
    return wrap(cpu_->load_matrix(source, true), matrix_bytes(source, true));
  }
  std::unique_ptr<Stack> load_stack(std::span<const MatrixSource> sources, bool repack) override {
    require(repack, "experts were to run from the file");
    return wrap(cpu_->load_stack(sources, true), sources.size() * matrix_bytes(sources[0], true));
  }
  std::unique_ptr<Embedding> load_embedding(const MatrixSource& source, bool /*repack*/) override {
    return wrap(cpu_->load_embedding(source, true), embedding_bytes(source));
  }
  std::unique_ptr<Buffer> load_floats(std::span<const float> values) override {
    return wrap(cpu_->load_floats(values), values.size_bytes());
  }
  std::unique_ptr<Buffer> allocate(size_t bytes) override {
    return wrap(cpu_->allocate(bytes), bytes);
  }

  void begin_step(const StepInput& input) override {
    require(++begun_ <= waited_ + 2, "three steps are outstanding");
    key_ = input.graph;
    script_.clear();
    see(input.tokens.size(), input.sequences.size(), input.output_rows.size(), input.layers);
    for (const StepSequence& sequence : input.sequences) {
      require(key_ == 0 || sequence.rows == input.sequences[0].rows, "a graph is ragged");
      const int last_block = (sequence.first_position + sequence.rows - 1) / input.block_tokens;
      require(std::ssize(sequence.pages) > last_block * input.layers, "a block table is short");
    }
    cpu_->begin_step(input);
  }

  void run(const op::Embed& op) override {
    pass(op, [&](auto& o) { see("embed", o.table, o.out, o.scale); });
  }
  void run(const op::RotaryTable& op) override {
    pass(op, [&](auto& o) { see("rotary", o.frequencies, o.pairs, o.scale, o.out); });
  }
  void run(const op::Project& op) override {
    std::vector<op::Projection> all(op.projections.begin(), op.projections.end());
    for (op::Projection& one : all) see(one.linear.matrix, one.linear.bias, one.out, one.soft_cap);
    pass(op, [&](auto& o) {
      see("project", o.rows, o.in, o.norm.weight, o.accumulate);
      o.projections = all;
    });
  }
  void run(const op::GatedProject& op) override {
    pass(op, [&](auto& o) {
      see("gated", o.rows, o.in, o.norm.weight, o.gate.matrix, o.gate.bias, o.up.matrix, o.up.bias,
          o.out, o.given_up.buffer, o.given_up.first);
    });
  }
  void run(const op::MixExperts& op) override {
    pass(op, [&](auto& o) {
      see("experts", o.rows, o.in, o.norm.weight, o.router_logits, o.gate.matrices, o.gate.bias,
          o.up.matrices, o.up.bias, o.down.matrices, o.down.bias, o.out, o.expert_scales);
    });
  }
  void run(const op::Add& op) override {
    pass(op, [&](auto& o) { see("add", o.rows, o.base, o.in, o.norm.weight, o.out, o.gate); });
  }
  void run(const op::RotateAndStore& op) override {
    pass(op, [&](auto& o) {
      see("store", o.layer, o.q, o.k, o.v, o.q_norm.weight, o.k_norm.weight, o.v_norm.weight,
          o.rotary_table, o.pool);
    });
  }
  void run(const op::Attend& op) override {
    pass(op, [&](auto& o) { see("attend", o.layer, o.q, o.pool, o.out, o.sinks, o.gate); });
  }
  void run(const op::Recur& op) override {
    pass(op, [&](auto& o) {
      see("recur", o.layer, o.qkv, o.gate, o.decay, o.strength, o.convolution, o.decay_rates,
          o.decay_bias, o.norm.weight, o.pool, o.out);
    });
  }
  void run(const op::KeepOutputRows& op) override {
    pass(op, [&](auto& o) { see("keep", o.buffer, o.width); });
  }
  void run(const op::Sample& op) override {
    std::vector<float>& logits = logits_[begun_ % 2];
    logits.resize(op.rows.size() * op.vocabulary);
    cpu_->read(*real(op.logits), logits);
    pass(op, [&](auto& o) { see("sample", o.logits, o.vocabulary, o.rows.size()); });
  }

  StepTicket end_step() override {
    if (key_ != 0) {
      const auto [graph, is_new] = graphs_.try_emplace(std::exchange(key_, 0), script_);
      require(graph->second == script_, "two steps with one key differ");
      if (!is_new) ++replays_;
    }
    return cpu_->end_step();
  }

  std::span<const Token> wait(StepTicket ticket) override {
    waited_ = static_cast<uint64_t>(ticket);
    return cpu_->wait(ticket);
  }
  void read(const Buffer& buffer, std::span<float> values) override {
    count_transfer();
    cpu_->read(*real(&buffer), values);
  }
  void write(Buffer& buffer, std::span<const float> values) override {
    count_transfer();
    cpu_->write(*real(&buffer), values);
  }

  void copy_page(Buffer& pool, PageId from, PageId to, size_t bytes) override {
    cpu_->copy_page(*real(&pool), from, to, bytes);
  }
  void read_page(const Buffer& pool, PageId page, std::span<std::byte> bytes) override {
    cpu_->read_page(*real(&pool), page, bytes);
  }
  void write_page(Buffer& pool, PageId page, std::span<const std::byte> bytes) override {
    cpu_->write_page(*real(&pool), page, bytes);
  }

 private:
  template <class Kind>
  struct Proxy : Kind {
    std::unique_ptr<Kind> own;
  };

  static void require(bool holds, const char* fault) {
    if (!holds) fail("the pretend GPU: {}", fault);
  }

  template <class Kind>
  std::unique_ptr<Kind> wrap(std::unique_ptr<Kind> own, size_t bytes) {
    require((allocated_ += bytes) <= memory_, "it is out of memory");
    auto proxy = std::make_unique<Proxy<Kind>>();
    proxy->own = std::move(own);
    return proxy;
  }

  template <class Kind>
  static Kind* real(const Kind* resource) {
    if (!resource) return nullptr;
    const auto* proxy = dynamic_cast<const Proxy<Kind>*>(resource);
    require(proxy != nullptr, "it was given another back end's resource");
    return proxy->own.get();
  }

  // Adds an operation's fields to the step's script, and puts the CPU's resources for proxies.
  template <class... Fields>
  void see(Fields&&... fields) {
    const auto one = [&]<class Field>(Field& field) {
      script_.append(reinterpret_cast<const char*>(&field), sizeof(Field));
      if constexpr (std::is_convertible_v<Field, const Resource*>) field = real(field);
    };
    (one(fields), ...);
  }

  template <class Op, class Look>
  void pass(Op op, const Look& look) {
    look(op);
    cpu_->run(op);
  }

  void count_transfer() {
    require(key_ == 0, "floats crossed within a graph");
    ++transfers_;
  }

  std::unique_ptr<Backend> cpu_;
  size_t memory_;
  size_t allocated_ = 0;
  uint64_t begun_ = 0;
  uint64_t waited_ = 0;
  uint64_t key_ = 0;
  std::string script_;
  std::map<uint64_t, std::string> graphs_;
  std::array<std::vector<float>, 2> logits_;
  int replays_ = 0;
  int transfers_ = 0;
};

}  // namespace weft
