#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "text/tokenizer/pattern.h"
#include "text/tokenizer/traced_text.h"

namespace weft {

// The words of GPT-2, which the ByteLevel pre-tokenizer implies.
inline constexpr std::string_view kGpt2Pattern =
    R"('s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+)";

// What the Digits pre-tokenizer takes for a digit: Rust's test, which is at Unicode 17.
inline constexpr std::string_view kDigitPattern =
    R"([\p{N}\x{11de0}-\x{11de9}\x{16ff4}-\x{16ff6}])";

// Cuts text into words, which no token spans. Each step works on the pieces that the last made.
class PreTokenizer {
 public:
  // What becomes of a match.
  enum class Behavior { kIsolated, kRemoved, kMergedWithPrevious, kMergedWithNext, kContiguous };

  struct Split {
    Pattern pattern;
    Behavior behavior = Behavior::kIsolated;
    bool invert = false;  // The text between matches plays their part.
  };

  // Which pieces get a space in front, if they have none.
  enum class Prepend { kAlways, kFirst, kNever };

  // Spells each space as `symbol`.
  struct MarkSpaces {
    std::string symbol;
    Prepend prepend = Prepend::kAlways;
  };

  using Step = std::variant<Split, MarkSpaces>;
  using Visitor = std::function<void(const TracedView&)>;

  void add(Step step);

  // Visits the words in order. None is empty.
  void for_each_word(const TracedView& text, const Visitor& visit) const { run(0, text, visit); }

 private:
  void run(size_t step, const TracedView& text, const Visitor& visit) const;

  std::vector<Step> steps_;
};

}  // namespace weft
