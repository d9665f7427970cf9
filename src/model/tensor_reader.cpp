#include "model/tensor_reader.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/error.h"
#include "formats/convert.h"

namespace weft {
namespace {

struct TextModelPlace {
  std::string_view prefix;
  std::string_view output;
};

// Where multimodal checkpoints have their text model, in newer and older releases.
constexpr TextModelPlace kWrappedPlaces[] = {
    {"model.language_model.", "lm_head.weight"},
    {"language_model.model.", "language_model.lm_head.weight"},
};

// Draft heads, and the towers that some tools leave in a GGUF file.
constexpr std::string_view kForeignPrefixes[] = {"mtp.", "model.mtp.", "v.", "a.", "mm."};

bool has_tensor_under(const TensorMap& tensors, std::string_view prefix) {
  const auto first = tensors.lower_bound(prefix);
  return first != tensors.end() && first->first.starts_with(prefix);
}

std::string for_expert(std::string name, int expert) {
  const size_t place = name.find("{}");
  return place == std::string::npos ? name : name.replace(place, 2, std::to_string(expert));
}

std::vector<int64_t> without_ones(std::vector<int64_t> shape) {
  std::erase(shape, 1);
  return shape;
}

}  // namespace

TensorReader::TensorReader(const Checkpoint& checkpoint)
    : checkpoint_(checkpoint),
      model_prefix_(checkpoint.gguf() ? "" : "model."),
      output_name_(checkpoint.gguf() ? "output.weight" : "lm_head.weight") {
  for (const TextModelPlace& place : kWrappedPlaces) {
    if (checkpoint.gguf() || !has_tensor_under(checkpoint.tensors(), place.prefix)) continue;
    model_prefix_ = place.prefix;
    if (!contains(output_name_)) output_name_ = place.output;
  }
  prefix_ = model_prefix_;
}

void TensorReader::enter_layer(int index) {
  prefix_ = fmt::format("{}{}.{}.", model_prefix_, checkpoint_.gguf() ? "blk" : "layers", index);
}

bool TensorReader::contains(const std::string& name) const {
  return checkpoint_.tensors().contains(for_expert(name, 0));
}

// The one of its names that the file has, or else the first.
std::string TensorReader::name_of(Part part) const {
  const std::span<const PartName> own = checkpoint_.family().design.names;
  const bool is_renamed = std::ranges::count(own, part, &PartName::part) > 0;
  std::string first;
  for (const PartName& names : is_renamed ? own : common_part_names()) {
    const std::string_view name = checkpoint_.gguf() ? names.gguf : names.safetensors;
    if (names.part != part || name.empty()) continue;
    std::string full = prefix_ + std::string(name);
    if (contains(full)) return full;
    if (first.empty()) first = full;
  }
  return first;
}

bool TensorReader::has(Part part) const { return contains(name_of(part)); }

void TensorReader::skip(Part part) { read_.insert(name_of(part)); }

const TensorView& TensorReader::read(const std::string& name, const std::vector<int64_t>& shape,
                                     bool may_be_split) {
  const std::string path = checkpoint_.path().string();
  if (!contains(name)) fail("{}: tensor '{}' is missing", path, name);
  const TensorView& view = checkpoint_.tensors().at(name);
  if (without_ones(view.shape) != without_ones(shape) ||
      shape.back() % info(view.type).block_elements != 0) {
    fail("{}: tensor '{}' has shape [{}], but the model's settings call for [{}]", path, name,
         fmt::join(view.shape, ", "), fmt::join(shape, ", "));
  }
  if (!may_be_split && !view.split_scales.empty()) {
    fail("{}: tensor '{}' is MXFP4, which in safetensors only stacked experts may be", path, name);
  }
  read_.insert(name);
  return view;
}

std::vector<float> TensorReader::read_floats(const std::string& name,
                                             const std::vector<int64_t>& shape) {
  const TensorView& view = read(name, shape);
  const DTypeInfo& type = info(view.type);
  std::vector<float> values(view.bytes.size() / type.block_bytes * type.block_elements);
  dequantize(view.type, view.bytes.data(), values);
  return values;
}

MatrixSource TensorReader::read_matrix(const std::string& name, int rows, int columns) {
  const TensorView& view = read(name, {rows, columns});
  return {.type = view.type, .rows = rows, .columns = columns, .bytes = view.bytes};
}

std::vector<float> TensorReader::read_bias(const std::string& weight_name,
                                           const std::vector<int64_t>& shape) {
  const std::string name = weight_name.ends_with(".weight")
                               ? weight_name.substr(0, weight_name.rfind('.')) + ".bias"
                               : weight_name + "_bias";
  return contains(name) ? read_floats(name, shape) : std::vector<float>();
}

std::vector<float> TensorReader::floats(Part part, const std::vector<int64_t>& shape) {
  return read_floats(name_of(part), shape);
}

MatrixSource TensorReader::matrix(Part part, int rows, int columns) {
  return read_matrix(name_of(part), rows, columns);
}

LinearSource TensorReader::linear(Part part, int rows, int columns) {
  return {matrix(part, rows, columns), read_bias(name_of(part), {rows})};
}

MatrixSource TensorReader::embedding() {
  const ModelSpec& spec = checkpoint_.spec();
  const bool borrows = spec.tied_embeddings && !has(Part::Embedding) && contains(output_name_);
  return read_matrix(borrows ? output_name_ : name_of(Part::Embedding), spec.vocabulary,
                     spec.hidden);
}

LinearSource TensorReader::output() {
  const ModelSpec& spec = checkpoint_.spec();
  const bool borrows = spec.tied_embeddings && !contains(output_name_);
  return {borrows ? embedding() : read_matrix(output_name_, spec.vocabulary, spec.hidden),
          read_bias(output_name_, {spec.vocabulary})};
}

StackSource TensorReader::read_each_expert(const std::string& pattern, int experts, int rows,
                                           int columns) {
  StackSource stack;
  for (int expert = 0; expert < experts; ++expert) {
    const std::string name = for_expert(pattern, expert);
    stack.matrices.push_back(read_matrix(name, rows, columns));
    if (stack.matrices.back().type != stack.matrices[0].type) {
      fail("{}: tensor '{}' is {}, but the first expert's is {}", checkpoint_.path().string(), name,
           info(stack.matrices.back().type).name, info(stack.matrices[0].type).name);
    }
  }
  return stack;
}

StackSource TensorReader::stack(Part part, int experts, int rows, int columns) {
  const std::string name = name_of(part);
  if (name != for_expert(name, 0)) return read_each_expert(name, experts, rows, columns);

  const bool is_transposed = checkpoint_.family().design.interleaved_experts &&
                             !checkpoint_.gguf() && contains(name) &&
                             !is_quantized(checkpoint_.tensors().at(name).type);
  const TensorView& view = is_transposed ? read(name, {experts, columns, rows})
                                         : read(name, {experts, rows, columns}, true);
  StackSource stack{.bias = read_bias(name, {experts, rows})};
  for (int expert = 0; expert < experts; ++expert) {
    const auto share = [&](std::span<const std::byte> all) {
      return all.subspan(all.size() / experts * expert, all.size() / experts);
    };
    stack.matrices.push_back({.type = view.type,
                              .rows = rows,
                              .columns = columns,
                              .bytes = share(view.bytes),
                              .transposed_rows = is_transposed ? rows : 0,
                              .split_scales = share(view.split_scales)});
  }
  return stack;
}

bool TensorReader::is_outside_text_model(const std::string& name) const {
  const auto is_under = [&](std::string_view prefix) { return name.starts_with(prefix); };
  if (std::ranges::any_of(kForeignPrefixes, is_under)) return true;
  const ModelSpec& spec = checkpoint_.spec();
  for (int i = 0; i < spec.draft_layers; ++i) {
    if (is_under(fmt::format("blk.{}.", spec.layers.size() + i))) return true;
  }
  const bool is_wrapped = model_prefix_.find("language_model") != std::string::npos;
  return is_wrapped && name.find("language_model.") == std::string::npos;
}

void TensorReader::reject_unread() const {
  for (const auto& [name, view] : checkpoint_.tensors()) {
    const bool is_rope_table = name.starts_with("rope_") || name.ends_with(".inv_freq");
    if (read_.contains(name) || is_rope_table || is_outside_text_model(name)) continue;
    fail("{}: tensor '{:.100}' has no place in a {} model of {} layers",
         checkpoint_.path().string(), name, checkpoint_.family().name,
         checkpoint_.spec().layers.size());
  }
}

}  // namespace weft
