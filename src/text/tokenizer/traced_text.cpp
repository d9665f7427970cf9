#include "text/tokenizer/traced_text.h"

#include <algorithm>

namespace weft {

bool TracedView::has_untrusted(size_t begin, size_t end) const {
  return std::ranges::any_of(slice(begin, end).origins,
                             [](ByteOrigin origin) { return origin.untrusted != 0; });
}

void TextRewriter::replace(size_t begin, size_t end, std::string_view replacement) {
  copy_up_to(begin);
  text_ += replacement;
  if (!source_.origins.empty()) {
    // An insertion belongs to the byte that follows it.
    const size_t last = std::min(end > begin ? end - 1 : begin, source_.origins.size() - 1);
    origins_.resize(text_.size(), {source_.origins[last].end, source_.has_untrusted(begin, end)});
  }
  copied_ = end;
  changed_ = true;
}

TracedView TextRewriter::finish() {
  if (!changed_) return source_;
  copy_up_to(source_.text.size());
  return {text_, origins_, source_.opens_input};
}

void TextRewriter::copy_up_to(size_t end) {
  const TracedView kept = source_.slice(copied_, end);
  text_ += kept.text;
  origins_.insert(origins_.end(), kept.origins.begin(), kept.origins.end());
  copied_ = end;
}

}  // namespace weft
