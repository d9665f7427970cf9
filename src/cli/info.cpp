#include <fmt/format.h>

#include <map>

#include "base/arithmetic.h"
#include "base/memory.h"
#include "config/check.h"
#include "config/keys.h"
#include "engine/load_plan.h"
#include "formats/locate.h"
#include "terminal.h"

namespace weft::cli {
namespace {

void print_row(std::string_view name, const std::string& value) {
  write_output(fmt::format("{:<14}{}\n", name, value));
}

std::string describe_types(const WeightSources& weights) {
  std::map<DType, double> elements;
  double total = 0;
  for (const MatrixSource* matrix : weights.matrices()) {
    elements[matrix->keep_as] += 1.0 * matrix->rows * matrix->columns;
    total += 1.0 * matrix->rows * matrix->columns;
  }
  std::vector<std::string> shares;
  shares.reserve(elements.size());
  for (const auto& [type, count] : elements) {
    shares.push_back(fmt::format("{} {:.0f}%", weft::info(type).name, 100 * count / total));
  }
  return fmt::format("{:.0f} million in products: {}", total / 1e6, fmt::join(shares, ", "));
}

}  // namespace

void info(const Config& config) {
  const std::unique_ptr<Backend> backend = open_backend(config);
  print_row("version", WEFT_VERSION);
  print_row("device", backend->description());
  print_row("free memory", format_bytes(backend->free_memory()));
  write_output("\n" + to_yaml(config));
  if (config.model.empty()) return;
  write_output("\n");

  const Checkpoint checkpoint(locate_model(config.model, config.on_download));
  const ModelSpec& spec = checkpoint.spec();
  const HeadShape& shape = spec.layers[0].shape;
  const WeightSources weights = find_weights(checkpoint, quantize_type(config));
  print_row("model", checkpoint.path().string());
  print_row("family", fmt::format("{} ({})", checkpoint.family().name, checkpoint.family().models));
  print_row("shape", fmt::format("{} layers, {} wide, {} heads ({} KV) of {}, vocabulary of {}",
                                 spec.layers.size(), spec.hidden, shape.heads, shape.kv_heads,
                                 shape.head_size, spec.vocabulary));
  print_row("parameters", describe_types(weights));

  const LoadPlan plan = plan_load(config, spec, weights, *backend, backend->free_memory());
  const size_t sequence_bytes = plan.slot_bytes * ceil_div(plan.context(), kPageTokens);
  print_row("context", fmt::format("{} tokens", plan.context()));
  print_row("weights", format_bytes(plan.weight_bytes) + (plan.repack ? ", repacked" : ", mapped"));
  print_row("buffers", "up to " + format_bytes(plan.buffer_bytes));
  print_row("cache", fmt::format("{} a token, taken as it is used, up to {}",
                                 format_bytes(plan.slot_bytes / kPageTokens),
                                 format_bytes(plan.slot_bytes * plan.slots)));
  print_row("memory needed", format_bytes(plan.weight_bytes + plan.buffer_bytes + sequence_bytes) +
                                 " with one full context");
}

}  // namespace weft::cli
