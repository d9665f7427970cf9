#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "text/tokenizer/normalizer.h"
#include "text/tokenizer/pre_tokenizer.h"
#include "weft/types.h"

namespace weft {

class GgufFile;

// Eight times the largest vocabulary in use. It bounds what a file can make us allocate.
inline constexpr TokenId kMaxVocabularySize = 1 << 21;

inline constexpr TokenId kNoToken = -1;

// How SentencePiece spells a space: U+2581.
inline constexpr std::string_view kSpaceSymbol = "▁";

enum class TokenKind : uint8_t {
  kUnused,   // Padding, or a gap among the ids: it has no text.
  kNormal,   // Made by BPE.
  kByte,     // Stands for one byte of a character that has no token.
  kAdded,    // Known only as an added token.
  kControl,  // Never made from untrusted text.
};

struct TokenSpec {
  std::string_view text;
  TokenKind kind = TokenKind::kUnused;
};

struct MergeSpec {
  std::string_view left;
  std::string_view right;
};

// A token that is cut out of the text whole, before BPE.
struct AddedToken {
  TokenId id = 0;
  bool strips_left = false;  // Swallows the white space on that side.
  bool strips_right = false;
  bool single_word = false;  // Is not found inside a word.
  bool normalized = false;   // Is sought after the normalizer has run.
};

// What decoding takes off the start of a text.
enum class LeadingSpace { kKeep, kStripOne, kStripAllOfFirstToken };

// How the spelling of a token becomes bytes.
struct DecoderSpec {
  bool byte_level = false;
  bool byte_fallback = false;
  std::string space_symbol;
  LeadingSpace leading_space = LeadingSpace::kKeep;
};

// A tokenizer as its file describes it, in the same terms for tokenizer.json and GGUF. Every id
// is an index into `tokens`. Views point into `storage`, or into the GgufFile.
struct TokenizerSpec {
  std::vector<TokenSpec> tokens;
  std::vector<AddedToken> added_tokens;

  Normalizer normalizer;
  PreTokenizer pre_tokenizer;

  std::vector<MergeSpec> merges;  // Earlier ones go first.
  std::vector<double> scores;     // In place of merges, by id: any pair that spells a token joins.
  bool byte_level = false;        // BPE starts from bytes, not characters.
  bool ignore_merges = false;     // A word that is a token is taken whole.
  bool byte_fallback = false;
  bool fuse_unknown = false;
  std::optional<TokenId> unknown;

  DecoderSpec decoder;

  std::optional<TokenId> bos;
  std::optional<TokenId> eos;
  std::vector<TokenId> prefix;  // What add_special_tokens puts around a text.
  std::vector<TokenId> suffix;
  std::vector<TokenId> end_tokens;

  std::vector<std::shared_ptr<const void>> storage;
};

// Errors from these do not name the file; the caller does.
TokenizerSpec read_tokenizer_json(std::string_view json);
TokenizerSpec read_gguf_tokenizer(const GgufFile& file);

// Adds what tokenizer_config.json or special_tokens_map.json says. What is known already stays.
void read_tokenizer_config(std::string_view json, TokenizerSpec& spec);

// Reads a merge that is written "left right".
MergeSpec split_merge(std::string_view merge);

// Makes a token a control token, which is then also an added token.
void make_control(TokenizerSpec& spec, TokenId id);

// A linear search, for the few tokens that are named before the vocabulary has its index.
std::optional<TokenId> find_token(const TokenizerSpec& spec, std::string_view text);

}  // namespace weft
