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
  RopeReader(const Settings& settings, const RopeUser& user, int context)
      : settings_(settings), user_(user), context_(context), section_(find_section()) {
    theta_ =
        settings.number(key_or_top("rope_theta", "rope_local_base_freq"), 1 + kTiny, kHuge, 10000);
    const std::string share = key_or_top("partial_rotary_factor");
    share_ = settings.number(share, 0, 1, 1);
    const double spread = settings.is(kind_key(), "proportional") ? 1 : share_;
    const std::string size = key_or_top("rotary_dim", "local_rotary_dim");
    size_ = settings.integer(size, 2, user.head_size, static_cast<int>(user.head_size * spread));
    if (size_ < 2 || size_ % 2 != 0) {
      settings.reject(
          settings.has(size) ? size : share,
          fmt::format("leaves {} of a head to rotate, which is not whole pairs", size_));
    }
  }

  LayerRope read() const {
    LayerRope rope = read_rotation();
    const double beta = settings_.number(key("llama_4_scaling_beta"), 0, 1e3, 0);
    if (beta > 0) rope.query_growth = {static_cast<float>(beta), original_context()};
    return rope;
  }

 private:
  std::string find_section() const {
    const bool has_scaling = settings_.has("rope_scaling") && !user_.is_local;
    std::string outer = has_scaling ? "rope_scaling" : "rope_parameters";
    std::string own = outer + "." + user_.layer_type;
    if ((settings_.has_section(outer) && settings_.has_section(own)) || user_.is_local) return own;
    if (settings_.has(outer + ".full_attention") || settings_.has(outer + ".sliding_attention")) {
      settings_.reject(own, "is missing");
    }
    return outer;
  }

  LayerRope read_rotation() const {
    const bool is_scaled = section_ == "rope_scaling" || settings_.has(key("factor"));
    const std::string kind =
        is_scaled ? settings_.text(kind_key()) : settings_.text(kind_key(), "default");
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
    } else if (kind == "proportional") {
      stop_slow_pairs(spec.frequencies);
    } else if (kind != "default") {
      settings_.reject(kind_key(),
                       fmt::format("is '{:.100}'; the kinds of RoPE that Weft has are "
                                   "default, linear, llama3, yarn, longrope and proportional",
                                   kind));
    }
    return {spec, context_};
  }

  std::string key(const std::string& name) const { return section_ + "." + name; }
  std::string kind_key() const { return settings_.first_of({key("rope_type"), key("type")}); }
  std::string key_or_top(const std::string& name, const char* local_name = nullptr) const {
    if (user_.is_local && local_name) return settings_.first_of({key(name), local_name});
    // Model cards say to add rope_scaling, even to a config whose theta is in rope_parameters.
    const std::string outer = "rope_parameters.";
    return settings_.first_of(
        {key(name), outer + user_.layer_type + "." + name, outer + name, name});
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
        !std::ranges::all_of(divisors, [](double x) { return x >= kTiny; })) {
      settings_.reject(key(list), fmt::format("must be {} positive numbers", pairs));
    }
    std::vector<float> result(pairs);
    for (size_t i = 0; i < pairs; ++i) {
      const float power = std::pow(static_cast<float>(theta_), 2.0f * i / size_);
      // GGUF stops a pair with a huge divisor.
      result[i] = divisors[i] > kHuge ? 0 : 1 / (static_cast<float>(divisors[i]) * power);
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

  // The pairs span the whole head, but only a share of them turn.
  void stop_slow_pairs(std::vector<float>& frequencies) const {
    const auto turning = static_cast<size_t>(share_ * size_ / 2);
    const auto factor = static_cast<float>(positive("factor", 1));
    for (size_t i = 0; i < frequencies.size(); ++i) {
      frequencies[i] = i < turning ? frequencies[i] / factor : 0;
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
  const RopeUser& user_;
  int context_;
  std::string section_;
  double theta_ = 0;
  double share_ = 1;
  int size_ = 0;  // Of the rotated part of a head.
};

}  // namespace

LayerRope read_rope(const Settings& settings, const RopeUser& user, int context) {
  return RopeReader(settings, user, context).read();
}

}  // namespace weft
