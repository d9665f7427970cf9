#pragma once

#include <filesystem>
#include <set>
#include <string>
#include <vector>

#include "base/files.h"
#include "formats/tensor_view.h"

namespace weft {

// The weights of a Hugging Face folder: model.safetensors, or the shards that
// model.safetensors.index.json names. Views live as long as this object. A pair of U8 tensors
// NAME_blocks and NAME_scales appears as one MXFP4 tensor, NAME.
class SafetensorsFolder {
 public:
  explicit SafetensorsFolder(const std::filesystem::path& folder);

  const TensorMap& tensors() const { return tensors_; }

 private:
  std::vector<MappedFile> shards_;
  TensorMap tensors_;
};

// The names of the files that hold a folder's weights. Each is a plain name inside the folder.
std::set<std::string> safetensors_shards(const std::filesystem::path& folder);

}  // namespace weft
