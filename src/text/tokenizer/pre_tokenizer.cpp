#include "text/tokenizer/pre_tokenizer.h"

#include "base/error.h"

namespace weft {
namespace {

using Behavior = PreTokenizer::Behavior;

// Each step is a level of recursion.
constexpr size_t kMaxSteps = 32;

// Whether two neighbouring parts, each a match or the text between matches, stay together.
bool stay_together(Behavior behavior, bool left_matches, bool right_matches) {
  if (behavior == Behavior::kMergedWithPrevious) return right_matches && !left_matches;
  if (behavior == Behavior::kMergedWithNext) return left_matches && !right_matches;
  return behavior == Behavior::kContiguous && left_matches == right_matches;
}

template <class Next>
void apply(const PreTokenizer::Split& split, const TracedView& text, const Next& next) {
  size_t piece_begin = 0;
  size_t piece_end = 0;
  bool previous_matches = false;
  const auto end_piece = [&] {
    if (piece_end > piece_begin) next(text.slice(piece_begin, piece_end));
    piece_begin = piece_end;
  };
  const auto add_part = [&](size_t end, bool matches) {
    if (!stay_together(split.behavior, previous_matches, matches)) end_piece();
    piece_end = end;
    if (matches && split.behavior == Behavior::kRemoved) piece_begin = end;
    previous_matches = matches;
  };

  split.pattern.for_each_match(text.text, [&](size_t begin, size_t end) {
    if (begin > piece_end) add_part(begin, split.invert);
    add_part(end, !split.invert);
  });
  if (piece_end < text.text.size()) add_part(text.text.size(), split.invert);
  end_piece();
}

template <class Next>
void apply(const PreTokenizer::MarkSpaces& mark, const TracedView& text, const Next& next) {
  TextRewriter rewriter(text);
  const bool wants_space = mark.prepend == PreTokenizer::Prepend::kAlways ||
                           (mark.prepend == PreTokenizer::Prepend::kFirst && text.opens_input);
  if (wants_space && !text.text.starts_with(' ') && !text.text.starts_with(mark.symbol)) {
    rewriter.replace(0, 0, mark.symbol);
  }
  for (size_t i = 0; i < text.text.size(); ++i) {
    if (text.text[i] == ' ') rewriter.replace(i, i + 1, mark.symbol);
  }
  next(rewriter.finish());
}

}  // namespace

void PreTokenizer::add(Step step) {
  if (steps_.size() == kMaxSteps) fail("the pre-tokenizer has more than {} steps", kMaxSteps);
  steps_.push_back(std::move(step));
}

void PreTokenizer::run(size_t step, const TracedView& text, const Visitor& visit) const {
  if (text.text.empty()) return;
  if (step == steps_.size()) {
    visit(text);
    return;
  }
  const auto next = [&](const TracedView& piece) { run(step + 1, piece, visit); };
  std::visit([&](const auto& kind) { weft::apply(kind, text, next); }, steps_[step]);
}

}  // namespace weft
