#pragma once

#include <cstddef>
#include <string>
#include <vector>

namespace weft {

struct ByteRange {
  size_t begin = 0;
  size_t end = 0;

  bool operator==(const ByteRange&) const = default;
};

// Text that remembers which of its bytes came from a user. A control token is recognised only
// where none of its bytes is one of them; apart from that, the text is tokenized as one string.
struct MarkedText {
  std::string text;
  std::vector<ByteRange> untrusted;  // Sorted and disjoint.
};

}  // namespace weft
