#include "formats/locate.h"

#include <algorithm>
#include <cctype>

#include "base/error.h"
#include "base/files.h"
#include "formats/hub/choice.h"
#include "formats/hub/repository.h"

namespace weft {
namespace {

namespace fs = std::filesystem;
using hub::Need;

// The hub's rule for each half of owner/name. The cache joins the halves with "--".
bool is_hub_word(std::string_view word) {
  const auto allowed = [](unsigned char c) {
    return (c < 0x80 && std::isalnum(c)) || c == '-' || c == '_' || c == '.';
  };
  return !word.empty() && word.size() <= 96 && std::ranges::all_of(word, allowed) &&
         word.find_first_of(".-") != 0 && word.find_last_of(".-") != word.size() - 1 &&
         word.find("--") == std::string_view::npos && word.find("..") == std::string_view::npos;
}

bool is_hub_name(std::string_view name) {
  const size_t slash = name.find('/');
  return slash != std::string_view::npos && is_hub_word(name.substr(0, slash)) &&
         is_hub_word(name.substr(slash + 1));
}

bool is_part_of_a_folder(const fs::path& file) {
  const std::string name = file.filename();
  return name.ends_with(".safetensors") || name == "config.json" || name == "tokenizer.json" ||
         name == "model.safetensors.index.json";
}

fs::path locate_in_folder(const fs::path& folder, std::string_view tag, Need need) {
  hub::FileNames names;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error), end; entry != end; entry.increment(error)) {
    names.insert(entry->path().filename());
  }
  if (error) fail("cannot read {}: {}", folder.string(), error.message());

  const bool has_config = names.contains("config.json");
  if (tag.empty()) {
    if (need == Need::Tokenizer && names.contains("tokenizer.json")) return folder;
    if (has_config && (hub::has_safetensors(names) || !hub::has_gguf(names))) return folder;
    if (!hub::has_gguf(names)) {
      fail("{} holds neither config.json nor a .gguf file; give a model's own folder",
           folder.string());
    }
  }
  const hub::Choice choice = hub::choose_gguf(folder.native(), names, tag);
  hub::log_default(folder.native(), choice);
  return folder / choice.entry;
}

fs::path locate(std::string_view model, Need need, const ProgressCallback& progress) {
  if (model.empty()) fail("no model given; give a folder, a .gguf file or owner/name");
  fs::path path(model);
  if (is_present(path)) {
    if (is_folder(path)) return locate_in_folder(path, "", need);
    if (is_part_of_a_folder(path)) return path.has_parent_path() ? path.parent_path() : ".";
    return path;
  }
  if (model.starts_with("https://") || model.starts_with("http://")) {
    fail("{} is a URL; name the model as owner/name or owner/name:Q4_K_M", model);
  }

  const size_t colon = model.rfind(':');
  const std::string_view name = model.substr(0, colon);
  const std::string_view tag = colon == std::string_view::npos ? "" : model.substr(colon + 1);
  if (model.ends_with(':')) fail("{} ends in a colon; add a quantisation such as Q4_K_M", model);
  if (!tag.empty() && is_folder(name)) return locate_in_folder(name, tag, need);

  const bool names_a_file = tag.empty() && (name.ends_with(".gguf") || is_part_of_a_folder(path));
  if (is_hub_name(name) && !names_a_file) return hub::obtain(name, tag, need, progress);

  std::error_code error;
  static_cast<void>(fs::status(path, error));
  fail("cannot open {}: {}; a model is a folder, a .gguf file, or owner/name on Hugging Face",
       model, error.message());
}

}  // namespace

fs::path locate_model(std::string_view model, const ProgressCallback& progress) {
  return locate(model, Need::Model, progress);
}

fs::path pull_model(std::string_view model, const ProgressCallback& progress) {
  return locate(model, Need::NewestModel, progress);
}

fs::path locate_tokenizer(std::string_view model, const ProgressCallback& progress) {
  return locate(model, Need::Tokenizer, progress);
}

}  // namespace weft
