#include "text/output_stream.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "text/utf8.h"

namespace weft {

OutputStream::StopMatcher::StopMatcher(std::string stop)
    : stop_(std::move(stop)), borders_(stop_.size() + 1) {
  for (size_t i = 1; i < stop_.size(); ++i) borders_[i + 1] = extend(borders_[i], stop_[i]);
}

size_t OutputStream::StopMatcher::extend(size_t length, char byte) const {
  while (length > 0 && (length == stop_.size() || stop_[length] != byte)) length = borders_[length];
  return stop_[length] == byte ? length + 1 : 0;
}

bool OutputStream::StopMatcher::advance(char byte) {
  matched_ = extend(matched_, byte);
  return matched_ == stop_.size();
}

OutputStream::OutputStream(const Tokenizer& tokenizer, std::vector<std::string> stop_strings,
                           bool strip_leading_space)
    : tokenizer_(&tokenizer), strip_leading_space_(strip_leading_space) {
  for (std::string& stop : stop_strings) {
    if (stop.empty()) fail("a stop string is empty; give it some text or leave it out");
    if (!is_valid_utf8(stop)) {
      fail("the stop string '{}' is not valid UTF-8; give whole characters", repair_utf8(stop));
    }
    matchers_.emplace_back(std::move(stop));
  }
}

std::string OutputStream::push(TokenId token) {
  if (stopped_ || tokenizer_->is_control(token) || tokenizer_->piece(token).empty()) return {};
  const bool opens = std::exchange(strip_leading_space_, false);
  unfinished_ += opens ? tokenizer_->opening_piece(token) : tokenizer_->piece(token);

  const size_t settled = unfinished_.size() - unfinished_utf8_length(unfinished_);
  const std::string characters = repair_utf8(std::string_view(unfinished_).substr(0, settled));
  unfinished_.erase(0, settled);
  return release(characters);
}

std::string OutputStream::finish() {
  if (stopped_) return {};
  std::string text = release(repair_utf8(std::exchange(unfinished_, {})));
  text += std::exchange(held_, {});
  matchers_.clear();  // Their partial matches lay in the text that has now gone out.
  return text;
}

std::string OutputStream::release(std::string_view characters) {
  const size_t first_new = held_.size();
  held_ += characters;

  size_t stop_begin = std::string::npos;
  size_t partial_length = 0;
  for (StopMatcher& matcher : matchers_) {
    for (size_t i = first_new; i < held_.size(); ++i) {
      if (matcher.advance(held_[i])) stop_begin = std::min(stop_begin, i + 1 - matcher.matched());
    }
    partial_length = std::max(partial_length, matcher.matched());
  }

  stopped_ = stop_begin != std::string::npos;
  std::string safe = held_.substr(0, stopped_ ? stop_begin : held_.size() - partial_length);
  held_.erase(0, stopped_ ? held_.size() : safe.size());
  return safe;
}

}  // namespace weft
