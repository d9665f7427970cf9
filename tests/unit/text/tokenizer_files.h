#pragma once

#include <fmt/core.h>

#include <map>
#include <string>
#include <string_view>

#include "support/temp_folder.h"
#include "text/tokenizer.h"

namespace weft {

// Ids in the tiny tokenizer. Byte B is token B.
enum TinyToken : TokenId {
  kSpace = 256,  // "▁"
  kLetterA,
  kLetterB,
  kAb,
  kSpaceAb,
  kAa,
  kBos,    // "<s>", a control token
  kEos,    // "</s>", a control token
  kThink,  // "<think>", an added token that is no control token
  kTinySize,
};

using JsonMembers = std::map<std::string, std::string>;

inline std::string json_object(JsonMembers changes, JsonMembers defaults = {}) {
  changes.merge(defaults);
  std::string json;
  for (const auto& [key, value] : changes) {
    json += fmt::format(R"({}"{}":{})", json.empty() ? "" : ",", key, value);
  }
  return "{" + json + "}";
}

inline std::string tiny_model(const JsonMembers& changes = {}) {
  JsonMembers vocabulary;
  int id = 0;
  for (; id < 256; ++id) vocabulary[fmt::format("<0x{:02X}>", id)] = std::to_string(id);
  for (const char* text : {"▁", "a", "b", "ab", "▁ab", "aa"})
    vocabulary[text] = std::to_string(id++);
  return json_object(changes, {{"type", R"("BPE")"},
                               {"byte_fallback", "true"},
                               {"vocab", json_object(vocabulary)},
                               {"merges", R"(["a b", ["▁", "ab"], "a a"])"}});
}

// A SentencePiece tokenizer in the manner of Mistral's, with the top-level members in `changes`.
inline std::string tiny_tokenizer_json(const JsonMembers& changes = {}) {
  return json_object(changes, {{"model", tiny_model()},
                               {"added_tokens", R"([
        {"id": 262, "content": "<s>", "special": true},
        {"id": 263, "content": "</s>", "special": true},
        {"id": 264, "content": "<think>", "normalized": false}])"},
                               {"pre_tokenizer", R"(
        {"type": "Metaspace", "replacement": "▁", "prepend_scheme": "first", "split": false})"},
                               {"post_processor", R"(
        {"type": "TemplateProcessing", "special_tokens": {"<s>": {"ids": [262]}},
         "single": [{"SpecialToken": {"id": "<s>"}}, {"Sequence": {"id": "A"}}]})"},
                               {"decoder", R"({"type": "Sequence", "decoders": [
        {"type": "Replace", "pattern": {"String": "▁"}, "content": " "},
        {"type": "ByteFallback"}, {"type": "Fuse"},
        {"type": "Strip", "content": " ", "start": 1, "stop": 0}]})"}});
}

// Loads a folder of these files, by name, which is gone by the time that it returns.
inline Tokenizer load_files(const std::map<std::string, std::string>& files) {
  const TempFolder folder;
  for (const auto& [name, contents] : files) folder.write(name, contents);
  return Tokenizer::from_folder(folder.path());
}

inline Tokenizer tiny_tokenizer(const JsonMembers& changes = {}) {
  return load_files({{"tokenizer.json", tiny_tokenizer_json(changes)}});
}

}  // namespace weft
