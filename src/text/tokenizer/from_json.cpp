// Reads Hugging Face's tokenizer.json and the two files that go with it.

#include <charconv>

#include "base/error.h"
#include "text/tokenizer/json_value.h"
#include "text/tokenizer/spec.h"
#include "text/utf8.h"

namespace weft {
namespace {

using Behavior = PreTokenizer::Behavior;
using Prepend = PreTokenizer::Prepend;

[[noreturn]] void unsupported(std::string_view part, std::string_view name,
                              std::string_view supported) {
  fail("the {} '{}' is not supported; Weft has {}", part, name, supported);
}

// Visits a component, or each of the steps if it is a Sequence.
void for_each_step(const std::optional<JsonValue>& component, std::string_view list_key,
                   const std::function<void(std::string_view type, const JsonValue&)>& visit) {
  if (!component) return;
  const std::string_view type = component->at("type").string();
  if (type != "Sequence") {
    visit(type, *component);
    return;
  }
  component->at(list_key).for_each_item(
      [&](const JsonValue& step) { for_each_step(step, list_key, visit); });
}

TokenSpec& token_slot(TokenizerSpec& spec, int64_t id, std::string_view text) {
  if (id < 0 || id >= kMaxVocabularySize) {
    fail("the token '{}' has the id {}; ids run from 0 to {}", text, id, kMaxVocabularySize - 1);
  }
  if (id >= std::ssize(spec.tokens)) spec.tokens.resize(id + 1);
  return spec.tokens[id];
}

void define_token(TokenizerSpec& spec, int64_t id, std::string_view text, TokenKind kind) {
  TokenSpec& token = token_slot(spec, id, text);
  if (token.kind == TokenKind::kUnused) token = {text, kind};
  if (token.text != text) fail("the tokens '{}' and '{}' share the id {}", token.text, text, id);
}

TokenId require_token(const TokenizerSpec& spec, std::string_view key, std::string_view text) {
  const std::optional<TokenId> id = find_token(spec, text);
  if (!id) fail("the {} '{}' is not in the vocabulary", key, text);
  return *id;
}

void read_added_token(const JsonValue& entry, int64_t id, TokenizerSpec& spec) {
  define_token(spec, id, entry.at("content").string(), TokenKind::kAdded);
  const bool special = entry.flag("special");
  if (special) spec.tokens[id].kind = TokenKind::kControl;
  spec.added_tokens.push_back({.id = static_cast<TokenId>(id),
                               .strips_left = entry.flag("lstrip"),
                               .strips_right = entry.flag("rstrip"),
                               .single_word = entry.flag("single_word"),
                               .normalized = entry.flag("normalized", !special)});
}

MergeSpec read_merge(const JsonValue& merge) {
  if (merge.is_string()) return split_merge(merge.string());
  if (merge.item_count() != 2) fail("a merge lists {} tokens, not two", merge.item_count());
  MergeSpec pair;
  merge.for_each_item(
      [&](const JsonValue& token) { pair = {.left = pair.right, .right = token.string()}; });
  return pair;
}

void read_model(const JsonValue& model, TokenizerSpec& spec) {
  // The oldest files do not name the type.
  if (const auto type = model.find("type"); type && type->string() != "BPE") {
    unsupported("tokenizer model", type->string(), "BPE");
  }
  for (const std::string_view key : {"continuing_subword_prefix", "end_of_word_suffix"}) {
    if (const auto affix = model.find(key); affix && !affix->string().empty()) {
      fail("BPE with the {} '{}' is not supported", key, affix->string());
    }
  }
  if (const auto dropout = model.find("dropout"); dropout && dropout->number() != 0) {
    fail("BPE with a dropout of {} is not supported; set it to null", dropout->number());
  }

  model.at("vocab").for_each_member([&](std::string_view text, const JsonValue& id) {
    define_token(spec, id.integer(), text, TokenKind::kNormal);
  });
  const JsonValue merges = model.at("merges");
  spec.merges.reserve(merges.item_count());
  merges.for_each_item([&](const JsonValue& merge) { spec.merges.push_back(read_merge(merge)); });

  spec.ignore_merges = model.flag("ignore_merges");
  spec.byte_fallback = model.flag("byte_fallback");
  spec.fuse_unknown = model.flag("fuse_unk");
  if (const auto unknown = model.find("unk_token"); unknown && !unknown->string().empty()) {
    spec.unknown = require_token(spec, "unk_token", unknown->string());
  }
}

Pattern read_pattern(const JsonValue& step) {
  const JsonValue pattern = step.at("pattern");
  if (const auto text = pattern.find("String")) return Pattern::literal(text->string());
  return Pattern::regex(pattern.at("Regex").string());
}

Normalizer::Step read_normalizer(std::string_view type, const JsonValue& step) {
  if (type == "NFC") return Normalizer::Nfc{};
  if (type == "Prepend") return Normalizer::Prepend{std::string(step.at("prepend").string())};
  if (type != "Replace") unsupported("normalizer", type, "NFC, Prepend and Replace");
  const std::string_view content = step.at("content").string();
  return Normalizer::Replace{read_pattern(step), std::string(content)};
}

Behavior read_behavior(std::string_view name) {
  if (name == "Isolated") return Behavior::kIsolated;
  if (name == "Removed") return Behavior::kRemoved;
  if (name == "MergedWithPrevious") return Behavior::kMergedWithPrevious;
  if (name == "MergedWithNext") return Behavior::kMergedWithNext;
  if (name == "Contiguous") return Behavior::kContiguous;
  unsupported("Split behavior", name,
              "Isolated, Removed, MergedWithPrevious, MergedWithNext and Contiguous");
}

PreTokenizer::MarkSpaces read_metaspace(const JsonValue& step) {
  const std::string symbol(step.at("replacement").string());
  if (symbol.empty() || character_at(symbol, 0).length != symbol.size()) {
    fail("the Metaspace replacement '{}' is not one character", symbol);
  }
  if (!step.flag("add_prefix_space", true)) return {symbol, Prepend::kNever};
  const auto scheme = step.find("prepend_scheme");
  if (!scheme || scheme->string() == "always") return {symbol, Prepend::kAlways};
  if (scheme->string() == "first") return {symbol, Prepend::kFirst};
  if (scheme->string() == "never") return {symbol, Prepend::kNever};
  unsupported("prepend_scheme", scheme->string(), "always, first and never");
}

void read_pre_tokenizer(std::string_view type, const JsonValue& step, TokenizerSpec& spec) {
  using Split = PreTokenizer::Split;
  PreTokenizer& steps = spec.pre_tokenizer;
  if (spec.byte_level) fail("the pre-tokenizer '{}' after ByteLevel is not supported", type);

  if (type == "Split") {
    const Behavior behavior = read_behavior(step.at("behavior").string());
    const bool invert = step.flag("invert");
    steps.add(Split{read_pattern(step), behavior, invert});
  } else if (type == "Digits") {
    const bool apart = step.flag("individual_digits");
    steps.add(
        Split{Pattern::regex(kDigitPattern), apart ? Behavior::kIsolated : Behavior::kContiguous});
  } else if (type == "Metaspace") {
    const PreTokenizer::MarkSpaces mark = read_metaspace(step);
    steps.add(mark);
    if (step.flag("split", true)) {
      steps.add(Split{Pattern::literal(mark.symbol), Behavior::kMergedWithNext});
    }
  } else if (type == "ByteLevel") {
    if (step.flag("add_prefix_space")) steps.add(PreTokenizer::MarkSpaces{" ", Prepend::kAlways});
    if (step.flag("use_regex", true)) steps.add(Split{Pattern::regex(kGpt2Pattern)});
    spec.byte_level = true;
  } else {
    unsupported("pre-tokenizer", type, "ByteLevel, Digits, Metaspace and Split");
  }
}

void read_post_processor(std::string_view type, const JsonValue& step, TokenizerSpec& spec) {
  if (type == "ByteLevel") return;  // It only adjusts offsets.
  if (type != "TemplateProcessing") {
    unsupported("post-processor", type, "ByteLevel and TemplateProcessing");
  }
  std::vector<TokenId>* side = &spec.prefix;
  step.at("single").for_each_item([&](const JsonValue& item) {
    if (item.find("Sequence")) {
      side = &spec.suffix;
      return;
    }
    const std::string_view name = item.at("SpecialToken").at("id").string();
    step.at("special_tokens").at(name).at("ids").for_each_item([&](const JsonValue& id) {
      if (id.integer() < 0 || id.integer() >= std::ssize(spec.tokens)) {
        fail("the post-processor gives '{}' the id {}, which no token has", name, id.integer());
      }
      side->push_back(static_cast<TokenId>(id.integer()));
    });
  });
}

// Only chains that give each token fixed bytes can be streamed: ByteLevel alone, or some of
// Replace or Metaspace, ByteFallback, Fuse and Strip, in that order.
void read_decoder(std::string_view type, std::string_view previous, const JsonValue& step,
                  DecoderSpec& decoder) {
  bool in_order = previous.empty();
  if (type == "ByteLevel") {
    decoder.byte_level = true;
  } else if (type == "Replace") {
    decoder.space_symbol = step.at("pattern").at("String").string();
    const std::string_view content = step.at("content").string();
    if (content != " ") unsupported("Replace decoder to", content, "only the one to a space");
  } else if (type == "Metaspace") {
    const auto [symbol, prepend] = read_metaspace(step);
    decoder.space_symbol = symbol;
    if (prepend != Prepend::kNever) decoder.leading_space = LeadingSpace::kStripAllOfFirstToken;
  } else if (type == "ByteFallback") {
    decoder.byte_fallback = true;
    in_order = in_order || previous == "Replace" || previous == "Metaspace";
  } else if (type == "Fuse") {
    in_order = true;
  } else if (type == "Strip") {
    const int64_t count = step.at("start").integer();
    if (step.at("content").string() != " " || count > 1 || step.at("stop").integer() != 0) {
      fail("the Strip decoder is supported only for one space at the start");
    }
    in_order = previous == "Fuse" && decoder.leading_space == LeadingSpace::kKeep;
    if (count == 1) decoder.leading_space = LeadingSpace::kStripOne;
  } else {
    unsupported("decoder", type, "ByteLevel, ByteFallback, Fuse, Metaspace, Replace and Strip");
  }
  if (!in_order) fail("the decoder '{}' is not supported at its place in the sequence", type);
}

// A config gives a token as a string, or as an object with its flags.
std::optional<TokenId> read_named_token(const JsonValue& config, std::string_view key,
                                        TokenizerSpec& spec) {
  const std::optional<JsonValue> entry = config.find(key);
  if (!entry) return std::nullopt;
  const std::string_view text = (entry->is_string() ? *entry : entry->at("content")).string();
  if (text.empty()) return std::nullopt;
  const TokenId id = require_token(spec, key, text);
  make_control(spec, id);
  return id;
}

}  // namespace

TokenizerSpec read_tokenizer_json(std::string_view json) {
  TokenizerSpec spec;
  const JsonValue root = JsonValue::parse(json, spec.storage.emplace_back());

  read_model(root.at("model"), spec);
  if (const auto added = root.find("added_tokens")) {
    added->for_each_item(
        [&](const JsonValue& entry) { read_added_token(entry, entry.at("id").integer(), spec); });
  }
  for_each_step(root.find("normalizer"), "normalizers", [&](auto type, const JsonValue& step) {
    spec.normalizer.add(read_normalizer(type, step));
  });
  for_each_step(root.find("pre_tokenizer"), "pretokenizers",
                [&](auto type, const JsonValue& step) { read_pre_tokenizer(type, step, spec); });
  for_each_step(root.find("post_processor"), "processors",
                [&](auto type, const JsonValue& step) { read_post_processor(type, step, spec); });
  std::string_view previous;
  for_each_step(root.at("decoder"), "decoders", [&](auto type, const JsonValue& step) {
    read_decoder(type, previous, step, spec.decoder);
    previous = type;
  });
  return spec;
}

void read_tokenizer_config(std::string_view json, TokenizerSpec& spec) {
  const JsonValue config = JsonValue::parse_members(
      json, {"added_tokens_decoder", "bos_token", "eos_token"}, spec.storage.emplace_back());

  // Some models list their newest tokens only here.
  if (const auto added = config.find("added_tokens_decoder")) {
    added->for_each_member([&](std::string_view key, const JsonValue& entry) {
      int64_t id = -1;
      if (std::from_chars(key.begin(), key.end(), id).ptr != key.end()) {
        fail("'added_tokens_decoder' has the key '{}' where a token id should be", key);
      }
      if (token_slot(spec, id, entry.at("content").string()).kind == TokenKind::kUnused) {
        read_added_token(entry, id, spec);
      }
    });
  }
  if (!spec.bos) spec.bos = read_named_token(config, "bos_token", spec);
  if (!spec.eos) spec.eos = read_named_token(config, "eos_token", spec);
}

}  // namespace weft
