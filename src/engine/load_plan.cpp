#include "engine/load_plan.h"

#include <algorithm>
#include <climits>

#include "base/arithmetic.h"
#include "base/error.h"
#include "base/log.h"
#include "base/memory.h"

namespace weft {
namespace {

constexpr size_t kHeadroom = 48 << 20;  // For the tokenizer, stacks and scratch space.
constexpr int kShortestUsefulContext = 512;

}  // namespace

std::unique_ptr<Backend> open_backend(const Config& config) {
  in_range("threads", config.threads, 0, 1024);
  in_range("max_seq_len", config.max_seq_len, 0, kMaxContext);
  in_range("max_batch_size", config.max_batch_size, 1, 1 << 16);
  in_range("max_num_tokens", config.max_num_tokens, 1, 1 << 16);
  if (config.dtype != "auto" && config.dtype != "float32") {
    fail("unknown dtype '{}'; use auto or float32", config.dtype);
  }
  if (quantize_type(config) && !config.repack) {
    fail("--quantize makes new weights in memory, so it cannot go with --no-repack");
  }
  return make_backend(
      {.name = config.backend, .threads = config.threads, .float32 = config.dtype == "float32"});
}

std::optional<DType> quantize_type(const Config& config) {
  if (config.quantize.empty()) return std::nullopt;
  const auto same_letter = [](unsigned char a, unsigned char b) { return std::toupper(a) == b; };
  for (const DType type : {DType::Q8_0, DType::Q4_0, DType::Q4_K}) {
    if (std::ranges::equal(config.quantize, info(type).name, same_letter)) return type;
  }
  fail("cannot quantise to '{}'; use q8_0, q4_0 or q4_k", config.quantize);
}

LoadPlan plan_load(const Config& config, const ModelSpec& spec, const WeightSources& weights,
                   const Backend& backend, size_t free_memory) {
  if (config.max_seq_len > spec.context) {
    fail("max_seq_len is {}, but the model's context is {}", config.max_seq_len, spec.context);
  }
  LoadPlan plan{
      .repack = config.repack,
      .limits = {.max_seq_len = config.max_seq_len > 0 ? config.max_seq_len : spec.context,
                 .max_rows = config.max_num_tokens,
                 .max_outputs = std::min(config.max_batch_size, config.max_num_tokens)}};
  plan.buffer_bytes = decoder_buffer_bytes(spec, plan.limits);
  for (const LayerSpec& layer : spec.layers) plan.slot_bytes += backend.page_bytes(layer.shape);
  size_t repacked_bytes = 0;
  size_t in_place_bytes = 0;
  size_t file_bytes = 0;
  for (const MatrixSource* matrix : weights.matrices()) {
    repacked_bytes += backend.matrix_bytes(*matrix, true);
    in_place_bytes += backend.matrix_bytes(*matrix, false);
    file_bytes += matrix->bytes.size();
  }

  const int least_tokens =
      config.max_seq_len > 0 ? config.max_seq_len : std::min(spec.context, kShortestUsefulContext);
  const size_t least_cache = plan.slot_bytes * ceil_div(least_tokens, kPageTokens);
  const size_t fixed = plan.buffer_bytes + kHeadroom;
  const bool must_repack = quantize_type(config).has_value();
  const bool too_large = plan.repack && repacked_bytes + fixed + least_cache > free_memory;
  if (too_large && !must_repack) plan.repack = false;
  const size_t held = plan.repack ? repacked_bytes : in_place_bytes;
  if (held + fixed + least_cache > free_memory) {
    fail(
        "not enough memory: this needs {} ({} of it to cache {} tokens), and {} is free; use a "
        "smaller model or lower --max-seq-len",
        format_bytes(held + fixed + least_cache), format_bytes(least_cache), least_tokens,
        format_bytes(free_memory));
  }
  if (too_large) {
    log::warn(
        fmt::format("the weights ({}) and cache do not fit in the {} that is free, so they "
                    "run from the file, slowly",
                    format_bytes(repacked_bytes), format_bytes(free_memory)));
  }
  plan.weight_bytes = plan.repack ? repacked_bytes : file_bytes;

  const size_t spare_slots = (free_memory - held - fixed) / plan.slot_bytes;
  const size_t sequence_slots = ceil_div(plan.limits.max_seq_len, kPageTokens);
  plan.slots = static_cast<int>(
      std::min({std::max(spare_slots / 2, sequence_slots), spare_slots,
                sequence_slots * plan.limits.max_outputs, INT_MAX / spec.layers.size()}));
  if (plan.context() < plan.limits.max_seq_len) {
    log::warn(fmt::format("memory holds a context of {} tokens, not the model's {}", plan.context(),
                          plan.limits.max_seq_len));
  }
  return plan;
}

}  // namespace weft
