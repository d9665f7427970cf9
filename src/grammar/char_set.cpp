#include "grammar/char_set.h"

#include <algorithm>
#include <iterator>

namespace weft {

CharSet::CharSet(char32_t first, char32_t last) { append(first, last); }

CharSet CharSet::of(std::u32string_view characters) {
  CharSet set;
  for (const char32_t character : characters) set = set | CharSet(character, character);
  return set;
}

CharSet CharSet::operator|(const CharSet& other) const {
  std::vector<Range> both;
  std::ranges::merge(ranges_, other.ranges_, std::back_inserter(both));
  CharSet set;
  for (const auto& [first, last] : both) set.append(first, last);
  return set;
}

CharSet CharSet::operator~() const {
  CharSet set;
  char32_t next = 0;
  for (const auto& [first, last] : ranges_) {
    if (first > next) set.append(next, first - 1);
    next = last + 1;
  }
  set.append(next, kLast);
  return set;
}

size_t CharSet::size() const {
  size_t count = 0;
  for (const auto& [first, last] : ranges_) count += last - first + 1;
  return count;
}

bool CharSet::contains(char32_t character) const {
  return std::ranges::any_of(ranges_, [&](const Range& range) {
    return range.first <= character && character <= range.second;
  });
}

// Ranges must come in the order of their first characters.
void CharSet::append(char32_t first, char32_t last) {
  for (const Range& scalars : {Range(0, 0xd7ff), Range(0xe000, kLast)}) {
    const Range part(std::max(first, scalars.first), std::min(last, scalars.second));
    if (part.first > part.second) continue;
    if (!ranges_.empty() && part.first <= ranges_.back().second + 1) {
      ranges_.back().second = std::max(ranges_.back().second, part.second);
    } else {
      ranges_.push_back(part);
    }
  }
}

}  // namespace weft
