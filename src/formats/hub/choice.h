#pragma once

#include <set>
#include <string>
#include <string_view>
#include <vector>

// Which of a repository's or a folder's files make up the model. This looks only at names.
namespace weft::hub {

using FileNames = std::set<std::string>;  // Relative paths, with slashes.

struct Choice {
  std::vector<std::string> required;  // Small files come first.
  std::vector<std::string> extras;    // Wanted, but the model loads without them.
  bool needs_shards = false;          // Those that the index, which is in `required`, names.
  std::string entry;                  // The GGUF file to open. Empty for the folder itself.
  bool by_default = false;            // One of several quantisations, none of them asked for.
};

bool has_safetensors(const FileNames& names);
bool has_gguf(const FileNames& names);

// Errors name `source` and list what there is to choose from. `tag` is a quantisation or a file's
// name, in any case, or empty.
Choice choose_gguf(std::string_view source, const FileNames& names, std::string_view tag);
Choice choose_model(std::string_view source, const FileNames& names, std::string_view tag);
Choice choose_tokenizer(std::string_view source, const FileNames& names, std::string_view tag);

// Tells the user if a quantisation was picked for them.
void log_default(std::string_view source, const Choice& choice);

}  // namespace weft::hub
