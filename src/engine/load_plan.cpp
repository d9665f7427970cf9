#include "engine/load_plan.h"

#include <algorithm>
#include <climits>

#include "base/error.h"
#include "base/log.h"
#include "base/memory.h"
#include "engine/weight_bytes.h"

namespace weft {
namespace {

constexpr size_t kHeadroom = 48 << 20;  // For the tokenizer, stacks and scratch space.
constexpr int kShortestUsefulContext = 512;
constexpr size_t kLargestPool = INT_MAX * kPageAlignment;
// Beyond this many rows a step is bound by arithmetic, and more drafts cannot pay.
constexpr int kMostDraftRows = 64;
constexpr int kMostGpuDraftRows = 256;
// In a larger batch few sequences have n-gram drafts, and filling up the others would not pay.
constexpr int kMostNGramGraphRows = 64;

constexpr size_t kGpuHeadroom = 256 << 20;        // For kernels, which are loaded at first use.
constexpr size_t kGraphBytesPerLayer = 48 << 10;  // An estimate: drivers do not say.
constexpr size_t kLargeGpuBytes = size_t{30} << 30;
constexpr double kGpuCacheShare = 0.9;
constexpr size_t kAmpleGpuCache = size_t{2} << 30;
constexpr int kContextWorthSplittingFor = 4096;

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
  const int batch = config.max_batch_size.value_or(0);
  const int rows = config.max_num_tokens.value_or(0);
  const int most_draft_rows = backend.is_gpu() ? kMostGpuDraftRows : kMostDraftRows;
  const int draft_rows = is_draft ? 0 : std::min(batch * drafts, most_draft_rows);
  ModelPlan plan{.spec = spec};
  plan.limits = {.max_seq_len = std::min(max_seq_len, spec.context),
                 .max_rows = rows,
                 .max_outputs = std::min(batch + draft_rows, rows),
                 .max_sequences = batch};
  narrow_windows(plan.spec, is_draft ? std::span<const int>() : cache.max_attention_window,
                 plan.limits.max_seq_len);
  plan.layout = CacheLayout(layer_needs(plan.spec, backend, cache.tokens_per_block),
                            {.block_tokens = cache.tokens_per_block,
                             .max_rewind = drafts,
                             .reuse = cache.enable_block_reuse,
                             .partial_reuse = cache.enable_partial_reuse,
                             .scratch = cache.enable_swa_scratch_reuse});
  if (backend.replays_graphs()) {
    const int most_rows =
        config.speculative.kind == Speculation::NGram ? kMostNGramGraphRows : INT_MAX;
    plan.graphs =
        plan_graphs(config, is_draft ? 0 : drafts, std::min(most_rows, plan.limits.max_outputs));
  }
  plan.overlaps_steps = backend.is_asynchronous() && !config.scheduler.disable_overlap;
  plan.buffer_bytes = decoder_buffer_bytes(plan.spec, plan.limits);
  if (backend.is_gpu()) {
    // Its scratch grows with the steps, and what it outgrows is kept for the graphs that use it.
    // Sampling may copy the logits.
    plan.buffer_bytes +=
        plan.buffer_bytes / 2 + sizeof(float) * spec.vocabulary * plan.limits.max_outputs;
    plan.buffer_bytes += plan.graphs.shapes.size() * spec.layers.size() * kGraphBytesPerLayer;
  }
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
    const size_t held = backend_.is_gpu() ? place_weights_on_gpu() : place_weights();
    const size_t budget = cache_budget(free_ - held);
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
      const CpuWeightBytes bytes =
          cpu_weight_bytes(sources_[i].weights.matrices(), backend_, model.repack);
      model.weight_bytes = bytes.in_use;
      held += model.buffer_bytes + bytes.resident;
    }
    return held;
  }

  int context_or(int tokens) const {
    return config_.max_seq_len > 0 ? longest_ : std::min(longest_, tokens);
  }

  size_t place_weights() {
    const int least_tokens = context_or(kShortestUsefulContext);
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

  // A draft model is small, and goes on the GPU whole. Returns as set_repacking does.
  size_t set_placement(const Placement& placement) {
    models_[0].placement = placement;
    size_t held = kGpuHeadroom;
    for (size_t i = 0; i < models_.size(); ++i) {
      ModelPlan& model = models_[i];
      model.weight_bytes = gpu_weight_bytes(model.placement.mark(sources_[i].weights), backend_);
      model.first_cost = StepCost::for_gpu(model.weight_bytes);
      held += model.buffer_bytes + model.weight_bytes;
    }
    return held;
  }

  size_t place_weights_on_gpu() {
    const std::vector<Placement> allowed = allowed_placements(config_, sources_[0].spec);
    const int least_tokens = context_or(kShortestUsefulContext);
    size_t held = 0;
    for (const int tokens : {context_or(kContextWorthSplittingFor), least_tokens}) {
      for (const Placement& placement : allowed) {
        held = set_placement(placement);
        if (held + cache_bytes_for(tokens) > free_) continue;
        if (placement.is_split) {
          plan_cpu_side(&placement == allowed.data());
        } else if (!config_.repack) {
          log::warn("--no-repack has no effect, because a GPU cannot run from the file");
        }
        return held;
      }
    }
    const size_t least_cache = cache_bytes_for(least_tokens);
    const bool is_forced = config_.gpu_layers > 0 || config_.gpu_expert_layers > 0;
    fail(
        "not enough memory on the GPU: this needs {} ({} of it for weights, and {} to cache {} "
        "tokens), and {} is free; lower {}--max-seq-len or --max-num-tokens, or use --backend cpu",
        format_bytes(held + least_cache), format_bytes(models_[0].weight_bytes),
        format_bytes(least_cache), least_tokens, format_bytes(free_),
        is_forced ? "--gpu-layers, --gpu-expert-layers, " : "");
  }

  // The host takes part in every step of a split model, so none is replayed or planned ahead.
  void plan_cpu_side(bool was_asked_for) {
    ModelPlan& model = models_[0];
    model.graphs = {};
    model.overlaps_steps = false;
    if (model.placement.cpu_expert_layers > 0) model.first_cost = {};
    model.cpu_side = backend_options(config_);
    model.cpu_side.name = "cpu";
    model.cpu_side.device.reset();

    const WeightSources weights = model.placement.mark(sources_[0].weights);
    std::vector<const MatrixSource*> matrices = weights.matrices();
    std::erase_if(matrices, [](const MatrixSource* matrix) { return !matrix->keep_on_cpu; });
    const std::unique_ptr<Backend> cpu = make_backend(model.cpu_side);
    const size_t needed = cpu_weight_bytes(matrices, *cpu, true).resident + kHeadroom;
    const bool fits = needed <= cpu->free_memory();
    if (!fits && sources_[0].quantized_at_load) {
      fail("not enough memory: the CPU's share needs {}, and {} is free; use a smaller model",
           format_bytes(needed), format_bytes(cpu->free_memory()));
    }
    model.repack = config_.repack && fits;
    model.cpu_side_bytes = cpu_weight_bytes(matrices, *cpu, model.repack).in_use;
    if (!was_asked_for) {
      log::warn(fmt::format("the model does not fit in the GPU's {}, so the CPU keeps {}",
                            format_bytes(free_), model.placement.describe(model.spec)));
    }
    if (config_.repack && !fits) {
      log::warn("the CPU's share does not fit in memory, so it runs from the file, slowly");
    }
  }

  size_t default_cache_budget(size_t spare) const {
    const size_t full = cache_bytes_for(longest_);
    if (!backend_.is_gpu()) return std::max(spare / 2, full);
    // It is taken at once, so no more than the running sequences can fill, and as much for reuse.
    const double useful =
        std::max<double>(2.0 * full * models_[0].limits.max_sequences, kAmpleGpuCache);
    return std::max(static_cast<size_t>(std::min(kGpuCacheShare * spare, useful)),
                    cache_bytes_for(context_or(kContextWorthSplittingFor)));
  }

  size_t cache_budget(size_t spare) const {
    const KvCacheConfig& cache = config_.kv_cache;
    size_t budget = cache.free_memory_fraction
                        ? static_cast<size_t>(*cache.free_memory_fraction * spare)
                        : default_cache_budget(spare);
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
    return std::min({budget, spare, kLargestPool, backend_.largest_allocation()});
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
  if (!graphs.shapes.empty()) {
    std::ranges::transform(slots, layout.peak_slots(1), slots.begin(), std::plus());
  }
  return layout.bytes_for(slots);
}

BackendOptions backend_options(const Config& config) {
  return {.name = config.backend == "auto" && config.gpu_layers == 0 ? "cpu" : config.backend,
          .device = config.device,
          .threads = config.threads,
          .float32 = config.dtype == "float32",
          .int8_cache = config.kv_cache.dtype == "int8"};
}

Config with_device_defaults(Config config, const Backend& backend, size_t free_memory) {
  const bool is_large = backend.is_gpu() && free_memory >= kLargeGpuBytes;
  const int rows = backend.is_gpu() ? 2048 : 512;
  config.max_batch_size = config.max_batch_size.value_or(is_large ? 256 : 64);
  config.max_num_tokens = config.max_num_tokens.value_or(is_large ? 8192 : rows);
  return config;
}

LoadPlan plan_load(const Config& config, std::span<const ModelSource> models,
                   const Backend& backend, size_t free_memory) {
  const int context = models[0].spec.context;
  if (config.max_seq_len > context) {
    fail("max_seq_len is {}, but the model's context is {}", config.max_seq_len, context);
  }
  const Config complete = with_device_defaults(config, backend, free_memory);
  return MemoryPlanner(complete, models, backend, free_memory).plan();
}

}  // namespace weft
