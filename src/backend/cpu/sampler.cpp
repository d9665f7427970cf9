#include "backend/cpu/sampler.h"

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

}  // namespace

void Sampler::reserve(int vocabulary) {
  edited_.reserve(vocabulary);
  weights_.reserve(vocabulary);
  candidates_.reserve(vocabulary);
  edge_.reserve(vocabulary);
}

void Sampler::choose(std::span<const float> logits, const SampleRow& row, Token& out) {
  out.id = row.forced >= 0 ? row.forced : pick(edited(logits, row), row);
  out.logprob = 0;
  out.likeliest.clear();
  if (out.id != kNoToken && row.logprobs >= 0) report_logprobs(logits, row.logprobs, out);
}

std::span<const float> Sampler::edited(std::span<const float> logits, const SampleRow& row) {
  if (row.edits.empty() && row.allowed.empty()) return logits;
  edited_.assign(logits.begin(), logits.end());
  for (const LogitEdit& edit : row.edits) {
    float& logit = edited_[edit.token];
    logit = (logit > 0 ? logit / edit.repetition : logit * edit.repetition) + edit.bias;
  }
  for (size_t id = 0; !row.allowed.empty() && id < edited_.size(); ++id) {
    if (!(row.allowed[id / 32] >> (id % 32) & 1)) edited_[id] = -INFINITY;
  }
  return edited_;
}

// Vectors find the best stretch, so that only one is searched a logit at a time.
TokenId Sampler::likeliest(std::span<const float> logits) const {
  constexpr size_t kStretch = 1024;
  float largest = -INFINITY;
  size_t best = 0;
  for (size_t first = 0; first < logits.size(); first += kStretch) {
    const float own =
        kernels_.maximum(logits.subspan(first, std::min(kStretch, logits.size() - first)));
    if (std::isnan(own)) return kNoToken;
    if (own <= largest) continue;
    largest = own;
    best = first;
  }
  if (!std::isfinite(largest)) return kNoToken;
  return static_cast<TokenId>(std::find(logits.begin() + best, logits.end(), largest) -
                              logits.begin());
}

TokenId Sampler::pick(std::span<const float> logits, const SampleRow& row) {
  if (row.temperature < kMinTemperature || row.top_k == 1) return likeliest(logits);
  const float largest = kernels_.maximum(logits);
  if (!std::isfinite(largest)) return kNoToken;

  weights_.resize(logits.size());
  double mass = kernels_.exponentials(logits, largest, 1 / row.temperature, weights_.data());
  const bool has_top_k = row.top_k > 0 && row.top_k < std::ssize(logits);
  // All tokens below this together hold less than top-p leaves out, so they need no look.
  const double negligible = has_top_k ? 0 : 0.5 * (1 - row.top_p) * mass / logits.size();
  const auto floor = static_cast<float>(std::min(negligible, 0.5));
  candidates_.clear();
  for (TokenId id = 0; id < std::ssize(logits); ++id) {
    if (weights_[id] > floor) candidates_.push_back(id);
  }
  if (has_top_k) mass = keep_likeliest(logits, row.top_k, INFINITY);
  if (row.top_p < 1) keep_likeliest(logits, candidates_.size(), row.top_p * mass);
  std::erase_if(candidates_, [&](TokenId id) { return weights_[id] < row.min_p; });

  mass = 0;
  for (const TokenId id : candidates_) mass += weights_[id];
  double remaining = uniform_draw(row.seed, row.position) * mass;
  for (const TokenId id : candidates_) {
    remaining -= weights_[id];
    if (remaining < 0) return id;
  }
  return candidates_.back();
}

// Keeps candidates, from the likeliest down, until they reach either limit. Returns their mass.
double Sampler::keep_likeliest(std::span<const float> logits, size_t max_count, double max_mass) {
  struct Tally {
    size_t count = 0;
    double mass = 0;
  };
  std::array<Tally, kBuckets> buckets;
  for (const TokenId id : candidates_) {
    Tally& bucket = buckets[bucket_of(weights_[id])];
    ++bucket.count;
    bucket.mass += weights_[id];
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
    if (weights_[a] != weights_[b]) return weights_[a] > weights_[b];
    return logits[a] > logits[b] || (logits[a] == logits[b] && a < b);
  };
  edge_.clear();
  for (const TokenId id : candidates_) {
    if (bucket_of(weights_[id]) == edge_bucket) edge_.push_back(id);
  }
  std::ranges::sort(edge_, is_likelier);
  TokenId last = edge_.front();
  for (const TokenId id : edge_) {
    last = id;
    kept = {kept.count + 1, kept.mass + weights_[id]};
    if (is_enough(kept)) break;
  }
  std::erase_if(candidates_, [&](TokenId id) { return is_likelier(last, id); });
  return kept.mass;
}

void Sampler::report_logprobs(std::span<const float> logits, int count, Token& out) {
  const float largest = kernels_.maximum(logits);
  if (!std::isfinite(largest)) {
    out.id = kNoToken;
    return;
  }
  weights_.resize(logits.size());
  const double log_total = std::log(kernels_.exponentials(logits, largest, 1, weights_.data()));
  const auto logprob = [&](float logit) { return static_cast<float>(logit - largest - log_total); };
  out.logprob = logprob(logits[out.id]);

  std::vector<Candidate>& best = out.likeliest;  // Holds logits until the end.
  for (TokenId id = 0; count > 0 && id < std::ssize(logits); ++id) {
    if (std::ssize(best) == count) {
      if (logits[id] <= best.back().logprob) continue;
      best.pop_back();
    }
    best.insert(std::ranges::upper_bound(best, logits[id], std::greater(), &Candidate::logprob),
                {id, logits[id]});
  }
  for (Candidate& candidate : best) candidate.logprob = logprob(candidate.logprob);
}

}  // namespace weft::cpu
