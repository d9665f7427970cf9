#include "model/read_layers.h"

#include <algorithm>
#include <charconv>
#include <climits>
#include <cmath>

#include "base/error.h"
#include "model/rope.h"

namespace weft {
namespace {

constexpr int kMaxHeads = 1024;
constexpr int kMaxHeadSize = 1024;
constexpr int kMaxExperts = 4096;
constexpr int kMaxTaps = 64;

constexpr const char* kFull = "full_attention";
constexpr const char* kSliding = "sliding_attention";
constexpr const char* kLinear = "linear_attention";

// What per_layer_config may set.
constexpr std::string_view kLayerKeys[] = {"head_dim", "num_attention_heads", "num_key_value_heads",
                                           "intermediate_size"};

int read_window(const Settings& settings, WindowRule rule) {
  const bool on_request =
      rule == WindowRule::AllLayersOnRequest || rule == WindowRule::UpperLayersOnRequest;
  if (rule == WindowRule::None || (on_request && !settings.flag("use_sliding_window", false))) {
    return 0;
  }
  return settings.integer("sliding_window", 0, INT_MAX, 0);
}

std::vector<std::string> implied_layer_types(const Settings& settings, const Design& design,
                                             int layers) {
  std::vector<std::string> types(layers, kFull);
  const auto all_but_every = [&](int period, const char* type) {
    for (int i = 0; i < layers; ++i) types[i] = (i + 1) % period == 0 ? kFull : type;
  };
  if (design.recurrent) {
    all_but_every(settings.integer("full_attention_interval", 1, INT_MAX, 4), kLinear);
  } else if (read_window(settings, design.windows) == 0) {
    return types;
  } else if (design.windows == WindowRule::Pattern) {
    all_but_every(settings.integer("sliding_window_pattern", 1, INT_MAX), kSliding);
  } else {
    const bool upper_only = design.windows == WindowRule::UpperLayersOnRequest;
    const int first = upper_only ? settings.integer("max_window_layers", 0, INT_MAX, 28) : 0;
    std::fill(types.begin() + std::min(first, layers), types.end(), kSliding);
  }
  return types;
}

std::vector<std::string> read_layer_types(const Settings& settings, const Design& design) {
  const int layers = settings.integer("num_hidden_layers", 1, kMaxLayers);
  std::vector<std::string> types = settings.has("layer_types")
                                       ? settings.texts("layer_types")
                                       : implied_layer_types(settings, design, layers);
  if (std::ssize(types) != layers) {
    settings.reject("layer_types",
                    fmt::format("has {} entries for {} layers", types.size(), layers));
  }
  for (const std::string& type : types) {
    if (type == kFull || type == (design.recurrent ? kLinear : kSliding)) continue;
    settings.reject("layer_types",
                    fmt::format("has '{:.100}', which Weft does not run in this family", type));
  }
  if (design.global_heads) types.back() = kFull;
  return types;
}

RecurrentShape read_recurrent_shape(const Settings& settings) {
  const RecurrentShape shape{
      .key_heads = settings.integer("linear_num_key_heads", 1, kMaxHeads, 16),
      .value_heads = settings.integer("linear_num_value_heads", 1, kMaxHeads, 32),
      .key_size = settings.integer("linear_key_head_dim", 1, kMaxHeadSize, 128),
      .value_size = settings.integer("linear_value_head_dim", 1, kMaxHeadSize, 128),
      .taps = settings.integer("linear_conv_kernel_dim", 1, kMaxTaps, 4)};
  const auto require_multiple = [&](const char* key, int value, int unit) {
    if (value % unit == 0) return;
    settings.reject(key, fmt::format("is {}, but must be a multiple of {}", value, unit));
  };
  require_multiple("linear_num_value_heads", shape.value_heads, shape.key_heads);
  require_multiple("linear_value_head_dim", shape.value_size, kHeadSizeMultiple);
  return shape;
}

class LayerReader {
 public:
  LayerReader(const Settings& settings, const Design& design, ModelSpec& spec)
      : settings_(settings),
        design_(design),
        spec_(spec),
        types_(read_layer_types(settings, design)),
        trained_context_(settings.integer("max_position_embeddings", 2, kMaxContext)),
        first_sharing_(static_cast<int>(types_.size())) {
    find_layer_keys();
    if (design.global_heads) {
      first_sharing_ -= settings.integer("num_kv_shared_layers", 0, first_sharing_ - 1, 0);
    }
  }

  void read_all() {
    spec_.context = trained_context_;
    for (int index = 0; index < std::ssize(types_); ++index) {
      LayerSpec layer{.shape = head_shape(index)};
      if (types_[index] == kLinear) {
        layer.recurrent = read_recurrent_shape(settings_);
      } else {
        read_attention(index, layer);
      }
      layer.experts = experts(index);
      layer.feed_forward = dense_width(index, layer.experts.has_value());
      spec_.layers.push_back(layer);
    }
  }

 private:
  // The layers' numbers may be padded with zeros.
  void find_layer_keys() {
    settings_.has_section("per_layer_config");
    for (const std::string& inner : settings_.keys_in("per_layer_config")) {
      const std::string key = "per_layer_config." + inner;
      int index = -1;
      const char* end = inner.data() + inner.size();
      const std::string_view rest(std::from_chars(inner.data(), end, index).ptr, end);
      if (index < 0 || index >= std::ssize(types_)) settings_.reject(key, "names no layer");
      if (rest.empty() && settings_.has_section(key)) continue;
      if (!rest.starts_with('.') || std::ranges::count(kLayerKeys, rest.substr(1)) == 0) {
        settings_.reject(key, "cannot differ from layer to layer in Weft");
      }
      layer_keys_[{index, std::string(rest.substr(1))}] = key;
    }
  }

  // The layer's own key for a setting if it has one, or else `shared` or the setting's name.
  std::string key_for(int index, const std::string& name, const std::string& shared = "") const {
    const auto found = layer_keys_.find({index, name});
    if (found != layer_keys_.end()) return found->second;
    return shared.empty() ? name : shared;
  }

  bool is_global(int index) const { return design_.global_heads && types_[index] == kFull; }
  bool keys_as_values(int index) const {
    return is_global(index) && settings_.flag("attention_k_eq_v", false);
  }

  HeadShape head_shape(int index) const {
    const int heads = settings_.integer(key_for(index, "num_attention_heads"), 1, kMaxHeads);
    const std::string kv_name = "num_key_value_heads";
    const std::string global_kv = settings_.first_of({"num_global_key_value_heads", kv_name});
    const std::string kv_key = key_for(index, kv_name, keys_as_values(index) ? global_kv : "");
    const int kv_heads = settings_.integer(kv_key, 1, heads, heads);
    if (kv_heads > heads || heads % kv_heads != 0) {
      settings_.reject(kv_key,
                       fmt::format("is {}, which does not divide the {} heads", kv_heads, heads));
    }
    // per_layer_config takes the place of global_head_dim and of its default.
    const bool is_wide = is_global(index) && !settings_.mentions("per_layer_config");
    const int size = settings_.integer(key_for(index, "head_dim", is_wide ? "global_head_dim" : ""),
                                       1, kMaxHeadSize, is_wide ? 512 : spec_.hidden / heads);
    if (size == 0 || size > kMaxHeadSize || size % kHeadSizeMultiple != 0) {
      fail("{}: heads of size {} are not supported; Weft runs multiples of {} up to {}",
           settings_.origin(), size, kHeadSizeMultiple, kMaxHeadSize);
    }
    return {.heads = heads, .kv_heads = kv_heads, .head_size = size};
  }

  void read_attention(int index, LayerSpec& layer) {
    const bool slides = types_[index] == kSliding;
    if (slides) layer.window = read_window(settings_, design_.windows);
    layer.query_scale = query_scale(layer.shape.head_size);
    layer.keys_as_values = keys_as_values(index);
    layer.gated_attention = design_.gated_attention;
    if (index >= first_sharing_) layer.kv_source = kv_source(index, layer.shape);

    const RopeUser user{types_[index], layer.shape.head_size, slides && design_.local_rope};
    if (!ropes_.contains(user)) ropes_[user] = read_rope(settings_, user, trained_context_);
    const LayerRope& rope = ropes_.at(user);
    spec_.context = std::max(spec_.context, rope.context);
    layer.query_growth = rope.query_growth;
    layer.rope = static_cast<int>(std::ranges::find(spec_.ropes, rope.spec) - spec_.ropes.begin());
    if (layer.rope == std::ssize(spec_.ropes)) spec_.ropes.push_back(rope.spec);
  }

  float query_scale(int head_size) const {
    if (design_.query_scale == QueryScale::None) return 1;
    const double size = design_.query_scale == QueryScale::BySetting
                            ? settings_.number("query_pre_attn_scalar", 1e-3, 1e9, head_size)
                            : head_size;
    return 1 / std::sqrt(static_cast<float>(size));
  }

  // The last layer of the same type that has its own K and V.
  int kv_source(int index, const HeadShape& shape) const {
    int source = first_sharing_ - 1;
    while (source >= 0 && types_[source] != types_[index]) --source;
    if (source < 0 || spec_.layers[source].shape.kv_heads != shape.kv_heads ||
        spec_.layers[source].shape.head_size != shape.head_size) {
      settings_.reject("num_kv_shared_layers",
                       fmt::format("leaves layer {} no layer of its kind to share with", index));
    }
    return source;
  }

  std::optional<ExpertSpec> experts(int index) const {
    if (design_.experts == Experts::None || !settings_.flag("enable_moe_block", true) ||
        (index + 1) % settings_.integer("decoder_sparse_step", 1, INT_MAX, 1) != 0 ||
        std::ranges::count(settings_.numbers("mlp_only_layers"), index) > 0) {
      return std::nullopt;
    }
    const auto read = [&](std::initializer_list<std::string> keys, int most) {
      return settings_.integer(settings_.first_of(keys), 1, most);
    };
    const int count = read({"num_local_experts", "num_experts"}, kMaxExperts);
    return ExpertSpec{
        .count = count,
        .chosen = read({"top_k_experts", "num_experts_per_tok"}, count),
        .width = read({"moe_intermediate_size", "expert_intermediate_size", "intermediate_size"},
                      kMaxWidth),
        .renormalize = settings_.flag("norm_topk_prob", true)};
  }

  int dense_width(int index, bool has_experts) const {
    if (has_experts && design_.experts == Experts::Alone) return 0;
    if (has_experts && design_.experts == Experts::BesideGatedBlock) {
      return settings_.integer("shared_expert_intermediate_size", 1, kMaxWidth);
    }
    const int width = settings_.integer(key_for(index, "intermediate_size"), 1, kMaxWidth);
    const bool doubled = index >= first_sharing_ && settings_.flag("use_double_wide_mlp", false);
    return doubled ? 2 * width : width;
  }

  const Settings& settings_;
  const Design& design_;
  ModelSpec& spec_;
  std::vector<std::string> types_;
  int trained_context_;
  int first_sharing_;  // From this layer on, none has K and V of its own.
  std::map<std::pair<int, std::string>, std::string> layer_keys_;
  std::map<RopeUser, LayerRope> ropes_;
};

}  // namespace

void read_layers(const Settings& settings, const Design& design, ModelSpec& spec) {
  LayerReader(settings, design, spec).read_all();
}

}  // namespace weft
