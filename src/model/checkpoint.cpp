#include "model/checkpoint.h"

#include <algorithm>

#include "model/read_spec.h"

namespace weft {
namespace {

void hash_and_release(std::span<const std::byte> bytes, Hasher& hasher) {
  constexpr size_t kResidentBytes = 16 << 20;
  while (!bytes.empty()) {
    const auto part = bytes.first(std::min(bytes.size(), kResidentBytes));
    hasher.add_bytes(part);
    release_mapped_pages(part);
    bytes = bytes.subspan(part.size());
  }
}

}  // namespace

Checkpoint::Checkpoint(const std::filesystem::path& path) : path_(path) {
  if (!is_folder(path)) gguf_.emplace(path);
  const Settings whole =
      gguf_ ? Settings::from_gguf(*gguf_) : Settings::from_json(path / "config.json");
  Settings settings = text_model_settings(whole);
  family_ = &find_family(settings.text("model_type"), settings.origin());
  settings.add_defaults(gguf_ ? family_->gguf_defaults : family_->defaults);
  settings_hash_ = settings.hash();
  spec_ = read_spec(settings, *family_);
  read_generation_defaults(settings, defaults_);
  if (gguf_) return;

  if (whole.has("text_config")) read_generation_defaults(whole, defaults_);
  safetensors_.emplace(path);
  const std::filesystem::path generation = path / "generation_config.json";
  if (is_present(generation)) {
    read_generation_defaults(Settings::from_json(generation), defaults_);
  }
}

Hash128 Checkpoint::fingerprint() const {
  Hasher hasher;
  hasher.add(settings_hash_);
  for (const auto& [name, tensor] : tensors()) {
    hasher.add(name).add(info(tensor.type).name).add_list(tensor.shape);
    hash_and_release(tensor.bytes, hasher);
    hash_and_release(tensor.split_scales, hasher);
  }
  release_pages();
  return hasher.result();
}

void Checkpoint::release_pages() const {
  for (const auto& [name, tensor] : tensors()) {
    release_mapped_pages(tensor.bytes);
    if (!tensor.split_scales.empty()) release_mapped_pages(tensor.split_scales);
  }
}

}  // namespace weft
