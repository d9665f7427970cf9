#pragma once

#include <cstddef>
#include <filesystem>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "text/marked_text.h"
#include "weft/types.h"

namespace weft {

class GgufFile;

struct EncodeOptions {
  // Adds the BOS and EOS that the model wants, unless the text already has them.
  bool add_special_tokens = false;
  // When false, the spelling of a control token is plain text.
  bool parse_control_tokens = true;
};

// Byte-level and SentencePiece BPE, with the ids that Hugging Face's `tokenizers` gives.
// Immutable, so threads may share one. It keeps nothing of the files that it was read from.
class Tokenizer {
 public:
  // Reads tokenizer.json, and tokenizer_config.json and special_tokens_map.json if they exist.
  static Tokenizer from_folder(const std::filesystem::path& folder);
  static Tokenizer from_gguf(const GgufFile& file);

  Tokenizer(Tokenizer&&) noexcept;
  Tokenizer& operator=(Tokenizer&&) noexcept;
  ~Tokenizer();

  // Invalid UTF-8 is read as U+FFFD.
  std::vector<TokenId> encode(std::string_view text, EncodeOptions options = {}) const;

  struct Encoding {
    std::vector<TokenId> tokens;
    std::vector<size_t> mark_offsets;  // For each mark, how many tokens end at or before it.
  };

  // For a rendered chat, which must be valid UTF-8. Adds no BOS. A control token is recognised
  // only where none of its bytes is untrusted. White space that a token strips is not part of it.
  Encoding encode_marked(const MarkedText& marked, std::span<const size_t> byte_marks) const;

  // The bytes that a token stands for, perhaps part of a character. Empty for an id with no token.
  std::string_view piece(TokenId token) const;

  // As piece, for the first token of a text: without the space that SentencePiece puts before it.
  std::string_view opening_piece(TokenId token) const;

  // Valid UTF-8, with control tokens spelled out.
  std::string decode(std::span<const TokenId> tokens) const;

  bool is_control(TokenId token) const;
  int size() const;

  // Looks a token up as the vocabulary spells it: "<|im_end|>", "Ġthe", "▁the".
  std::optional<TokenId> find(std::string_view token_text) const;

  std::optional<TokenId> bos() const;
  std::optional<TokenId> eos() const;
  bool adds_bos() const;

  // The tokens that end a reply, as far as the tokenizer's own files tell.
  std::span<const TokenId> end_tokens() const;

 private:
  struct Impl;
  explicit Tokenizer(std::unique_ptr<const Impl> impl);

  std::unique_ptr<const Impl> impl_;
};

}  // namespace weft
