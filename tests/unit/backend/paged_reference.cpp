#include "unit/backend/paged_reference.h"

#include <algorithm>
#include <limits>
#include <numbers>

#include "base/float16.h"

namespace weft::paged {
namespace {

// One head as the cache holds it, and how far a back end's rounding may differ. f16 has 11
// significant bits, no step below 2^-24, and here no infinity. bf16 has 8 bits.
void round_for_cache(const Setting& setting, std::span<Bounded> head, bool is_exact, bool is_bf16) {
  double largest = 0;
  for (const Bounded& x : head) largest = std::max(largest, std::abs(x.value));
  if (largest == 0 || (setting.float32 && !setting.int8)) return;
  for (Bounded& x : head) {
    int exponent = 0;
    std::frexp(x.value, &exponent);
    const int last_bit = is_bf16 ? exponent - 8 : std::max(exponent - 11, -24);
    const double step = setting.int8 ? largest / 127 : std::ldexp(1.0, last_bit);
    const double steps = x.value / step;
    // A value all but halfway between two codes may go either way.
    const bool is_near_tie =
        std::abs(steps - std::rint(steps)) > 0.5 - (setting.int8 ? 5e-5 : 1e-3);
    if (is_near_tie && (setting.int8 || !is_exact)) x.tolerance = step;
    x.value = std::rint(steps) * step;
    if (!setting.int8 && !is_bf16) x.value = std::clamp(x.value, -65504.0, 65504.0);
  }
}

std::vector<Bounded> cached(const Setting& setting, const Floats& values, bool is_bf16,
                            const Floats& norm = {}) {
  const size_t size = setting.shape.head_size;
  std::vector<Bounded> result;
  for (size_t first = 0; first < values.size(); first += size) {
    for (const double x : normalised({&values[first], size}, norm, kEpsilon)) result.push_back({x});
    round_for_cache(setting, std::span(result).last(size), norm.empty(), is_bf16);
  }
  return result;
}

// Tensor cores take a query in f16, times the scale and log2(e). Rounding it here too keeps the
// bounds far tighter than an allowance for every element's worst case would.
std::vector<double> scaled_query(const Setting& setting, const float* q, const Result& result) {
  std::vector<double> query(q, q + setting.shape.head_size);
  const float factor = setting.scale() * std::numbers::log2e_v<float>;
  for (double& x : query) {
    const float scaled = static_cast<float>(x) * factor;
    const float rounded =
        result.is_bf16 ? bf16_to_float(float_to_bf16(scaled)) : f16_to_float(float_to_f16(scaled));
    x = result.has_rounded_operands ? rounded * std::numbers::ln2 : x * setting.scale();
  }
  return query;
}

// What rounding one query's weights to f16 can add to its sums. Each is off by 2^-11 of itself or,
// where f16 has run out of exponents, by 2^-25 of the heaviest. With 8-bit values, a weight
// includes its value's scale, and the heaviest is taken up to a power of two.
class WeightRounding {
 public:
  explicit WeightRounding(const Setting& setting)
      : int8_(setting.int8), weighted_(setting.shape.head_size), unweighted_(weighted_) {}

  void add(double weight, const Bounded* values) {
    double largest = 0;
    for (size_t i = 0; i < weighted_.size(); ++i) {
      const double magnitude = std::abs(values[i].value);
      largest = std::max(largest, magnitude);
      weighted_[i] += weight * magnitude;
      unweighted_[i] += int8_ ? 2 : magnitude;
    }
    heaviest_ = std::max(heaviest_, int8_ ? weight * largest : weight);
  }

  double error(int i, bool is_bf16) const {
    if (is_bf16) return 0x1p-8 * weighted_[i];
    return 0x1p-11 * weighted_[i] + 0x1p-25 * heaviest_ * unweighted_[i];
  }

 private:
  bool int8_;
  std::vector<double> weighted_;
  std::vector<double> unweighted_;
  double heaviest_ = 0;
};

}  // namespace

// From the back end's own q and k, since a key that rounded the other way would hide small faults.
std::vector<Bounded> attention(const Setting& setting, const Stream& stream, const Result& result,
                               int stride) {
  const auto [heads, kv_heads, size] = setting.shape;
  const std::vector<Bounded> keys = cached(setting, result.k, result.is_bf16);
  const std::vector<Bounded> values = cached(setting, stream.v, result.is_bf16, setting.v_norm());
  // An error in a score is a relative error in a weight, and scores grow with the sharpness.
  const double share = 2e-6 * (1 + setting.sharpness);
  std::vector<Bounded> out(result.q.size(), {0, std::numeric_limits<float>::max()});
  for (int query = 0; query < stream.rows * heads; query += stride) {
    const int end = stream.past + query / heads + 1;
    const int kv_head = query % heads / (heads / kv_heads);
    const std::vector<double> q = scaled_query(setting, &result.q[query * size], result);
    Bounded* sums = &out[query * size];
    std::fill_n(sums, size, Bounded{});
    WeightRounding rounding(setting);
    double total = setting.sinks.empty() ? 0 : std::exp(double{setting.sinks[query % heads]});
    for (int key = setting.window > 0 ? std::max(0, end - setting.window) : 0; key < end; ++key) {
      const int at = (key * kv_heads + kv_head) * size;
      double score = 0;
      double doubt = 0;
      for (int i = 0; i < size; ++i) {
        score += keys[at + i].value * q[i];
        doubt += keys[at + i].tolerance * std::abs(q[i]);
      }
      if (setting.soft_cap > 0) score = setting.soft_cap * std::tanh(score / setting.soft_cap);
      const double weight = std::exp(score);
      total += weight;
      if (result.has_rounded_operands) rounding.add(weight, &values[at]);
      for (int i = 0; i < size; ++i) {
        const auto [value, tolerance] = values[at + i];
        sums[i].value += weight * value;
        sums[i].tolerance +=
            weight * ((share + 2 * doubt) * std::max(1.0, std::abs(value)) + tolerance);
      }
    }
    for (int i = 0; i < size; ++i) {
      const double gate = setting.gated ? sigmoid(stream.gate[query * size + i]) : 1;
      sums[i] = {gate * sums[i].value / total,
                 (sums[i].tolerance + rounding.error(i, result.is_bf16)) / total};
    }
  }
  return out;
}

}  // namespace weft::paged
