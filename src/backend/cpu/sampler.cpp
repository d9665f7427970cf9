#include "backend/cpu/sampler.h"

#include <algorithm>

#include "backend/cpu/resources.h"

namespace weft::cpu {
namespace {

constexpr int kLeastPartRuns = 4;

}  // namespace

Sampler::Sampler(const Kernels& kernels, ThreadPool& pool) : pool_(pool) {
  for (int i = 0; i < pool.size(); ++i) samplers_.emplace_back(kernels);
}

void Sampler::run(const op::Sample& op, std::span<Token> out) {
  const int rows = static_cast<int>(op.rows.size());
  if (rows == 0) return;
  for (RowSampler& sampler : samplers_) sampler.reserve(op.vocabulary);
  const auto begin = [&](RowSampler& sampler, int row) {
    const size_t width = op.vocabulary;
    sampler.begin({row_of(op.logits, row, width), width}, op.rows[row]);
  };

  const int runs = ceil_div(op.vocabulary, Survey::kRunLogits);
  const int parts = std::min(pool_.size() / rows, runs / kLeastPartRuns);
  if (parts <= 1) {
    pool_.for_each(rows, [&](int row, int thread) {
      RowSampler& sampler = samplers_[thread];
      begin(sampler, row);
      sampler.find_largest({0, runs});
      sampler.weigh({0, runs});
      sampler.finish(out[row]);
    });
    return;
  }

  const auto share = [&](void (RowSampler::*stage)(Survey::Runs)) {
    pool_.for_each(rows * parts, [&](int task, int) {
      const int part = task % parts;
      (samplers_[task / parts].*stage)({runs * part / parts, runs * (part + 1) / parts});
    });
  };
  for (int row = 0; row < rows; ++row) begin(samplers_[row], row);
  share(&RowSampler::find_largest);
  if (std::ranges::any_of(op.rows, RowSampler::needs_weights)) share(&RowSampler::weigh);
  pool_.for_each(rows, [&](int row, int) { samplers_[row].finish(out[row]); });
}

}  // namespace weft::cpu
