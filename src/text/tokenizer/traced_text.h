#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace weft {

// Where a byte of rewritten text came from.
struct ByteOrigin {
  size_t end : 63;  // The offset in the input just past the bytes that gave rise to it.
  size_t untrusted : 1;
};

// Valid UTF-8 on its way through the tokenizer. It has an origin for each byte, or none at all
// when the caller has no use for them.
struct TracedView {
  std::string_view text;
  std::span<const ByteOrigin> origins;
  bool opens_input = false;  // Nothing stands before it in the input.

  TracedView slice(size_t begin, size_t end) const {
    return {text.substr(begin, end - begin),
            origins.empty() ? origins : origins.subspan(begin, end - begin),
            opens_input && begin == 0};
  }

  bool has_untrusted(size_t begin, size_t end) const;
};

// Builds a changed copy of a text that is not empty, from left to right, keeping its origins.
class TextRewriter {
 public:
  explicit TextRewriter(const TracedView& source) : source_(source) {}

  // Changes must come in order and must not overlap. An empty range inserts.
  void replace(size_t begin, size_t end, std::string_view replacement);

  // The result, which lives as long as this object and the source do.
  TracedView finish();

 private:
  void copy_up_to(size_t end);

  TracedView source_;
  size_t copied_ = 0;
  bool changed_ = false;
  std::string text_;
  std::vector<ByteOrigin> origins_;
};

}  // namespace weft
