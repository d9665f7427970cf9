#include "formats/hub/choice.h"

#include <algorithm>
#include <cctype>
#include <map>

#include "base/error.h"
#include "base/log.h"
#include "formats/gguf.h"

namespace weft::hub {
namespace {

constexpr std::string_view kDefaultTag = "Q4_K_M";
constexpr std::string_view kDynamicPrefix = "UD-";  // Unsloth's mark on its mixed quantisations.
constexpr size_t kMaxListed = 40;

// One GGUF model: a file, or all the parts of a split one.
struct GgufModel {
  std::string first_file;
  std::string stem;  // Its path in capitals, without ".gguf" or a part number.
  std::string tag;   // In capitals. Empty if its name shows none.
};
using GgufModels = std::vector<GgufModel>;

std::string capitals(std::string_view text) {
  std::string result(text);
  for (char& c : result) c = static_cast<char>(std::toupper(static_cast<unsigned char>(c)));
  return result;
}

std::string_view last_component(std::string_view path) { return path.substr(path.rfind('/') + 1); }

bool starts_with_tag(std::string_view text) {
  for (const std::string_view kind : {"Q", "IQ", "TQ", "MXFP", "NVFP"}) {
    if (text.starts_with(kind) && text.find_first_of("12345678") == kind.size()) return true;
  }
  return text.starts_with("F16") || text.starts_with("F32") || text.starts_with("BF16") ||
         text.starts_with("FP16") || text.starts_with("FP32");
}

// The last word that names a quantisation: Q4_K_M in MODEL-7B.Q4_K_M, or in Q4_K_M/MODEL.
std::string_view tag_in(std::string_view stem) {
  for (size_t start = stem.size(); start-- > 0;) {
    const bool starts_word = start == 0 || stem.find_first_of("-._/", start - 1) == start - 1;
    if (!starts_word || !starts_with_tag(stem.substr(start))) continue;
    const size_t end = std::min(stem.size(), stem.find_first_of("-./", start));
    if (stem.substr(0, start).ends_with(kDynamicPrefix)) start -= kDynamicPrefix.size();
    return stem.substr(start, end - start);
  }
  return "";
}

// Vision projectors, draft heads, importance matrices and hidden files end in .gguf too.
bool is_companion(const GgufModel& model) {
  const std::string_view name = last_component(model.stem);
  for (const std::string_view prefix : {"MTP-", "EAGLE3-", "DFLASH-", "DSPARK-", "."}) {
    if (name.starts_with(prefix)) return true;
  }
  return model.stem.find("MMPROJ") != std::string::npos ||
         (model.tag.empty() && name.find("IMATRIX") != name.npos);
}

GgufModels gguf_models(const FileNames& names) {
  std::map<std::string, GgufModel> by_stem;
  for (const std::string& name : names) {
    if (!name.ends_with(".gguf")) continue;
    const SplitName split = parse_split_name(name);
    GgufModel model{.first_file = split.part(1), .stem = capitals(split.stem)};
    model.tag = tag_in(model.stem);
    // Of a model that is published both whole and split, take the whole.
    if (!is_companion(model) && (!split.is_split || !by_stem.contains(split.stem))) {
      by_stem[split.stem] = std::move(model);
    }
  }
  GgufModels models;
  for (auto& [stem, model] : by_stem) models.push_back(std::move(model));
  return models;
}

// Those that fit `tag` in the closest way that any does.
GgufModels matches(const GgufModels& models, std::string_view tag) {
  const std::string wanted = capitals(tag);
  const std::string stem =
      wanted.ends_with(".GGUF") ? capitals(parse_split_name(tag).stem) : wanted;
  GgufModels by_closeness[4];
  for (const GgufModel& model : models) {
    if (model.tag == wanted) by_closeness[0].push_back(model);
    if (model.stem == stem) by_closeness[1].push_back(model);
    if (last_component(model.stem) == stem) by_closeness[2].push_back(model);
    if (model.tag == std::string(kDynamicPrefix) + wanted) by_closeness[3].push_back(model);
  }
  for (const GgufModels& found : by_closeness) {
    if (!found.empty()) return found;
  }
  return {};
}

// For each model, the tag that picks it: its quantisation if that is enough, else its file.
std::string list_tags(const GgufModels& models) {
  std::string list;
  for (size_t i = 0; i < std::min(models.size(), kMaxListed); ++i) {
    const GgufModel& model = models[i];
    const bool tag_is_enough =
        !model.tag.empty() && std::ranges::count(models, model.tag, &GgufModel::tag) == 1;
    list += (i ? ", " : "") + (tag_is_enough ? model.tag : model.first_file);
  }
  if (models.size() > kMaxListed) list += fmt::format(" and {} more", models.size() - kMaxListed);
  return list;
}

Choice choose_small_files(std::string_view source, const FileNames& names) {
  if (!names.contains("tokenizer.json")) {
    fail("{} has no tokenizer.json, which Weft needs; use a GGUF version of the model", source);
  }
  Choice choice{.required = {"tokenizer.json"}};
  for (const std::string& name : names) {
    if (name == "config.json" || name == "generation_config.json" ||
        name == "tokenizer_config.json" || name == "special_tokens_map.json" ||
        name == "chat_template.jinja" || name == "chat_template.json" ||
        (name.starts_with("additional_chat_templates/") && name.ends_with(".jinja"))) {
      choice.extras.push_back(name);
    }
  }
  return choice;
}

}  // namespace

bool has_safetensors(const FileNames& names) {
  return names.contains("model.safetensors") || names.contains("model.safetensors.index.json");
}

bool has_gguf(const FileNames& names) { return !gguf_models(names).empty(); }

Choice choose_gguf(std::string_view source, const FileNames& names, std::string_view tag) {
  const GgufModels models = gguf_models(names);
  if (models.empty()) {
    fail("{} has no GGUF model for ':{}' to pick; leave that out, or name a GGUF repository",
         source, tag);
  }
  const bool by_default = tag.empty() && models.size() > 1;
  const GgufModels found =
      tag.empty() && !by_default ? models : matches(models, by_default ? kDefaultTag : tag);
  if (by_default && found.size() != 1) {
    fail("{0} has several models; choose as {0}:TAG from {1}", source, list_tags(models));
  }
  if (found.empty()) fail("{} has no '{}'; it has {}", source, tag, list_tags(models));
  if (found.size() > 1) {
    fail("{0} has several {1} models; choose as {0}:FILE from {2}", source, tag, list_tags(found));
  }

  Choice choice{.entry = found.front().first_file, .by_default = by_default};
  const SplitName split = parse_split_name(choice.entry);
  for (int number = 1; number <= split.count; ++number) {
    choice.required.push_back(split.part(number));
    if (!names.contains(choice.required.back())) {
      fail("{} is missing part {} of {}, {}", source, number, split.count, choice.required.back());
    }
  }
  return choice;
}

Choice choose_model(std::string_view source, const FileNames& names, std::string_view tag) {
  const bool is_folder_model = has_safetensors(names) && names.contains("config.json");
  if (!tag.empty() || (!is_folder_model && has_gguf(names))) return choose_gguf(source, names, tag);
  if (!has_safetensors(names)) {
    fail("{} has neither model.safetensors nor a GGUF model; Weft reads only those", source);
  }
  if (!is_folder_model) fail("{} has no config.json, so it is not a whole model", source);

  Choice choice = choose_small_files(source, names);
  std::erase(choice.extras, "config.json");
  choice.required.emplace_back("config.json");
  choice.needs_shards = !names.contains("model.safetensors");
  choice.required.emplace_back(choice.needs_shards ? "model.safetensors.index.json"
                                                   : "model.safetensors");
  return choice;
}

Choice choose_tokenizer(std::string_view source, const FileNames& names, std::string_view tag) {
  if (!tag.empty() || (!names.contains("tokenizer.json") && has_gguf(names))) {
    return choose_gguf(source, names, tag);
  }
  return choose_small_files(source, names);
}

void log_default(std::string_view source, const Choice& choice) {
  if (!choice.by_default) return;
  log::info(
      fmt::format("using {0}:{1}; name another quantisation as {0}:TAG", source, kDefaultTag));
}

}  // namespace weft::hub
