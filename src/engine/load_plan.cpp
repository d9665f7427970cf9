#include "engine/load_plan.h"

#include <algorithm>
#include <climits>

#include "base/error.h"
#include "base/log.h"
#include "base/memory.h"
#include "config/graph_sizes.h"

namespace weft {
namespace {

constexpr size_t kHeadroom = 48 << 20;  // For the tokenizer, stacks and scratch space.
constexpr int kShortestUsefulContext = 512;
constexpr size_t kLargestPool = INT_MAX * kPageAlignment;
// Beyond this many rows a step is bound by arithmetic, and more drafts cannot pay.
constexpr int kMostDraftRows = 64;

int max_drafts(const Config& config) {
  return config.speculative.kind == Speculation::Off ? 0 : config.speculative.max_draft_len;
}

// A window that no sequence can fill is no window, and its layer can join the full ones.
void narrow_windows(ModelSpec& spec, std::span<const int> limits, int max_seq_len) {
  for (size_t i = 0; i < spec.layers.size(); ++i) {
    LayerSpec& layer = spec.layers[i];
    int window = layer.window > 0 ? layer.window : INT_MAX;
    if (!limits.empty()) window = std::min(window, limits[i % limits.size()]);
    layer.window = layer.recurrent || window >= max_seq_len ? 0 : window;
  }
}

std::vector<LayerNeeds> layer_needs(const ModelSpec& spec, const Backend& backend,
                                    int block_tokens) {
  std::vector<LayerNeeds> all;
  for (const LayerSpec& layer : spec.layers) {
    LayerNeeds& needs = all.emplace_back();
    if (layer.recurrent) {
      needs = {.kind = GroupKind::State, .page_bytes = backend.state_bytes(*layer.recurrent)};
    } else if (layer.kv_source) {
      // The lender keeps as much as the widest of its readers needs.
      LayerNeeds& lender = all[*layer.kv_source];
      lender.lent = true;
      lender.window = layer.window && lender.window ? std::max(layer.window, lender.window) : 0;
      if (lender.window == 0) lender.kind = GroupKind::Full;
    } else {
      needs = {.kind = layer.window > 0 ? GroupKind::Window : GroupKind::Full,
               .window = layer.window,
               .page_bytes = backend.page_bytes(layer.shape) * (block_tokens / kPageTokens)};
    }
  }
  return all;
}

// All but the memory for weights and cache.
ModelPlan outline(const Config& config, const ModelSpec& spec, const Backend& backend,
                  int max_seq_len, bool is_draft) {
  const KvCacheConfig& cache = config.kv_cache;
  const int drafts = max_drafts(config);
  const int batch = config.max_batch_size;
  const int draft_rows = is_draft ? 0 : std::min(batch * drafts, kMostDraftRows);
  ModelPlan plan{.spec = spec};
  plan.limits = {.max_seq_len = std::min(max_seq_len, spec.context),
                 .max_rows = config.max_num_tokens,
                 .max_outputs = std::min(batch + draft_rows, config.max_num_tokens)};
  narrow_windows(plan.spec, is_draft ? std::span<const int>() : cache.max_attention_window,
                 plan.limits.max_seq_len);
  plan.layout = CacheLayout(layer_needs(plan.spec, backend, cache.tokens_per_block),
                            {.block_tokens = cache.tokens_per_block,
                             .max_rewind = drafts,
                             .reuse = cache.enable_block_reuse,
                             .partial_reuse = cache.enable_partial_reuse,
                             .scratch = cache.enable_swa_scratch_reuse});
  if (config.graphs.enable_padding && backend.replays_graphs() && !is_draft) {
    plan.padded_sizes = graph_batch_sizes(config, 0);
  }
  plan.buffer_bytes = decoder_buffer_bytes(plan.spec, plan.limits);
  return plan;
}

// Divides the free memory among the weights and caches of the models.
class MemoryPlanner {
 public:
  MemoryPlanner(const Config& config, std::span<const ModelSource> sources, const Backend& backend,
                size_t free_memory)
      : config_(config), sources_(sources), backend_(backend), free_(free_memory) {
    longest_ = config.max_seq_len > 0 ? config.max_seq_len : sources[0].spec.context;
    for (const ModelSource& source : sources) {
      models_.push_back(outline(config, source.spec, backend, longest_, !models_.empty()));
    }
  }

  LoadPlan plan() {
    const size_t budget = cache_budget(free_ - place_weights());
    LoadPlan plan{.context = longest_within(budget)};
    check_context(plan.context, budget);
    const size_t needed = cache_bytes_for(plan.context);
    for (ModelPlan& model : models_) {
      const size_t own = model.cache_bytes_for(plan.context);
      model.cache_bytes = own + static_cast<size_t>(1.0 * own / needed * (budget - needed));
    }
    plan.target = std::move(models_[0]);
    if (models_.size() > 1) plan.draft = std::move(models_[1]);
    return plan;
  }

 private:
  size_t cache_bytes_for(int length) const {
    size_t bytes = 0;
    for (const ModelPlan& model : models_) bytes += model.cache_bytes_for(length);
    return bytes;
  }

  // Returns the memory that all but the caches then take.
  size_t set_repacking(bool wanted) {
    size_t held = kHeadroom;
    for (size_t i = 0; i < models_.size(); ++i) {
      ModelPlan& model = models_[i];
      model.repack = wanted || sources_[i].quantized_at_load;
      model.weight_bytes = 0;
      held += model.buffer_bytes;
      for (const MatrixSource* matrix : sources_[i].weights.matrices()) {
        const size_t bytes = backend_.matrix_bytes(*matrix, model.repack);
        const size_t stored = byte_size(matrix->type, size_t{1} * matrix->rows * matrix->columns);
        model.weight_bytes += model.repack ? bytes : stored;
        held += bytes;
      }
    }
    return held;
  }

  size_t place_weights() {
    const int least_tokens =
        config_.max_seq_len > 0 ? longest_ : std::min(longest_, kShortestUsefulContext);
    const size_t least_cache = cache_bytes_for(least_tokens);
    size_t held = set_repacking(config_.repack);
    if (held + least_cache <= free_) return held;

    const size_t repacked_bytes = models_[0].weight_bytes;
    held = set_repacking(false);
    if (held + least_cache > free_) {
      fail(
          "not enough memory: this needs {} ({} of it to cache {} tokens), and {} is free; use a "
          "smaller model or lower --max-seq-len",
          format_bytes(held + least_cache), format_bytes(least_cache), least_tokens,
          format_bytes(free_));
    }
    log::warn(fmt::format(
        "the weights ({}) and cache do not fit in the {} that is free, so they run from the file, "
        "slowly",
        format_bytes(repacked_bytes), format_bytes(free_)));
    return held;
  }

  size_t cache_budget(size_t spare) const {
    const KvCacheConfig& cache = config_.kv_cache;
    size_t budget = cache.free_memory_fraction
                        ? static_cast<size_t>(*cache.free_memory_fraction * spare)
                        : std::max(spare / 2, cache_bytes_for(longest_));
    if (cache.max_tokens > 0) {
      size_t allowed = 0;
      for (const ModelPlan& model : models_) {
        // As if no layer had a window, so that the figure means the same for every model.
        SlotCounts slots = model.layout.peak_slots(1);
        for (int group = 0; group < std::ssize(slots); ++group) {
          const int blocks = model.layout.blocks(std::min(cache.max_tokens, INT_MAX / 2));
          if (model.layout.groups()[group].kind != GroupKind::State) slots[group] = blocks;
        }
        allowed += model.layout.bytes_for(slots) + model.cache_bytes_for(0);
      }
      budget = std::min(budget, allowed);
    }
    return std::min({budget, spare, kLargestPool});
  }

  int longest_within(size_t budget) const {
    int low = 0;
    for (int high = longest_; low < high;) {
      const int middle = high - (high - low) / 2;
      if (cache_bytes_for(middle) <= budget) {
        low = middle;
      } else {
        high = middle - 1;
      }
    }
    return low;
  }

  void check_context(int context, size_t budget) const {
    if (context == longest_) return;
    if (config_.max_seq_len > 0 || context < 2) {
      const int wanted = std::max(config_.max_seq_len, 2);
      fail(
          "the cache may take {}, but {} tokens need {}; raise max_tokens or "
          "free_gpu_memory_fraction in kv_cache_config, or lower max_seq_len",
          format_bytes(budget), wanted, format_bytes(cache_bytes_for(wanted)));
    }
    log::warn(
        fmt::format("memory holds a context of {} tokens, not the model's {}", context, longest_));
  }

  const Config& config_;
  std::span<const ModelSource> sources_;
  const Backend& backend_;
  size_t free_;
  int longest_;
  std::vector<ModelPlan> models_;
};

}  // namespace

size_t ModelPlan::cache_bytes_for(int length) const {
  SlotCounts slots(layout.group_count());
  if (length > 0) slots = layout.peak_slots(std::min(length, limits.max_seq_len));
  if (!padded_sizes.empty()) {
    std::ranges::transform(slots, layout.peak_slots(1), slots.begin(), std::plus());
  }
  return layout.bytes_for(slots);
}

LoadPlan plan_load(const Config& config, std::span<const ModelSource> models,
                   const Backend& backend, size_t free_memory) {
  const int context = models[0].spec.context;
  if (config.max_seq_len > context) {
    fail("max_seq_len is {}, but the model's context is {}", config.max_seq_len, context);
  }
  return MemoryPlanner(config, models, backend, free_memory).plan();
}

}  // namespace weft
