#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "text/tokenizer.h"

namespace weft {

// Turns a reply's tokens into text as they arrive. The results join to the whole reply, cut
// before its first stop string. Each is valid UTF-8, and text is held back only while it may yet
// turn out to be part of a character or of a stop string.
class OutputStream {
 public:
  // `strip_leading_space` drops the space that SentencePiece puts before a text: true for a chat
  // reply, false to continue raw text. The tokenizer must outlive the stream.
  OutputStream(const Tokenizer& tokenizer, std::vector<std::string> stop_strings,
               bool strip_leading_space);

  // The text that is now safe to show. Control tokens give none, nor does any after a stop.
  std::string push(TokenId token);

  // What was held back. A character that was cut short becomes U+FFFD.
  std::string finish();

  // Whether a stop string was met.
  bool stopped() const { return stopped_; }

 private:
  // Knuth-Morris-Pratt, so a long stop string costs no more for each byte than a short one.
  class StopMatcher {
   public:
    explicit StopMatcher(std::string stop);

    // Reads one more byte, and says whether the text now ends in the stop string.
    bool advance(char byte);
    // The length of the longest start of the stop string that the text ends in.
    size_t matched() const { return matched_; }

   private:
    size_t extend(size_t length, char byte) const;

    std::string stop_;
    std::vector<size_t> borders_;  // By length: the longest shorter start that is also an end.
    size_t matched_ = 0;
  };

  std::string release(std::string_view characters);

  const Tokenizer* tokenizer_;
  std::vector<StopMatcher> matchers_;
  std::string unfinished_;  // The first bytes of a character.
  std::string held_;        // Whole characters that may begin a stop string.
  bool strip_leading_space_;
  bool stopped_ = false;
};

}  // namespace weft
