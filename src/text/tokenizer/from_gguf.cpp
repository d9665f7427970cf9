// A GGUF holds a vocabulary, but only names for the rest of its tokenizer. This file rebuilds
// what the model's tokenizer.json had.

#include <algorithm>
#include <array>

#include "base/error.h"
#include "formats/gguf.h"
#include "text/tokenizer/spec.h"

namespace weft {
namespace {

constexpr std::string_view kLlama3Pattern =
    R"((?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3})"
    R"(| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+)";
constexpr std::string_view kQwen2Pattern =
    R"((?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N})"
    R"(| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+)";
constexpr std::string_view kQwen35Pattern =
    R"((?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?[\p{L}\p{M}]+|\p{N})"
    R"(| ?[^\s\p{L}\p{M}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+)";
constexpr std::string_view kTekkenPattern =
    R"([^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]*[\p{Ll}\p{Lm}\p{Lo}\p{M}]+)"
    R"(|[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]+[\p{Ll}\p{Lm}\p{Lo}\p{M}]*)"
    R"(|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n/]*|\s*[\r\n]+|\s+(?!\S)|\s+)";
constexpr std::string_view kGpt4oPattern =
    R"([^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]*[\p{Ll}\p{Lm}\p{Lo}\p{M}]+)"
    R"((?i:'s|'t|'re|'ve|'m|'ll|'d)?)"
    R"(|[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]+[\p{Ll}\p{Lm}\p{Lo}\p{M}]*)"
    R"((?i:'s|'t|'re|'ve|'m|'ll|'d)?)"
    R"(|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n/]*|\s*[\r\n]+|\s+(?!\S)|\s+)";

struct ByteLevelFamily {
  std::string_view names;  // Values of tokenizer.ggml.pre, with ", " between them.
  std::array<std::string_view, 2> patterns;
  bool nfc = false;
  bool ignore_merges = false;
  bool adds_bos = false;  // Unless the file says.
};

constexpr ByteLevelFamily kByteLevelFamilies[] = {
    {.names = "gpt-2, phi-2", .patterns = {kGpt2Pattern}},
    {.names = "mpt, olmo", .patterns = {kGpt2Pattern}, .nfc = true},
    {.names = "smollm, starcoder, refact", .patterns = {kDigitPattern, kGpt2Pattern}},
    {.names = "command-r", .patterns = {kDigitPattern, kGpt2Pattern}, .nfc = true},
    {.names = "llama-bpe, llama3, llama-v3",
     .patterns = {kLlama3Pattern},
     .ignore_merges = true,
     .adds_bos = true},
    {.names = "dbrx, smaug-bpe", .patterns = {kLlama3Pattern}},
    {.names = "qwen2, deepseek-r1-qwen", .patterns = {kQwen2Pattern}, .nfc = true},
    // Its tokenizer.json asks for NFC, but the ids published with its GGUF vocabulary have none.
    {.names = "qwen35", .patterns = {kQwen35Pattern}},
    {.names = "tekken", .patterns = {kTekkenPattern}, .ignore_merges = true, .adds_bos = true},
    {.names = "gpt-4o, llama4", .patterns = {kGpt4oPattern}, .ignore_merges = true},
};

// Older converters did not mark these as control tokens.
constexpr std::string_view kTurnMarkers[] = {"<|im_start|>",  "<|im_end|>", "<start_of_turn>",
                                             "<end_of_turn>", "<|eot_id|>", "<|end|>"};

// These end a reply where they are control tokens. In Gemma, "</s>" is merely an HTML tag.
constexpr std::string_view kEndMarkers[] = {
    "<|im_end|>", "<|eot_id|>", "<|eom_id|>",    "<|end|>", "<|endoftext|>", "<|end_of_text|>",
    "<|return|>", "<|call|>",   "<end_of_turn>", "<turn|>", "<eos>",         "</s>"};

const ByteLevelFamily& find_family(std::optional<std::string_view> name) {
  std::string known;
  for (const ByteLevelFamily& family : kByteLevelFamilies) {
    const std::string names = fmt::format(", {},", family.names);
    if (name && names.find(fmt::format(", {},", *name)) != std::string::npos) return family;
    known += fmt::format("{}{}", known.empty() ? "" : ", ", family.names);
  }
  if (!name) fail("tokenizer.ggml.pre is missing; convert the model again with a newer converter");
  fail("the tokenizer.ggml.pre '{}' is not supported; Weft has {}", *name, known);
}

template <class T>
T require(std::optional<T> value, std::string_view key) {
  if (!value) fail("{} is missing, so the file has no usable tokenizer", key);
  return std::move(*value);
}

void require_one_each(std::string_view key, size_t count, const TokenizerSpec& spec) {
  if (count != spec.tokens.size()) {
    fail("{} has {} entries for {} tokens", key, count, spec.tokens.size());
  }
}

TokenKind kind_of(int64_t type, std::string_view text, TokenId id) {
  // Converters have given their padding several types over time.
  if (text.starts_with("[PAD") && text == fmt::format("[PAD{}]", id)) return TokenKind::kUnused;
  // Type 0 is "undefined" and 2 is "unknown".
  constexpr std::array kKinds = {TokenKind::kNormal,  TokenKind::kNormal, TokenKind::kControl,
                                 TokenKind::kControl, TokenKind::kAdded,  TokenKind::kUnused,
                                 TokenKind::kByte};
  if (type < 0 || type >= std::ssize(kKinds)) {
    fail("tokenizer.ggml.token_type has {} for token {}; the types are 0 to 6", type, id);
  }
  return kKinds[type];
}

void read_tokens(const GgufFile& file, TokenizerSpec& spec) {
  const auto texts = require(file.strings("tokenizer.ggml.tokens"), "tokenizer.ggml.tokens");
  if (texts.size() > kMaxVocabularySize) {
    fail("tokenizer.ggml.tokens has {} entries; the limit is {}", texts.size(), kMaxVocabularySize);
  }
  spec.tokens.resize(texts.size());
  const auto types = file.integers("tokenizer.ggml.token_type");
  if (types) require_one_each("tokenizer.ggml.token_type", types->size(), spec);

  for (TokenId id = 0; id < std::ssize(texts); ++id) {
    const TokenKind kind = types ? kind_of((*types)[id], texts[id], id) : TokenKind::kNormal;
    spec.tokens[id] = {texts[id], kind};
    if (kind == TokenKind::kAdded || kind == TokenKind::kControl) {
      spec.added_tokens.push_back({.id = id});
    }
  }
}

void read_merges(const GgufFile& file, TokenizerSpec& spec) {
  const auto merges = require(file.strings("tokenizer.ggml.merges"), "tokenizer.ggml.merges");
  spec.merges.reserve(merges.size());
  for (const std::string_view merge : merges) spec.merges.push_back(split_merge(merge));
}

std::optional<TokenId> read_id(const GgufFile& file, std::string_view role,
                               const TokenizerSpec& spec) {
  const std::string key = fmt::format("tokenizer.ggml.{}_token_id", role);
  const std::optional<int64_t> id = file.integer(key);
  // Some converters write -1, signed or not, for a token that the model lacks.
  if (!id || *id == -1 || *id == UINT32_MAX) return std::nullopt;
  if (*id < 0 || *id >= std::ssize(spec.tokens)) {
    fail("{} is {}, but there are {} tokens", key, *id, spec.tokens.size());
  }
  return static_cast<TokenId>(*id);
}

void set_up_byte_level(const ByteLevelFamily& family, TokenizerSpec& spec) {
  if (family.nfc) spec.normalizer.add(Normalizer::Nfc{});
  for (const std::string_view pattern : family.patterns) {
    if (!pattern.empty()) spec.pre_tokenizer.add(PreTokenizer::Split{Pattern::regex(pattern)});
  }
  spec.byte_level = true;
  spec.ignore_merges = family.ignore_merges;
  spec.decoder.byte_level = true;
}

void set_up_sentencepiece(const GgufFile& file, bool space_by_default, TokenizerSpec& spec) {
  if (file.boolean("tokenizer.ggml.remove_extra_whitespaces").value_or(false)) {
    fail("tokenizer.ggml.remove_extra_whitespaces is not supported");
  }
  const std::string symbol(kSpaceSymbol);
  spec.decoder = {.byte_fallback = true, .space_symbol = symbol};
  if (file.boolean("tokenizer.ggml.add_space_prefix").value_or(space_by_default)) {
    spec.normalizer.add(Normalizer::Prepend{symbol});
    spec.decoder.leading_space = LeadingSpace::kStripOne;
  }
  spec.normalizer.add(Normalizer::Replace{Pattern::literal(" "), symbol});
  spec.byte_fallback = true;
  spec.fuse_unknown = true;
  spec.unknown = read_id(file, "unknown", spec);
  if (!spec.unknown) spec.unknown = find_token(spec, "<unk>");
}

// Phi-3's markers swallow the white space after them, which GGUF has no field for.
void strip_after_phi3_markers(TokenizerSpec& spec) {
  for (AddedToken& token : spec.added_tokens) {
    const std::string_view text = spec.tokens[token.id].text;
    token.strips_right = text != "<unk>" && text != "<s>" && text != "<|endoftext|>";
  }
}

void read_special_tokens(const GgufFile& file, bool bos_by_default, TokenizerSpec& spec) {
  if (const auto id = read_id(file, "bos", spec)) spec.bos = id;
  if (const auto id = read_id(file, "eos", spec)) spec.eos = id;
  if (spec.bos && file.boolean("tokenizer.ggml.add_bos_token").value_or(bos_by_default)) {
    spec.prefix = {*spec.bos};
  }
  if (spec.eos && file.boolean("tokenizer.ggml.add_eos_token").value_or(false)) {
    spec.suffix = {*spec.eos};
  }

  for (const std::optional<TokenId> id : {spec.bos, spec.eos}) {
    if (id) make_control(spec, *id);
  }
  for (const std::string_view marker : kTurnMarkers) {
    if (const auto id = find_token(spec, marker)) make_control(spec, *id);
  }
}

void find_end_tokens(const GgufFile& file, TokenizerSpec& spec) {
  for (const std::string_view role : {"eot", "eom"}) {
    if (const auto id = read_id(file, role, spec)) spec.end_tokens.push_back(*id);
  }
  bool is_harmony = false;
  for (const AddedToken& token : spec.added_tokens) {
    const auto [text, kind] = spec.tokens[token.id];
    const bool ends = kind == TokenKind::kControl && std::ranges::count(kEndMarkers, text) > 0;
    // Gemma 4 opens a tool's response itself, and then waits for it.
    if (ends || text == "<|tool_response>") spec.end_tokens.push_back(token.id);
    is_harmony = is_harmony || text == "<|return|>";
  }
  // In gpt-oss, "<|end|>" closes one message of a reply, such as its reasoning.
  if (is_harmony) {
    std::erase_if(spec.end_tokens, [&](TokenId id) { return spec.tokens[id].text == "<|end|>"; });
  }
}

}  // namespace

TokenizerSpec read_gguf_tokenizer(const GgufFile& file) {
  const auto model = require(file.string("tokenizer.ggml.model"), "tokenizer.ggml.model");
  if (model != "gpt2" && model != "llama" && model != "gemma4") {
    fail("the tokenizer.ggml.model '{}' is not supported; Weft has gpt2, llama and gemma4", model);
  }
  TokenizerSpec spec;
  read_tokens(file, spec);

  bool bos_by_default = true;
  if (model == "gpt2") {
    const ByteLevelFamily& family = find_family(file.string("tokenizer.ggml.pre"));
    read_merges(file, spec);
    set_up_byte_level(family, spec);
    bos_by_default = family.adds_bos;
  } else if (model == "gemma4") {
    read_merges(file, spec);
    set_up_sentencepiece(file, /*space_by_default=*/false, spec);
  } else {
    spec.scores = require(file.numbers("tokenizer.ggml.scores"), "tokenizer.ggml.scores");
    require_one_each("tokenizer.ggml.scores", spec.scores.size(), spec);
    set_up_sentencepiece(file, /*space_by_default=*/true, spec);
    spec.bos = find_token(spec, "<s>");
    spec.eos = find_token(spec, "</s>");
  }

  read_special_tokens(file, bos_by_default, spec);
  if (model == "llama" && file.string("general.architecture") == "phi3") {
    strip_after_phi3_markers(spec);
  }
  // Early Gemma 4 files say that they want no BOS, but the model needs one.
  if (model == "gemma4" && spec.bos) spec.prefix = {*spec.bos};
  find_end_tokens(file, spec);
  return spec;
}

}  // namespace weft
