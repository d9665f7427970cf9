#include "text/tokenizer.h"

#include <algorithm>

#include "base/error.h"
#include "base/files.h"
#include "formats/gguf.h"
#include "text/tokenizer/added_tokens.h"
#include "text/tokenizer/bpe.h"
#include "text/tokenizer/decoder.h"
#include "text/utf8.h"

namespace weft {
namespace {

// Runs `read`, and makes any error name the file.
template <class Read>
auto reading(const std::filesystem::path& path, const Read& read) {
  try {
    return read();
  } catch (const Error& error) {
    const std::string_view message = error.what();
    if (message.find(path.string()) != std::string_view::npos) throw;
    fail("{}: {}", path.string(), message);
  }
}

std::vector<ByteOrigin> origins_of(const MarkedText& marked) {
  std::vector<ByteOrigin> origins(marked.text.size());
  for (size_t i = 0; i < origins.size(); ++i) origins[i] = {i + 1, false};
  for (const auto [begin, end] : marked.untrusted) {
    for (size_t i = begin; i < std::min(end, origins.size()); ++i) origins[i].untrusted = true;
  }
  return origins;
}

bool has_prefix(std::span<const TokenId> tokens, std::span<const TokenId> prefix) {
  return std::ranges::equal(tokens.first(std::min(tokens.size(), prefix.size())), prefix);
}

bool has_suffix(std::span<const TokenId> tokens, std::span<const TokenId> suffix) {
  return std::ranges::equal(tokens.last(std::min(tokens.size(), suffix.size())), suffix);
}

}  // namespace

struct Tokenizer::Impl {
  explicit Impl(const TokenizerSpec& spec)
      : vocabulary(spec.tokens),
        raw_added(spec, /*normalized=*/false),
        normalizer(spec.normalizer),
        normalized_added(spec, /*normalized=*/true),
        pre_tokenizer(spec.pre_tokenizer),
        bpe(spec, vocabulary),
        decoder(spec.decoder, vocabulary),
        bos(spec.bos),
        eos(spec.eos),
        prefix(spec.prefix),
        suffix(spec.suffix) {
    if (!bos && !prefix.empty()) bos = prefix[0];
    if (eos) end_tokens.push_back(*eos);
    for (const TokenId token : spec.end_tokens) {
      if (std::ranges::count(end_tokens, token) == 0) end_tokens.push_back(token);
    }
  }

  struct Tokens {
    std::vector<TokenId> ids;
    std::vector<size_t> ends;  // In the input, if that has origins.
  };

  // The stages are defined from last to first: each hands its pieces to the one above it.
  Tokens encode(const TracedView& input, bool parse_control_tokens) const {
    Tokens tokens;
    const auto emit = [&](TokenId id, const TracedView& source, size_t end) {
      tokens.ids.push_back(id);
      if (!source.origins.empty()) tokens.ends.push_back(source.origins[end - 1].end);
    };
    const auto on_added = [&](TokenId id, const TracedView& spelling) {
      emit(id, spelling, spelling.text.size());
    };
    Bpe::Scratch scratch;
    const PreTokenizer::Visitor on_word = [&](const TracedView& word) {
      for (const auto [id, end] : bpe.encode(word.text, scratch)) emit(id, word, end);
    };
    const AddedTokenFinder::Visitor after_normalizing = {
        [&](const TracedView& text) { pre_tokenizer.for_each_word(text, on_word); }, on_added};
    const auto on_raw_text = [&](const TracedView& raw) {
      normalizer.apply(raw, [&](const TracedView& text) {
        normalized_added.split(text, parse_control_tokens, after_normalizing);
      });
    };
    raw_added.split(input, parse_control_tokens, {on_raw_text, on_added});
    return tokens;
  }

  Vocabulary vocabulary;
  AddedTokenFinder raw_added;
  Normalizer normalizer;
  AddedTokenFinder normalized_added;
  PreTokenizer pre_tokenizer;
  Bpe bpe;
  TokenDecoder decoder;

  std::optional<TokenId> bos;
  std::optional<TokenId> eos;
  std::vector<TokenId> prefix;
  std::vector<TokenId> suffix;
  std::vector<TokenId> end_tokens;
};

Tokenizer::Tokenizer(std::unique_ptr<const Impl> impl) : impl_(std::move(impl)) {}
Tokenizer::Tokenizer(Tokenizer&&) noexcept = default;
Tokenizer& Tokenizer::operator=(Tokenizer&&) noexcept = default;
Tokenizer::~Tokenizer() = default;

Tokenizer Tokenizer::from_folder(const std::filesystem::path& folder) {
  const std::filesystem::path path = folder / "tokenizer.json";
  std::error_code ignored;
  if (!exists(path, ignored) && exists(folder / "tokenizer.model", ignored)) {
    fail("{} has a tokenizer.model but no tokenizer.json; save the tokenizer with transformers",
         folder.string());
  }
  TokenizerSpec spec = reading(path, [&] { return read_tokenizer_json(read_text_file(path)); });
  for (const char* name : {"tokenizer_config.json", "special_tokens_map.json"}) {
    const std::filesystem::path config = folder / name;
    if (!exists(config, ignored)) continue;
    reading(config, [&] { read_tokenizer_config(read_text_file(config), spec); });
  }
  return Tokenizer(reading(path, [&] { return std::make_unique<const Impl>(spec); }));
}

Tokenizer Tokenizer::from_gguf(const GgufFile& file) {
  return Tokenizer(reading(
      file.path(), [&] { return std::make_unique<const Impl>(read_gguf_tokenizer(file)); }));
}

std::vector<TokenId> Tokenizer::encode(std::string_view text, EncodeOptions options) const {
  const std::string valid = repair_utf8(text);
  std::vector<TokenId> tokens =
      impl_->encode({.text = valid, .opens_input = true}, options.parse_control_tokens).ids;
  if (!options.add_special_tokens) return tokens;

  const bool needs_suffix = !has_suffix(tokens, impl_->suffix);
  if (!has_prefix(tokens, impl_->prefix)) {
    tokens.insert(tokens.begin(), impl_->prefix.begin(), impl_->prefix.end());
  }
  if (needs_suffix) tokens.insert(tokens.end(), impl_->suffix.begin(), impl_->suffix.end());
  return tokens;
}

Tokenizer::Encoding Tokenizer::encode_marked(const MarkedText& marked,
                                             std::span<const size_t> byte_marks) const {
  if (!is_valid_utf8(marked.text)) fail("the chat is not valid UTF-8; send whole characters");
  const std::vector<ByteOrigin> origins = origins_of(marked);
  Impl::Tokens tokens = impl_->encode({marked.text, origins, true}, /*parse_control_tokens=*/true);

  Encoding encoding{.tokens = std::move(tokens.ids)};
  for (const size_t mark : byte_marks) {
    const auto after = std::ranges::upper_bound(tokens.ends, mark);
    encoding.mark_offsets.push_back(after - tokens.ends.begin());
  }
  return encoding;
}

std::string_view Tokenizer::piece(TokenId token) const { return impl_->decoder.piece(token); }

std::string_view Tokenizer::opening_piece(TokenId token) const {
  return impl_->decoder.opening_piece(token);
}

std::string Tokenizer::decode(std::span<const TokenId> tokens) const {
  return impl_->decoder.decode(tokens);
}

bool Tokenizer::is_control(TokenId token) const {
  return impl_->vocabulary.contains(token) && impl_->vocabulary.kind(token) == TokenKind::kControl;
}

int Tokenizer::size() const { return impl_->vocabulary.size(); }

std::optional<TokenId> Tokenizer::find(std::string_view token_text) const {
  const TokenId token = impl_->vocabulary.find(token_text);
  return token == kNoToken ? std::nullopt : std::optional(token);
}

std::optional<TokenId> Tokenizer::bos() const { return impl_->bos; }

std::optional<TokenId> Tokenizer::eos() const { return impl_->eos; }

bool Tokenizer::adds_bos() const { return !impl_->prefix.empty() && impl_->prefix[0] == bos(); }

std::span<const TokenId> Tokenizer::end_tokens() const { return impl_->end_tokens; }

}  // namespace weft
