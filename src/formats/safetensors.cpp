#include "formats/safetensors.h"

#include <cstring>
#include <nlohmann/json.hpp>
#include <optional>
#include <set>

#include "base/error.h"
#include "base/json.h"
#include "formats/weight_file.h"

namespace weft {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kBlocksSuffix = "_blocks";
constexpr std::string_view kScalesSuffix = "_scales";

// As make_tensor_view, for a part of an MXFP4 tensor. Its shape counts bytes.
TensorView make_part_view(const fs::path& path, const std::string& name, std::vector<int64_t> shape,
                          std::span<const std::byte> data, uint64_t offset) {
  const size_t size = count_elements(path, name, shape);
  return {.type = DType::MXFP4,
          .shape = std::move(shape),
          .bytes = tensor_bytes(path, name, data, offset, size)};
}

TensorView read_entry(const fs::path& path, const std::string& name, const Json& entry,
                      std::span<const std::byte> data) {
  const auto integers = [&](const char* field) {
    const Json list = entry.is_object() ? entry.value(field, Json()) : Json();
    if (!list.is_array() || !std::all_of(list.begin(), list.end(),
                                         [](const Json& x) { return x.is_number_unsigned(); })) {
      fail("{}: tensor '{}' has no valid '{}'", path.string(), name, field);
    }
    return list.get<std::vector<int64_t>>();
  };
  const std::vector<int64_t> offsets = integers("data_offsets");
  const Json type_name = entry.value("dtype", Json());
  std::optional<DType> type;
  for (const DType known : {DType::F32, DType::F16, DType::BF16}) {
    if (type_name == info(known).name) type = known;
  }
  const bool is_part =
      type_name == "U8" && (name.ends_with(kBlocksSuffix) || name.ends_with(kScalesSuffix));
  if (!type && !is_part) {
    fail("{}: tensor '{}' has dtype {}; Weft reads F32, F16 and BF16, or quantised GGUF files",
         path.string(), name, type_name.dump());
  }
  if (offsets.size() != 2) fail("{}: tensor '{}' needs two 'data_offsets'", path.string(), name);
  TensorView view = type ? make_tensor_view(path, name, *type, integers("shape"), data, offsets[0])
                         : make_part_view(path, name, integers("shape"), data, offsets[0]);
  if (offsets[1] != offsets[0] + std::ssize(view.bytes)) {
    fail("{}: the 'data_offsets' of tensor '{}' disagree with its shape", path.string(), name);
  }
  return view;
}

// The scales are [...][blocks], and the blocks [...][blocks][16] or [...][16 * blocks].
TensorView join_parts(const fs::path& folder, const std::string& name, TensorMap& tensors) {
  const auto take = [&](std::string_view suffix) {
    const auto part = tensors.extract(name + std::string(suffix));
    if (!part || part.mapped().type != DType::MXFP4 || !part.mapped().split_scales.empty()) {
      fail("{}: the U8 tensor '{}{}' is missing", folder.string(), name, suffix);
    }
    return part.mapped();
  };
  const TensorView blocks = take(kBlocksSuffix);
  const TensorView scales = take(kScalesSuffix);
  std::vector<int64_t> shape = scales.shape;
  if (shape.empty() || blocks.shape.size() < shape.size() ||
      !std::equal(shape.begin(), shape.end() - 1, blocks.shape.begin()) ||
      blocks.bytes.size() != 16 * scales.bytes.size()) {
    fail("{}: the blocks and scales of tensor '{}' disagree in shape", folder.string(), name);
  }
  shape.back() *= info(DType::MXFP4).block_elements;
  return {DType::MXFP4, std::move(shape), blocks.bytes, scales.bytes};
}

// The two parts of a tensor may lie in different shards.
void join_all_parts(const fs::path& folder, TensorMap& tensors) {
  static_assert(kBlocksSuffix.size() == kScalesSuffix.size());
  std::set<std::string> names;
  for (const auto& [name, view] : tensors) {
    if (view.type == DType::MXFP4) names.insert(name.substr(0, name.size() - kBlocksSuffix.size()));
  }
  for (const std::string& name : names) {
    if (!tensors.emplace(name, join_parts(folder, name, tensors)).second) {
      fail("{}: tensor '{}' is there both whole and as blocks", folder.string(), name);
    }
  }
}

void read_shard(const fs::path& path, std::span<const std::byte> bytes, TensorMap& tensors) {
  uint64_t header_size = 0;
  if (bytes.size() <= sizeof header_size) fail_cut_off(path, "the header");
  std::memcpy(&header_size, bytes.data(), sizeof header_size);
  bytes = bytes.subspan(sizeof header_size);
  if (bytes[0] != std::byte{'{'}) fail("{} is not a safetensors file", path.string());
  if (header_size > bytes.size()) fail_cut_off(path, "the header");

  const Json header = parse_json({reinterpret_cast<const char*>(bytes.data()), header_size},
                                 "the header of " + path.string());
  for (const auto& [name, entry] : header.items()) {
    if (name == "__metadata__") continue;
    if (!tensors.emplace(name, read_entry(path, name, entry, bytes.subspan(header_size))).second) {
      fail("{}: tensor '{}' is also in another shard", path.string(), name);
    }
  }
}

bool is_plain_name(const std::string& name) {
  return !name.empty() && name != "." && name != ".." && name.find('/') == std::string::npos &&
         name.find('\0') == std::string::npos;
}

}  // namespace

std::set<std::string> safetensors_shards(const fs::path& folder) {
  const fs::path index_path = folder / "model.safetensors.index.json";
  if (is_present(folder / "model.safetensors")) return {"model.safetensors"};
  if (!is_present(index_path)) {
    fail("{} has neither model.safetensors nor model.safetensors.index.json", folder.string());
  }
  const Json weight_map = read_json_object(index_path).value("weight_map", Json());
  if (!weight_map.is_object() || weight_map.empty()) {
    fail("{} has no 'weight_map' that names the shards", index_path.string());
  }
  std::set<std::string> names;
  for (const Json& name : weight_map) {
    if (!name.is_string() || !is_plain_name(name.get<std::string>())) {
      fail("{}: the shard {} is not a file name in its folder", index_path.string(), name.dump());
    }
    names.insert(name.get<std::string>());
  }
  return names;
}

SafetensorsFolder::SafetensorsFolder(const fs::path& folder) {
  for (const std::string& name : safetensors_shards(folder)) {
    const fs::path path = folder / name;
    if (!is_present(path)) fail("the shard {} is missing; download it", path.string());
    read_shard(path, shards_.emplace_back(map_weight_file(path)).bytes(), tensors_);
  }
  join_all_parts(folder, tensors_);
}

}  // namespace weft
