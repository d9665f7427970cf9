#include "text/reply/stop_filter.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "text/utf8.h"

namespace weft {

StopFilter::Matcher::Matcher(std::string stop)
    : stop_(std::move(stop)), borders_(stop_.size() + 1) {
  for (size_t i = 1; i < stop_.size(); ++i) borders_[i + 1] = extend(borders_[i], stop_[i]);
}

size_t StopFilter::Matcher::extend(size_t length, char byte) const {
  while (length > 0 && (length == stop_.size() || stop_[length] != byte)) length = borders_[length];
  return stop_[length] == byte ? length + 1 : 0;
}

bool StopFilter::Matcher::advance(char byte) {
  matched_ = extend(matched_, byte);
  return matched_ == stop_.size();
}

StopFilter::StopFilter(const std::vector<std::string>& stop_strings) {
  for (const std::string& stop : stop_strings) {
    if (stop.empty()) fail("a stop string is empty; give it some text or leave it out");
    if (!is_valid_utf8(stop)) {
      fail("the stop string '{}' is not valid UTF-8; give whole characters", repair_utf8(stop));
    }
    matchers_.emplace_back(stop);
  }
}

std::string StopFilter::push(std::string_view characters, bool may_stop) {
  if (met_) return {};
  const size_t first_new = held_.size();
  held_ += characters;

  size_t stop_begin = std::string::npos;
  size_t partial_length = 0;
  for (Matcher& matcher : matchers_) {
    for (size_t i = first_new; i < held_.size(); ++i) {
      if (matcher.advance(held_[i]) && may_stop && i + 1 - matcher.matched() < stop_begin) {
        stop_begin = i + 1 - matcher.matched();
        met_ = matcher.stop();
      }
    }
    partial_length = std::max(partial_length, matcher.matched());
  }

  std::string safe = held_.substr(0, met_ ? stop_begin : held_.size() - partial_length);
  held_.erase(0, met_ ? held_.size() : safe.size());
  return safe;
}

std::string StopFilter::flush() {
  for (Matcher& matcher : matchers_) matcher.restart();
  return std::exchange(held_, {});
}

}  // namespace weft
