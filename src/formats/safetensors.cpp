#include "formats/safetensors.h"

#include <cstring>
#include <nlohmann/json.hpp>
#include <set>

#include "base/error.h"
#include "base/json.h"
#include "formats/weight_file.h"

namespace weft {
namespace {

namespace fs = std::filesystem;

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
  for (const DType type : {DType::F32, DType::F16, DType::BF16}) {
    if (type_name != info(type).name) continue;
    if (offsets.size() != 2) fail("{}: tensor '{}' needs two 'data_offsets'", path.string(), name);
    TensorView view = make_tensor_view(path, name, type, integers("shape"), data, offsets[0]);
    if (offsets[1] != offsets[0] + std::ssize(view.bytes)) {
      fail("{}: the 'data_offsets' of tensor '{}' disagree with its shape", path.string(), name);
    }
    return view;
  }
  fail("{}: tensor '{}' has dtype {}; Weft reads F32, F16 and BF16, or quantised GGUF files",
       path.string(), name, type_name.dump());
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
}

}  // namespace weft
