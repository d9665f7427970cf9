#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>

#include "base/error.h"
#include "base/float16.h"
#include "formats/convert.h"

namespace weft {
namespace {

constexpr int kGroup = 32;
using Group = std::span<const float, kGroup>;

float inverse(float x) { return x != 0 ? 1 / x : 0; }

// The nearest whole number in [low, high], and `low` for NaN. Branch-free, so that loops vectorise.
float nearest(float x, float low, float high) {
  constexpr float kRounder = 0x1.8p23f;
  return (std::min(std::max(low, x), high) + kRounder) - kRounder;
}

// Writes the scale as f16, and returns what a reader will get back.
float write_half(float value, uint8_t* out) {
  const uint16_t bits = float_to_f16(value);
  std::memcpy(out, &bits, sizeof bits);
  return f16_to_float(bits);
}

float farthest_from_zero(Group x) {
  return *std::ranges::max_element(x, {}, [](float value) { return std::abs(value); });
}

bool has_nan(const float* values, int count) {
  int found = 0;
  for (int first = 0; first < count; first += kGroup) {
    for (int i = 0; i < kGroup; ++i) found |= std::isnan(values[first + i]);
  }
  return found != 0;
}

void quantize_q8_0(Group x, uint8_t* out) {
  const float factor = inverse(write_half(std::abs(farthest_from_zero(x)) / 127, out));
  for (int i = 0; i < kGroup; ++i) {
    out[2 + i] = static_cast<int8_t>(nearest(x[i] * factor, -127, 127));
  }
}

void quantize_q4_0(Group x, uint8_t* out) {
  // The extreme takes -8, the one code with no positive twin.
  const float factor = inverse(write_half(farthest_from_zero(x) / -8, out));
  const auto code = [&](int i) { return static_cast<int>(nearest(x[i] * factor, -8, 7)) + 8; };
  for (int i = 0; i < 16; ++i) out[2 + i] = code(i) | code(i + 16) << 4;
}

// value = step * code - depth, with codes from 0 to 15.
struct Grid {
  float step = 0;
  float depth = 0;

  std::array<float, kGroup> codes(Group x) const {
    const float factor = inverse(step);
    std::array<float, kGroup> result;
    for (int i = 0; i < kGroup; ++i) result[i] = nearest((x[i] + depth) * factor, 0, 15);
    return result;
  }
};

// Four partial sums, because a compiler may not reorder one.
template <class Term>
float sum_over_group(const Term& term) {
  float sums[4] = {};
  for (int i = 0; i < kGroup; i += 4) {
    for (int lane = 0; lane < 4; ++lane) sums[lane] += term(i + lane);
  }
  return (sums[0] + sums[1]) + (sums[2] + sums[3]);
}

// Fits grids to a group by least squares. Large weights count for more: plain least squares clips
// them, and they matter most to the model.
class GridFit {
 public:
  explicit GridFit(Group x) : x_(x) {
    const float rms = std::sqrt(sum_over_group([&](int i) { return x[i] * x[i]; }) / kGroup);
    for (int i = 0; i < kGroup; ++i) importance_[i] = rms + std::abs(x[i]);
  }

  float error(Grid grid) const {
    const auto codes = grid.codes(x_);
    return weighted_sum([&](int i) {
      const float difference = grid.step * codes[i] - grid.depth - x_[i];
      return difference * difference;
    });
  }

  Grid best() const {
    const float low = std::min(0.0f, std::ranges::min(x_));
    const float range = std::ranges::max(x_) - low;
    Grid best{range / 15, -low};
    float least = error(best);
    for (const float steps : {14.0f, 14.4f, 14.7f, 15.0f, 15.3f, 15.6f, 16.0f}) {
      const Grid grid = refit({range / steps, -low});
      if (const float grid_error = error(grid); grid_error < least) {
        best = grid;
        least = grid_error;
      }
    }
    return best;
  }

 private:
  template <class Term>
  float weighted_sum(const Term& term) const {
    return sum_over_group([&](int i) { return importance_[i] * term(i); });
  }

  // The best line through the codes that `grid` assigns. The format has no negative depth.
  Grid refit(Grid grid) const {
    const auto q = grid.codes(x_);
    const float total = weighted_sum([](int) { return 1.0f; });
    const float sum_q = weighted_sum([&](int i) { return q[i]; });
    const float sum_x = weighted_sum([&](int i) { return x_[i]; });
    const float sum_qq = weighted_sum([&](int i) { return q[i] * q[i]; });
    const float sum_qx = weighted_sum([&](int i) { return q[i] * x_[i]; });
    const float step = (total * sum_qx - sum_q * sum_x) * inverse(total * sum_qq - sum_q * sum_q);
    const float depth = (step * sum_q - sum_x) * inverse(total);
    return depth >= 0 ? Grid{step, depth} : Grid{sum_qx * inverse(sum_qq), 0};
  }

  Group x_;
  std::array<float, kGroup> importance_;
};

void quantize_q4_k(std::span<const float, 256> x, uint8_t* out) {
  const auto group = [&](int g) { return x.subspan(g * kGroup).first<kGroup>(); };
  std::array<Grid, 8> ideal;
  for (int g = 0; g < 8; ++g) ideal[g] = GridFit(group(g)).best();
  const float step_unit = write_half(std::ranges::max(ideal, {}, &Grid::step).step / 63, out);
  const float depth_unit =
      write_half(std::ranges::max(ideal, {}, &Grid::depth).depth / 63, out + 2);

  std::memset(out + 4, 0, info(DType::Q4_K).block_bytes - 4);
  uint8_t* scales = out + 4;
  for (int g = 0; g < 8; ++g) {
    const int step = static_cast<int>(nearest(ideal[g].step * inverse(step_unit), 0, 63));
    const int depth = static_cast<int>(nearest(ideal[g].depth * inverse(depth_unit), 0, 63));
    if (g < 4) {
      scales[g] = step;
      scales[g + 4] = depth;
    } else {
      scales[g + 4] = (step & 15) | (depth & 15) << 4;
      scales[g - 4] |= (step >> 4) << 6;
      scales[g] |= (depth >> 4) << 6;
    }
    const auto codes = Grid{step * step_unit, depth * depth_unit}.codes(group(g));
    for (int i = 0; i < kGroup; ++i) {
      out[16 + g / 2 * kGroup + i] |= static_cast<int>(codes[i]) << (g % 2 * 4);
    }
  }
}

}  // namespace

void quantize(DType type, std::span<const float> values, std::byte* row) {
  for (size_t first = 0; first < values.size(); first += info(type).block_elements) {
    const std::span<const float> rest = values.subspan(first);
    auto* out = reinterpret_cast<uint8_t*>(row + byte_size(type, first));
    if (type == DType::Q8_0) {
      quantize_q8_0(rest.first<kGroup>(), out);
    } else if (type == DType::Q4_0) {
      quantize_q4_0(rest.first<kGroup>(), out);
    } else {
      WEFT_ASSERT(type == DType::Q4_K);
      quantize_q4_k(rest.first<256>(), out);
    }
    // No code stands for NaN, so the scale, which leads each block, keeps the damage in sight.
    if (has_nan(rest.data(), info(type).block_elements)) write_half(NAN, out);
  }
}

}  // namespace weft
