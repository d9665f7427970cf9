#include "model/checkpoint.h"

#include <algorithm>

#include "model/read_spec.h"

namespace weft {

Checkpoint::Checkpoint(const std::filesystem::path& path) : path_(path) {
  std::error_code ignored;
  if (!std::filesystem::is_directory(path, ignored)) gguf_.emplace(path);
  const Settings settings =
      gguf_ ? Settings::from_gguf(*gguf_) : Settings::from_json(path / "config.json");
  settings_hash_ = settings.hash();
  family_ = &find_family(settings.text("model_type"), settings.origin());
  spec_ = read_spec(settings, *family_);
  read_generation_defaults(settings, defaults_);
  if (gguf_) return;

  safetensors_.emplace(path);
  const std::filesystem::path generation = path / "generation_config.json";
  if (std::filesystem::exists(generation, ignored)) {
    read_generation_defaults(Settings::from_json(generation), defaults_);
  }
}

Hash128 Checkpoint::fingerprint() const {
  constexpr size_t kResidentBytes = 16 << 20;
  Hasher hasher;
  hasher.add(settings_hash_);
  for (const auto& [name, tensor] : tensors()) {
    hasher.add(name).add(info(tensor.type).name).add_list(tensor.shape);
    for (std::span<const std::byte> rest = tensor.bytes; !rest.empty();) {
      const auto part = rest.first(std::min(rest.size(), kResidentBytes));
      hasher.add_bytes(part);
      release_mapped_pages(part);
      rest = rest.subspan(part.size());
    }
  }
  release_pages();
  return hasher.result();
}

void Checkpoint::release_pages() const {
  for (const auto& [name, tensor] : tensors()) release_mapped_pages(tensor.bytes);
}

}  // namespace weft
