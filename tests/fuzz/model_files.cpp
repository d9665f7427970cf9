// An input is only a model's headers. Its weights are zeros, so that no mutation is spent on them.

#include <filesystem>

#include "base/error.h"
#include "config/check.h"
#include "engine/runner.h"
#include "fuzz/targets.h"
#include "support/temp_folder.h"

namespace weft::fuzz {
namespace {

std::filesystem::path write_weights(const TempFolder& folder, const char* name,
                                    std::string_view header) {
  constexpr size_t kWeightBytes = 8 << 20;
  const std::filesystem::path path = folder.write(name, header);
  std::filesystem::resize_file(path, header.size() + kWeightBytes);
  return path;
}

// Whatever loads must also run.
void load_and_step(const std::filesystem::path& path) {
  const Config config = without_shortcuts({.model = path,
                                           .backend = "cpu",
                                           .threads = 1,
                                           .max_seq_len = 32,
                                           .max_batch_size = 1,
                                           .max_num_tokens = 2,
                                           .kv_cache = {.max_tokens = 64}});
  const ModelSet models(config);
  Runner runner(models.backend(), models.target(), models.plan(config).target);
  Sequence sequence{.tokens = {0, 0}, .next_output = 2};
  WEFT_ASSERT(runner.cache().open(sequence.cache, {}, 1));
  WEFT_ASSERT(runner.cache().grow(sequence.cache, 2));
  Sequence* const batch[] = {&sequence};
  runner.run(batch);
}

}  // namespace

void gguf(std::string_view input) {
  static const TempFolder folder;
  load_and_step(write_weights(folder, "model.gguf", input));
}

void safetensors(std::string_view input) {
  static const TempFolder folder;
  folder.write("config.json", take_part(input));
  const std::string_view header = take_part(input);
  const uint64_t size = header.size();
  const std::string length(reinterpret_cast<const char*>(&size), sizeof size);
  std::filesystem::remove(folder.path() / "model.safetensors");
  std::filesystem::remove(folder.path() / "model.safetensors.index.json");
  if (!input.empty()) folder.write("model.safetensors.index.json", input);
  write_weights(folder, input.empty() ? "model.safetensors" : "shard.safetensors",
                (header.starts_with('{') ? length : "") + std::string(header));
  load_and_step(folder.path());
}

void configuration(std::string_view input) {
  static const TempFolder folder;
  Config config;
  read_config_file(folder.write("weft.yaml", input), config);
  check_config(config);
}

}  // namespace weft::fuzz
