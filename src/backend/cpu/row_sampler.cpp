#include "backend/cpu/row_sampler.h"

#include <algorithm>
#include <bit>
#include <cmath>

namespace weft::cpu {
namespace {

// Colder than this is greedy: 1 / temperature would overflow.
constexpr float kMinTemperature = 1e-20f;

// Weights lie in (0, 1], and their leading bits order them: 16 buckets to each power of two.
int bucket_of(float weight) { return static_cast<int>(std::bit_cast<uint32_t>(weight) >> 19); }
constexpr int kBuckets = (0x3f800000 >> 19) + 1;

bool is_greedy(const SampleRow& row) { return row.temperature < kMinTemperature || row.top_k == 1; }
bool is_edited(const SampleRow& row) { return !row.edits.empty() || !row.allowed.empty(); }
bool is_drawn(const SampleRow& row) { return row.forced < 0 && !is_greedy(row); }

}  // namespace

void RowSampler::reserve(int vocabulary) {
  choice_.reserve(vocabulary);
  raw_.reserve(vocabulary);
  edited_.ensure(sizeof(float) * vocabulary);
  run_heaviest_.resize(choice_.run_largest().size());
  candidates_.reserve(vocabulary);
  edge_.reserve(vocabulary);
}

bool RowSampler::needs_weights(const SampleRow& row) { return is_drawn(row) || row.logprobs >= 0; }

void RowSampler::begin(std::span<const float> logits, const SampleRow& row) {
  row_ = &row;
  raw_.begin(logits);
  const auto* edited = reinterpret_cast<const float*>(edited_.data());
  choice_.begin(is_edited(row) ? std::span(edited, logits.size()) : logits);
}

void RowSampler::find_largest(Survey::Runs runs) {
  if (row_->logprobs >= 0) raw_.find_largest(runs);
  if (row_->forced >= 0) return;
  if (is_edited(*row_)) edit(runs.first * Survey::kRunLogits, raw_.end_of(runs.end - 1));
  choice_.find_largest(runs);
}

void RowSampler::weigh(Survey::Runs runs) {
  if (row_->logprobs >= 0) raw_.weigh(runs, 1);
  if (is_drawn(*row_)) choice_.weigh(runs, 1 / row_->temperature);
}

void RowSampler::finish(Token& out) {
  out.id = row_->forced >= 0 ? row_->forced : pick();
  out.logprob = 0;
  out.likeliest.clear();
  if (out.id != kNoToken && row_->logprobs >= 0) report_logprobs(out);
}

void RowSampler::edit(int first, int end) const {
  auto* edited = reinterpret_cast<float*>(edited_.data());
  std::copy(raw_.logits().begin() + first, raw_.logits().begin() + end, edited + first);
  for (const LogitEdit& edit : row_->edits) {
    if (edit.token < first || edit.token >= end) continue;
    float& logit = edited[edit.token];
    logit = (logit > 0 ? logit / edit.repetition : logit * edit.repetition) + edit.bias;
  }
  for (int id = first; !row_->allowed.empty() && id < end; id += 32) {
    const uint32_t allowed = row_->allowed[id / 32];
    if (allowed == UINT32_MAX) continue;
    for (int bit = 0; bit < std::min(32, end - id); ++bit) {
      edited[id + bit] = allowed >> bit & 1 ? edited[id + bit] : -INFINITY;
    }
  }
}

TokenId RowSampler::pick() {
  if (!std::isfinite(choice_.largest())) return kNoToken;
  if (is_greedy(*row_)) return likeliest();
  const bool has_top_k = row_->top_k > 0 && row_->top_k < std::ssize(choice_.logits());
  if (!has_top_k && row_->top_p >= 1 && row_->min_p <= 0) return draw_from_all();

  filter();
  const float* weights = choice_.weights();
  double mass = 0;
  for (const TokenId id : candidates_) mass += weights[id];
  double remaining = uniform_draw(row_->seed, row_->position) * mass;
  for (const TokenId id : candidates_) {
    remaining -= weights[id];
    if (remaining < 0) return id;
  }
  return candidates_.back();
}

TokenId RowSampler::likeliest() const {
  const float largest = choice_.largest();
  const auto run =
      std::ranges::find(choice_.run_largest(), largest) - choice_.run_largest().begin();
  const std::span<const float> logits = choice_.logits();
  return static_cast<TokenId>(
      std::find(logits.begin() + run * Survey::kRunLogits, logits.end(), largest) - logits.begin());
}

// If rounding leaves a little over, it goes to the last run or token that has any weight.
TokenId RowSampler::draw_from_all() const {
  double remaining = uniform_draw(row_->seed, row_->position) * choice_.mass();
  const auto walk = [&](const auto* masses, int first, int end) {
    int last = first;
    for (int i = first; i < end; ++i) {
      if (masses[i] > remaining) return i;
      if (masses[i] > 0) last = i;
      remaining -= masses[i];
    }
    remaining += masses[last];
    return last;
  };
  const int run = walk(choice_.run_masses().data(), 0, choice_.run_masses().size());
  return walk(choice_.weights(), run * Survey::kRunLogits, choice_.end_of(run));
}

// Leaves the candidates that pass top-k, top-p and min-p.
void RowSampler::filter() {
  constexpr float kFloorStep = 0x1p-5f;
  constexpr float kLowestFloor = 0x1p-30f;
  const SampleRow& row = *row_;
  const bool has_top_k = row.top_k > 0 && row.top_k < std::ssize(choice_.logits());
  kernels_.exponentials(choice_.run_largest(), choice_.largest(), 1 / row.temperature,
                        run_heaviest_.data());
  double mass = choice_.mass();
  for (float floor = kFloorStep;; floor = floor > kLowestFloor ? floor * kFloorStep : 0) {
    const double gathered = gather_heavier_than(floor);
    const bool is_enough =
        has_top_k ? std::ssize(candidates_) >= row.top_k
                  : floor < row.min_p || (row.top_p < 1 && gathered >= row.top_p * mass);
    if (is_enough || floor == 0) break;
  }
  if (has_top_k) mass = keep_likeliest(row.top_k, INFINITY);
  if (row.top_p < 1) keep_likeliest(candidates_.size(), row.top_p * mass);
  std::erase_if(candidates_, [&](TokenId id) { return choice_.weights()[id] < row.min_p; });
}

// Returns their mass.
double RowSampler::gather_heavier_than(float floor) {
  const float* weights = choice_.weights();
  double mass = 0;
  candidates_.clear();
  for (int run = 0; run < std::ssize(run_heaviest_); ++run) {
    if (run_heaviest_[run] <= floor) continue;
    for (TokenId id = run * Survey::kRunLogits, end = choice_.end_of(run); id < end; ++id) {
      if (weights[id] <= floor) continue;
      candidates_.push_back(id);
      mass += weights[id];
    }
  }
  return mass;
}

// Keeps candidates, from the likeliest down, until they reach either limit. Returns their mass.
double RowSampler::keep_likeliest(size_t max_count, double max_mass) {
  const std::span<const float> logits = choice_.logits();
  const float* weights = choice_.weights();
  struct Tally {
    size_t count = 0;
    double mass = 0;
  };
  std::array<Tally, kBuckets> buckets;
  for (const TokenId id : candidates_) {
    Tally& bucket = buckets[bucket_of(weights[id])];
    ++bucket.count;
    bucket.mass += weights[id];
  }
  const auto is_enough = [&](const Tally& tally) {
    return tally.count >= max_count || tally.mass >= max_mass;
  };

  Tally kept;
  int edge_bucket = kBuckets - 1;
  for (; edge_bucket >= 0; --edge_bucket) {
    const Tally with{kept.count + buckets[edge_bucket].count,
                     kept.mass + buckets[edge_bucket].mass};
    if (with.count > 0 && is_enough(with)) break;
    kept = with;
  }
  if (edge_bucket < 0) return kept.mass;

  // A high temperature rounds different logits to the same weight.
  const auto is_likelier = [&](TokenId a, TokenId b) {
    if (weights[a] != weights[b]) return weights[a] > weights[b];
    return logits[a] > logits[b] || (logits[a] == logits[b] && a < b);
  };
  edge_.clear();
  for (const TokenId id : candidates_) {
    if (bucket_of(weights[id]) == edge_bucket) edge_.push_back(id);
  }
  std::ranges::sort(edge_, is_likelier);
  TokenId last = edge_.front();
  for (const TokenId id : edge_) {
    last = id;
    kept = {kept.count + 1, kept.mass + weights[id]};
    if (is_enough(kept)) break;
  }
  std::erase_if(candidates_, [&](TokenId id) { return is_likelier(last, id); });
  return kept.mass;
}

void RowSampler::report_logprobs(Token& out) const {
  const std::span<const float> logits = raw_.logits();
  const float largest = raw_.largest();
  if (!std::isfinite(largest)) {
    out.id = kNoToken;
    return;
  }
  const double log_total = std::log(raw_.mass());
  const auto logprob = [&](float logit) { return static_cast<float>(logit - largest - log_total); };
  out.logprob = logprob(logits[out.id]);

  std::vector<Candidate>& best = out.likeliest;  // Holds logits until the end.
  const int count = row_->logprobs;
  const auto has_no_place = [&](float logit) {
    return std::ssize(best) == count && logit <= best.back().logprob;
  };
  for (int run = 0; count > 0 && run < std::ssize(raw_.run_largest()); ++run) {
    if (has_no_place(raw_.run_largest()[run])) continue;
    for (TokenId id = run * Survey::kRunLogits, end = raw_.end_of(run); id < end; ++id) {
      if (has_no_place(logits[id])) continue;
      if (std::ssize(best) == count) best.pop_back();
      best.insert(std::ranges::upper_bound(best, logits[id], std::greater(), &Candidate::logprob),
                  {id, logits[id]});
    }
  }
  for (Candidate& candidate : best) candidate.logprob = logprob(candidate.logprob);
}

}  // namespace weft::cpu
