#include "text/tokenizer/decoder.h"

#include <algorithm>
#include <charconv>
#include <optional>

#include "text/tokenizer/byte_alphabet.h"
#include "text/utf8.h"

namespace weft {
namespace {

// The byte in a spelling such as "<0x0A>".
std::optional<char> fallback_byte(std::string_view text) {
  if (text.size() != 6 || !text.starts_with("<0x") || !text.ends_with('>')) return std::nullopt;
  unsigned char byte = 0;
  if (std::from_chars(&text[3], &text[5], byte, 16).ptr != &text[5]) return std::nullopt;
  return static_cast<char>(byte);
}

void append_with_spaces(std::string& piece, std::string_view text, std::string_view space_symbol) {
  while (!space_symbol.empty()) {
    const size_t at = text.find(space_symbol);
    if (at == std::string_view::npos) break;
    piece += text.substr(0, at);
    piece += ' ';
    text.remove_prefix(at + space_symbol.size());
  }
  piece += text;
}

// Hugging Face's rule for a run of fallback bytes: one fault spoils every byte of it.
void settle_byte_run(std::string& text, size_t run_begin) {
  if (is_valid_utf8(std::string_view(text).substr(run_begin))) return;
  const size_t count = text.size() - run_begin;
  text.resize(run_begin);
  for (size_t i = 0; i < count; ++i) text += kReplacementCharacter;
}

}  // namespace

TokenDecoder::TokenDecoder(const DecoderSpec& spec, const Vocabulary& vocabulary)
    : is_fallback_byte_(vocabulary.size()), leading_space_(spec.leading_space) {
  offsets_.reserve(vocabulary.size() + 1);
  offsets_.push_back(0);
  for (TokenId id = 0; id < vocabulary.size(); ++id) {
    const std::string_view text = vocabulary.text(id);
    if (spec.byte_level) {
      append_spelled_bytes(pieces_, text);
    } else if (const std::optional<char> byte = fallback_byte(text); byte && spec.byte_fallback) {
      pieces_ += *byte;
      is_fallback_byte_[id] = true;
    } else {
      append_with_spaces(pieces_, text, spec.space_symbol);
    }
    offsets_.push_back(pieces_.size());
  }
}

std::string_view TokenDecoder::piece(TokenId id) const {
  if (id < 0 || id >= std::ssize(is_fallback_byte_)) return {};
  return {pieces_.data() + offsets_[id], offsets_[id + 1] - offsets_[id]};
}

std::string_view TokenDecoder::opening_piece(TokenId id) const {
  const std::string_view whole = piece(id);
  if (leading_space_ == LeadingSpace::kKeep || !whole.starts_with(' ')) return whole;
  if (leading_space_ == LeadingSpace::kStripOne) return whole.substr(1);
  if (is_fallback_byte_[id]) return whole;
  return whole.substr(std::min(whole.find_first_not_of(' '), whole.size()));
}

std::string TokenDecoder::decode(std::span<const TokenId> tokens) const {
  std::string text;
  size_t run_begin = 0;
  std::optional<size_t> stripped;
  for (const TokenId id : tokens) {
    if (piece(id).empty()) continue;
    if (!stripped) stripped = piece(id).size() - opening_piece(id).size();
    if (!is_fallback_byte_[id]) settle_byte_run(text, run_begin);
    text += piece(id);
    if (!is_fallback_byte_[id]) run_begin = text.size();
  }
  settle_byte_run(text, run_begin);
  // The opening space may have been a byte of a spoiled run.
  return repair_utf8(std::string_view(text).substr(text.starts_with(' ') ? *stripped : 0));
}

}  // namespace weft
