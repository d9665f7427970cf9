#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "backend/modules.h"
#include "base/memory.h"
#include "config/keys.h"
#include "engine/model_set.h"
#include "terminal.h"

namespace weft::cli {
namespace {

void print_row(std::string_view name, const std::string& value) {
  write_output(fmt::format("{:<13} {}\n", name, value));
}

std::string count_of(size_t count, std::string_view thing) {
  return fmt::format("{} {}{}", count, thing, count == 1 ? "" : "s");
}

std::string describe_heads(const LayerSpec& layer) {
  if (layer.recurrent) {
    return fmt::format("{} recurrent heads of {} by {}", layer.recurrent->value_heads,
                       layer.recurrent->key_size, layer.recurrent->value_size);
  }
  return fmt::format("{} heads ({} KV{}) of {}", layer.shape.heads, layer.shape.kv_heads,
                     layer.kv_source ? ", borrowed" : "", layer.shape.head_size);
}

std::string describe_shape(const ModelSpec& spec) {
  std::vector<std::string> layers;
  std::vector<std::string> kinds;
  for (const LayerSpec& layer : spec.layers) {
    layers.push_back(describe_heads(layer));
    if (std::ranges::count(kinds, layers.back()) == 0) kinds.push_back(layers.back());
  }
  if (kinds.size() > 1) {
    for (std::string& kind : kinds) {
      kind += " in " + count_of(std::ranges::count(layers, kind), "layer");
    }
  }
  return fmt::format("{}, {} wide, {}, vocabulary of {}", count_of(layers.size(), "layer"),
                     spec.hidden, fmt::join(kinds, ", "), spec.vocabulary);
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

void print_device(const Backend& backend) {
  print_row("version", WEFT_VERSION);
  print_row("device", backend.description());
  print_row("free memory", format_bytes(backend.free_memory()));
  for (const std::string& line : Modules().describe()) print_row("module", line);
}

void print_model(std::string_view role, const ModelFiles& files) {
  const Checkpoint& checkpoint = files.checkpoint;
  write_output("\n");
  print_row(role, checkpoint.path().string());
  print_row("family", fmt::format("{} ({})", checkpoint.family().name, checkpoint.family().models));
  print_row("shape", describe_shape(checkpoint.spec()));
  print_row("parameters", describe_types(files.weights));
}

std::string group_name(const LayerGroup& group) {
  if (group.kind == GroupKind::Window) return fmt::format("window {}", group.window);
  return group.kind == GroupKind::Full ? "full" : "recurrent";
}

void print_groups(const CacheLayout& layout, int context) {
  const SlotCounts slots = layout.peak_slots(context);
  for (int index = 0; index < layout.group_count(); ++index) {
    const LayerGroup& group = layout.groups()[index];
    print_row("  " + group_name(group),
              fmt::format("{}{}, {} of {}: {}", count_of(group.layers.size(), "layer"),
                          group.lent ? " that others read" : "", count_of(slots[index], "slot"),
                          format_bytes(group.slot_bytes()),
                          format_bytes(slots[index] * group.slot_bytes())));
  }
  if (layout.has(GroupKind::Window) && layout.options().scratch) {
    print_row("scratch reuse", fmt::format("max_rewind_len {}", layout.options().max_rewind));
  }
}

std::string describe_graphs(const GraphPlan& graphs) {
  if (graphs.shapes.empty()) return "none";
  return fmt::format("{}, for batches of up to {} and up to {} drafts{}", graphs.shapes.size(),
                     std::ranges::max(graphs.shapes, {}, &GraphShape::sequences).sequences,
                     graphs.shapes.back().drafts, graphs.pads_batches ? ", with padding" : "");
}

// Returns what the model needs with one full context.
size_t print_plan(const ModelPlan& plan, int context, bool on_gpu) {
  const size_t context_bytes = plan.cache_bytes_for(context);
  const char* form = plan.repack ? "repacked" : "mapped";
  print_row("weights",
            fmt::format("{}, {}", format_bytes(plan.weight_bytes), on_gpu ? "on the GPU" : form));
  if (plan.placement.is_split) {
    print_row("on the CPU", fmt::format("{}, {}: {}", format_bytes(plan.cpu_side_bytes), form,
                                        plan.placement.describe(plan.spec)));
  }
  if (on_gpu) print_row("graphs", describe_graphs(plan.graphs));
  print_row("buffers", "up to " + format_bytes(plan.buffer_bytes));
  print_row("cache", fmt::format("{}{}; one full context needs {}",
                                 on_gpu ? "" : "taken as it is used, up to ",
                                 format_bytes(plan.cache_bytes), format_bytes(context_bytes)));
  print_groups(plan.layout, std::min(context, plan.limits.max_seq_len));
  return plan.weight_bytes + plan.buffer_bytes + context_bytes;
}

}  // namespace

void info(const Config& config) {
  std::unique_ptr<Backend> backend = open_backend(config);
  const bool on_gpu = backend->is_gpu();
  print_device(*backend);
  if (config.model.empty() || config.backend == "opencl") {
    for (const std::string& line : Modules().describe_opencl_devices()) print_row("opencl", line);
  }
  write_output("\n" + to_yaml(with_device_defaults(config, *backend, backend->free_memory())));
  if (config.model.empty()) return;

  const ModelSet models(config, std::move(backend));
  print_model("model", models.target());
  const LoadPlan plan = models.plan(config);
  size_t needed = print_plan(plan.target, plan.context, on_gpu);
  if (plan.draft) {
    print_model("draft model", *models.draft());
    needed += print_plan(*plan.draft, plan.context, on_gpu);
  }
  write_output("\n");
  print_row("context", fmt::format("{} tokens", plan.context));
  print_row("memory needed", format_bytes(needed) + " with one full context");
}

}  // namespace weft::cli
