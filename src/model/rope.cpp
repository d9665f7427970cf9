#include "model/rope.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "base/error.h"

namespace weft {
namespace {

constexpr double kTurn = 2 * std::numbers::pi;
constexpr double kTiny = 1e-6;
constexpr double kHuge = 1e15;

// Works in f32 and in transformers' order where that matters: an angle is a frequency times a
// position of many thousands, which magnifies the last bit.
class RopeReader {
 public:
  RopeReader(const Settings& settings, const std::string& layer_type, int head_size, int context)
      : settings_(settings), context_(context) {
    section_ = settings.has("rope_scaling") ? "rope_scaling" : "rope_parameters";
    if (settings.has_section(section_) && settings.has_section(key(layer_type))) {
      section_ = key(layer_type);
    } else if (settings.has(key("full_attention")) || settings.has(key("sliding_attention"))) {
      settings.reject(key(layer_type), "is missing");
    }
    theta_ = settings.number(key_or_top("rope_theta"), 1 + kTiny, kHuge, 10000);
    const std::string share = key_or_top("partial_rotary_factor");
    size_ = settings.integer("rotary_dim", 2, head_size,
                             static_cast<int>(head_size * settings.number(share, 0, 1, 1)));
    if (size_ < 2 || size_ % 2 != 0) {
      settings.reject(
          settings.has(share) ? share : "rotary_dim",
          fmt::format("leaves {} of a head to rotate, which is not whole pairs", size_));
    }
  }

  LayerRope read() const {
    const std::string kind_key = settings_.has(key("rope_type")) ? key("rope_type") : key("type");
    const bool is_scaled = section_ == "rope_scaling" || settings_.has(key("factor"));
    const std::string kind =
        is_scaled ? settings_.text(kind_key) : settings_.text(kind_key, "default");
    // Early Phi-3 configs call LongRoPE "su" or "yarn".
    if (kind == "longrope" || kind == "su" ||
        (kind == "yarn" && settings_.has(key("long_factor")))) {
      return {long_rope(), context_};
    }
    RopeSpec spec{.frequencies = frequencies(settings_.has(key("divisors")) ? "divisors" : "")};
    if (kind == "yarn") return yarn(std::move(spec));
    if (kind == "linear") {
      for (float& frequency : spec.frequencies) frequency /= static_cast<float>(positive("factor"));
    } else if (kind == "llama3") {
      stretch_slow_pairs(spec.frequencies);
    } else if (kind != "default") {
      settings_.reject(kind_key, fmt::format("is '{:.100}'; the kinds of RoPE that Weft has are "
                                             "default, linear, llama3, yarn and longrope",
                                             kind));
    }
    return {spec, context_};
  }

 private:
  std::string key(const std::string& name) const { return section_ + "." + name; }
  std::string key_or_top(const std::string& name) const {
    if (settings_.has(key(name))) return key(name);
    // Model cards say to add rope_scaling, even to a config whose theta is in rope_parameters.
    return settings_.has("rope_parameters." + name) ? "rope_parameters." + name : name;
  }
  double positive(const char* name, std::optional<double> fallback = {}) const {
    return settings_.number(key(name), kTiny, kHuge, fallback);
  }

  int original_context() const {
    const std::string name = "original_max_position_embeddings";
    return settings_.integer(settings_.has(name) ? name : key(name), 2, kMaxContext, context_);
  }
  double extension() const { return positive("factor", 1.0 * context_ / original_context()); }

  // The plain frequencies, each divided by its entry in the named list.
  std::vector<float> frequencies(const std::string& list) const {
    const size_t pairs = size_ / 2;
    const std::vector<double> divisors =
        list.empty() ? std::vector(pairs, 1.0) : settings_.numbers(key(list));
    if (divisors.size() != pairs ||
        !std::ranges::all_of(divisors, [](double x) { return x >= kTiny && x <= kHuge; })) {
      settings_.reject(key(list), fmt::format("must be {} positive numbers", pairs));
    }
    std::vector<float> result(pairs);
    for (size_t i = 0; i < pairs; ++i) {
      const float power = std::pow(static_cast<float>(theta_), 2.0f * i / size_);
      result[i] = 1 / (static_cast<float>(divisors[i]) * power);
    }
    return result;
  }

  // `kept` is 1 for a pair left as it is, and 0 for one slowed by the whole factor.
  static float blend(float frequency, double factor, double kept) {
    kept = std::clamp(kept, 0.0, 1.0);
    return static_cast<float>(frequency * (kept + (1 - kept) / factor));
  }

  void stretch_slow_pairs(std::vector<float>& frequencies) const {
    const double low = positive("low_freq_factor");
    const double high = positive("high_freq_factor");
    for (float& frequency : frequencies) {
      const double turns = original_context() * frequency / kTurn;
      frequency = blend(frequency, positive("factor"), (turns - low) / std::max(high - low, kTiny));
    }
  }

  LayerRope yarn(RopeSpec spec) const {
    const double factor = extension();
    const auto pair_with = [&](double turns) {
      return size_ * std::log(original_context() / (turns * kTurn)) / (2 * std::log(theta_));
    };
    double first = pair_with(positive("beta_fast", 32));
    double last = pair_with(positive("beta_slow", 1));
    if (settings_.flag(key("truncate"), true)) {
      first = std::floor(first);
      last = std::ceil(last);
    }
    first = std::max(first, 0.0);
    last = std::min(last, size_ - 1.0);
    const double span = last == first ? 0.001 : last - first;
    for (size_t i = 0; i < spec.frequencies.size(); ++i) {
      spec.frequencies[i] = blend(spec.frequencies[i], factor, 1 - (i - first) / span);
    }

    const auto gain = [&](double slope) {
      return 1 + 0.1 * slope * std::log(std::max(factor, 1.0));
    };
    const double slope = settings_.number(key("mscale"), 0, kHuge, 0);
    const double base_slope = settings_.number(key("mscale_all_dim"), 0, kHuge, 0);
    const double scale = slope > 0 && base_slope > 0 ? gain(slope) / gain(base_slope) : gain(1);
    spec.scale = static_cast<float>(positive("attention_factor", scale));
    const double reach = std::clamp<double>(factor * original_context(), context_, kMaxContext);
    return {std::move(spec), static_cast<int>(reach)};
  }

  RopeSpec long_rope() const {
    const double growth = std::log(std::max(extension(), 1.0)) / std::log(original_context());
    return {.frequencies = frequencies("short_factor"),
            .scale = static_cast<float>(positive("attention_factor", std::sqrt(1 + growth))),
            .long_frequencies = frequencies("long_factor"),
            .short_context = original_context()};
  }

  const Settings& settings_;
  int context_;
  std::string section_;
  double theta_ = 0;
  int size_ = 0;  // Of the rotated part of a head.
};

}  // namespace

LayerRope read_rope(const Settings& settings, const std::string& layer_type, int head_size,
                    int context) {
  return RopeReader(settings, layer_type, head_size, context).read();
}

}  // namespace weft
