#include "text/tokenizer/added_tokens.h"

#include <algorithm>
#include <span>

#include "base/error.h"
#include "text/tokenizer/unicode.h"
#include "text/utf8.h"

namespace weft {
namespace {

// Bounds the work for each byte of text.
constexpr size_t kMaxSpellingBytes = 1024;

bool touches_word(std::string_view text, size_t begin, size_t end) {
  return (begin > 0 && is_word_character(character_before(text, begin).code_point)) ||
         (end < text.size() && is_word_character(character_at(text, end).code_point));
}

size_t skip_space_backwards(std::string_view text, size_t offset, size_t limit) {
  while (offset > limit) {
    const Utf8Character character = character_before(text, offset);
    if (!is_white_space(character.code_point)) break;
    offset -= character.length;
  }
  return offset;
}

size_t skip_space(std::string_view text, size_t offset) {
  while (offset < text.size()) {
    const Utf8Character character = character_at(text, offset);
    if (!is_white_space(character.code_point)) break;
    offset += character.length;
  }
  return offset;
}

}  // namespace

AddedTokenFinder::AddedTokenFinder(const TokenizerSpec& spec, bool normalized) {
  for (const AddedToken& token : spec.added_tokens) {
    const std::string_view text = spec.tokens[token.id].text;
    // A spelling that is not valid UTF-8 could only match part of a character.
    if (token.normalized != normalized || text.empty() || !is_valid_utf8(text)) continue;
    if (text.size() > kMaxSpellingBytes) {
      fail("added token {} has {} bytes; the limit is {}", token.id, text.size(),
           kMaxSpellingBytes);
    }
    const auto add = [&](const TracedView& sought) {
      entries_.push_back({static_cast<uint32_t>(spellings_.size()),
                          static_cast<uint32_t>(sought.text.size()), token,
                          spec.tokens[token.id].kind == TokenKind::kControl});
      spellings_ += sought.text;
      first_bytes_.set(static_cast<unsigned char>(sought.text[0]));
    };
    if (normalized) {
      spec.normalizer.apply({text}, add);
    } else {
      add({text});
    }
  }
  std::ranges::sort(entries_, {}, [&](const Entry& entry) { return spelling(entry); });
}

void AddedTokenFinder::split(const TracedView& text, bool parse_control_tokens,
                             const Visitor& visitor) const {
  const size_t size = text.text.size();
  size_t visited = 0;
  size_t space_end = 0;  // Remembered, so that no run of white space is walked twice.
  for (size_t at = entries_.empty() ? size : 0; at < size;) {
    const bool may_start = first_bytes_[static_cast<unsigned char>(text.text[at])];
    const Entry* entry = may_start ? longest_at(text, at, parse_control_tokens) : nullptr;
    if (!entry) {
      ++at;
      continue;
    }
    const size_t begin = at;
    at += entry->length;
    const AddedToken& token = entry->token;
    if (token.single_word && touches_word(text.text, begin, at)) continue;

    const size_t text_end =
        token.strips_left ? skip_space_backwards(text.text, begin, visited) : begin;
    if (text_end > visited) visitor.on_text(text.slice(visited, text_end));
    visitor.on_token(token.id, text.slice(begin, at));
    if (token.strips_right) space_end = skip_space(text.text, std::max(at, space_end));
    visited = token.strips_right ? space_end : at;
  }
  if (visited < size) visitor.on_text(text.slice(visited, size));
}

const AddedTokenFinder::Entry* AddedTokenFinder::longest_at(const TracedView& text, size_t begin,
                                                            bool parse_control_tokens) const {
  const Entry* longest = nullptr;
  std::span<const Entry> candidates = entries_;
  for (size_t depth = 0; !candidates.empty() && begin + depth < text.text.size(); ++depth) {
    const auto byte_at_depth = [&](const Entry& entry) {
      return depth < entry.length ? static_cast<unsigned char>(spelling(entry)[depth]) : -1;
    };
    const int byte = static_cast<unsigned char>(text.text[begin + depth]);
    candidates = std::ranges::equal_range(candidates, byte, {}, byte_at_depth);
    if (candidates.empty() || candidates[0].length != depth + 1) continue;
    if (!candidates[0].is_control ||
        (parse_control_tokens && !text.has_untrusted(begin, begin + depth + 1))) {
      longest = candidates.data();
    }
  }
  return longest;
}

}  // namespace weft
