#pragma once

#include <bitset>
#include <functional>
#include <string>
#include <vector>

#include "text/tokenizer/spec.h"

namespace weft {

// Finds added tokens in a text: the leftmost, and of those the longest.
class AddedTokenFinder {
 public:
  // Takes the tokens that are sought after normalizing, or those that are sought before.
  AddedTokenFinder(const TokenizerSpec& spec, bool normalized);

  struct Visitor {
    std::function<void(const TracedView& between)> on_text;
    std::function<void(TokenId, const TracedView& spelling)> on_token;
  };

  // Visits the tokens and the text between them, in order. A control token with an untrusted byte
  // is text, and so is every control token without `parse_control_tokens`.
  void split(const TracedView& text, bool parse_control_tokens, const Visitor& visitor) const;

 private:
  struct Entry {
    uint32_t offset;  // In spellings_.
    uint32_t length;
    AddedToken token;
    bool is_control;
  };

  std::string_view spelling(const Entry& entry) const {
    return {spellings_.data() + entry.offset, entry.length};
  }

  const Entry* longest_at(const TracedView& text, size_t begin, bool parse_control_tokens) const;

  std::string spellings_;
  std::vector<Entry> entries_;  // Sorted by spelling, so those with one prefix are neighbours.
  std::bitset<256> first_bytes_;
};

}  // namespace weft
