#pragma once

#include <filesystem>
#include <optional>

#include "base/hash.h"
#include "formats/gguf.h"
#include "formats/safetensors.h"
#include "model/family.h"
#include "model/spec.h"

namespace weft {

// A model's files, mapped and understood. Opening one reads no weights.
class Checkpoint {
 public:
  // A Hugging Face folder or a GGUF file.
  explicit Checkpoint(const std::filesystem::path& path);

  const std::filesystem::path& path() const { return path_; }
  const Family& family() const { return *family_; }
  const ModelSpec& spec() const { return spec_; }
  const GenerationDefaults& generation_defaults() const { return defaults_; }
  const GgufFile* gguf() const { return gguf_ ? &*gguf_ : nullptr; }
  const TensorMap& tensors() const { return gguf_ ? gguf_->tensors() : safetensors_->tensors(); }

  // Of every tensor's name, type, shape and bytes, and of the model's settings, wherever the files
  // lie. It reads all the weights, and leaves none resident.
  Hash128 fingerprint() const;

  // Takes the weights out of resident memory. Reading one tensor also maps parts of its neighbours,
  // so releasing each on its own leaves some behind.
  void release_pages() const;

 private:
  std::filesystem::path path_;
  std::optional<GgufFile> gguf_;
  std::optional<SafetensorsFolder> safetensors_;
  const Family* family_ = nullptr;
  Hash128 settings_hash_;
  ModelSpec spec_;
  GenerationDefaults defaults_;
};

}  // namespace weft
