#include "backend/cpu/expert_mixer.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <numeric>

#include "base/error.h"

namespace weft::cpu {
namespace {

constexpr int kMixerRowsPerTask = 4;

// It has the shape and the kernel of them all.
const CpuMatrix& first_expert(const StackedLinear& linear) { return experts_of(linear).front(); }

bool shares_form(const op::MixExperts& op) {
  return &first_expert(op.gate).kernel == &first_expert(op.up).kernel;
}

float* slot_row(const LazyMemory& memory, size_t slot, size_t width) {
  return reinterpret_cast<float*>(memory.data()) + slot * width;
}

// Cheaper than preparing a token again for each of its experts.
void copy_slot(const CpuMatrix& matrix, int from, int to, std::byte* form) {
  const size_t bytes = matrix.kernel.activation_block_bytes;
  const int tile = matrix.kernel.tile_tokens;
  const auto start = [&](int slot) {
    return form + (slot - slot % tile) * matrix.token_bytes() + slot % tile * bytes;
  };
  const std::byte* source = start(from);
  std::byte* target = start(to);
  for (int block = 0; block < matrix.shape.blocks; ++block) {
    std::memcpy(target + bytes * block * tile, source + bytes * block * tile, bytes);
  }
}

}  // namespace

ExpertMixer::ExpertMixer(const Kernels& kernels, ThreadPool& pool)
    : kernels_(kernels), pool_(pool) {
  for (int i = 0; i < pool.size(); ++i) workers_.emplace_back(kernels);
}

template <class Body>
void ExpertMixer::for_each_row(int rows, const Body& body) {
  pool_.for_each(ceil_div(rows, kMixerRowsPerTask), [&](int task, int thread) {
    const int end = std::min(rows, (task + 1) * kMixerRowsPerTask);
    for (int row = task * kMixerRowsPerTask; row < end; ++row) body(row, workers_[thread]);
  });
}

void ExpertMixer::run(const op::MixExperts& op) {
  WEFT_ASSERT(op.chosen >= 1 && op.chosen <= std::ssize(experts_of(op.gate)));
  if (op.rows == 0) return;
  reserve(op);
  for_each_row(op.rows, [&](int row, const StripWorker&) { route(op, row); });
  assign_slots(op);
  for_each_row(op.rows, [&](int row, const StripWorker& worker) { gather(op, row, worker); });
  multiply_gate_and_up(op);
  multiply_down(op);
  for_each_row(op.rows, [&](int row, const StripWorker& worker) { sum(op, row, worker.row()); });
}

std::span<ExpertMixer::Choice> ExpertMixer::choices_of(const op::MixExperts& op, int row) {
  return std::span(choices_).subspan(size_t{1} * row * op.chosen, op.chosen);
}

// For the worst routing, so that only a larger step allocates.
void ExpertMixer::reserve(const op::MixExperts& op) {
  tile_ = 1;
  for (const StackedLinear& linear : {op.gate, op.up, op.down}) {
    tile_ = std::lcm(tile_, first_expert(linear).kernel.tile_tokens);
  }
  const int most_tokens = round_up(std::min(op.rows, kMaxTaskTokens), tile_);
  for (StripWorker& worker : workers_) {
    for (const StackedLinear& linear : {op.gate, op.up, op.down}) {
      worker.reserve(first_expert(linear), most_tokens);
    }
  }
  const size_t choices = size_t{1} * op.rows * op.chosen;
  const size_t slots = choices + std::min(choices, experts_of(op.gate).size()) * (tile_ - 1);
  choices_.resize(choices);
  runs_.reserve(slots / tile_);
  gate_form_.ensure(slots * first_expert(op.gate).token_bytes());
  if (!shares_form(op)) up_form_.ensure(slots * first_expert(op.up).token_bytes());
  inner_.ensure(slots * sizeof(float) * first_expert(op.gate).source.rows);
  down_form_.ensure(slots * first_expert(op.down).token_bytes());
  results_.ensure(slots * sizeof(float) * first_expert(op.down).source.rows);
}

void ExpertMixer::route(const op::MixExperts& op, int row) {
  const size_t experts = experts_of(op.gate).size();
  const std::span<const float> logits(row_of(op.router_logits, row, experts), experts);
  const std::span<Choice> best = choices_of(op, row);
  // An insertion sort fills every place with a different expert, whatever the comparisons say.
  for (int expert = 0; expert < std::ssize(logits); ++expert) {
    int place = std::min(expert, op.chosen);
    for (; place > 0 && logits[expert] > logits[best[place - 1].expert]; --place) {
      if (place < op.chosen) best[place] = best[place - 1];
    }
    if (place < op.chosen) best[place].expert = expert;
  }

  const float largest = kernels_.maximum(logits);
  float total = 0;
  for (Choice& choice : best) {
    choice.weight = std::exp(logits[choice.expert] - largest);
    total += choice.weight;
  }
  if (!op.renormalize) {
    total = 0;
    for (const float logit : logits) total += std::exp(logit - largest);
  }
  for (Choice& choice : best) {
    choice.weight /= total;
    if (op.expert_scales) choice.weight *= floats_of(op.expert_scales)[choice.expert];
  }
}

void ExpertMixer::assign_slots(const op::MixExperts& op) {
  next_slots_.assign(experts_of(op.gate).size(), 0);
  for (const Choice& choice : choices_) ++next_slots_[choice.expert];

  const CpuMatrix& gate = first_expert(op.gate);
  runs_.clear();
  int first_slot = 0;
  for (int expert = 0; expert < std::ssize(next_slots_); ++expert) {
    const int tokens = std::exchange(next_slots_[expert], first_slot);
    if (tokens == 0) continue;
    const int length = task_tokens(tokens, gate.token_bytes(), gate.packed != nullptr, tile_);
    for (int done = 0; done < tokens; done += length) {
      runs_.push_back({expert, first_slot + done, std::min(length, tokens - done)});
    }
    first_slot += round_up(tokens, tile_);
  }
  for (Choice& choice : choices_) choice.slot = next_slots_[choice.expert]++;
}

void ExpertMixer::gather(const op::MixExperts& op, int row, const StripWorker& worker) {
  const size_t width = first_expert(op.gate).source.columns;
  const std::span<const float> values =
      worker.normalised({row_of(op.in, row, width), width}, op.norm);
  const std::span<const Choice> choices = choices_of(op, row);
  const auto fill = [&](const CpuMatrix& matrix, const LazyMemory& form) {
    matrix.kernel.prepare(values, choices[0].slot, form.data());
    for (const Choice& choice : choices.subspan(1)) {
      copy_slot(matrix, choices[0].slot, choice.slot, form.data());
    }
  };
  fill(first_expert(op.gate), gate_form_);
  if (!shares_form(op)) fill(first_expert(op.up), up_form_);
}

StripTask ExpertMixer::strip_of(const StackedLinear& linear, const Run& run, int strip,
                                const LazyMemory& form) {
  const CpuMatrix& matrix = experts_of(linear)[run.expert];
  const float* bias = linear.bias ? row_of(linear.bias, run.expert, matrix.source.rows) : nullptr;
  return {matrix, bias, strip, form.data() + run.first_slot * matrix.token_bytes(), run.tokens};
}

void ExpertMixer::multiply_gate_and_up(const op::MixExperts& op) {
  const int strips = first_expert(op.gate).shape.strips;
  const LazyMemory& up_form = shares_form(op) ? gate_form_ : up_form_;
  pool_.for_each(static_cast<int>(runs_.size()) * strips, [&](int task, int thread) {
    const Run& run = runs_[task / strips];
    const StripWorker& worker = workers_[thread];
    const StripTask strip = strip_of(op.gate, run, task % strips, gate_form_);
    float* gate = worker.multiply(strip);
    const float* up = worker.multiply(strip_of(op.up, run, task % strips, up_form), 1);
    kernels_.gate({gate, strip.product_floats()}, up, op.gating);
    worker.write(strip, gate, slot_row(inner_, run.first_slot, strip.matrix.source.rows));
  });
}

void ExpertMixer::multiply_down(const op::MixExperts& op) {
  const CpuMatrix& down = first_expert(op.down);
  const size_t inner = down.source.columns;
  pool_.for_each(static_cast<int>(runs_.size()), [&](int task, int) {
    const Run& run = runs_[task];
    for (int slot = run.first_slot; slot < run.first_slot + run.tokens; ++slot) {
      down.kernel.prepare({slot_row(inner_, slot, inner), inner}, slot, down_form_.data());
    }
  });
  const int strips = down.shape.strips;
  pool_.for_each(static_cast<int>(runs_.size()) * strips, [&](int task, int thread) {
    const Run& run = runs_[task / strips];
    const StripWorker& worker = workers_[thread];
    const StripTask strip = strip_of(op.down, run, task % strips, down_form_);
    worker.write(strip, worker.multiply(strip),
                 slot_row(results_, run.first_slot, down.source.rows));
  });
}

void ExpertMixer::sum(const op::MixExperts& op, int row, float* total) {
  const size_t width = first_expert(op.down).source.rows;
  const float* so_far = nullptr;
  for (const Choice& choice : choices_of(op, row)) {
    kernels_.blend({total, width}, so_far, slot_row(results_, choice.slot, width), choice.weight,
                   1);
    so_far = total;
  }
  float* out = row_of(op.out, row, width);
  kernels_.blend({out, width}, op.accumulate ? out : nullptr, total, 1, 1);
}

}  // namespace weft::cpu
