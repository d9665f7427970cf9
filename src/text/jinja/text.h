#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "text/jinja/budget.h"

namespace weft::jinja {

constexpr int kNoMessage = -1;

// Where a byte came from. The default is the template itself.
struct Origin {
  int32_t message : 31 = kNoMessage;  // The message whose part of the output it belongs to.
  uint32_t untrusted : 1 = 0;

  bool operator==(const Origin&) const = default;
};

// The origin of something computed from both.
inline Origin combine(Origin a, Origin b) {
  return {a.message > b.message ? a.message : b.message, a.untrusted || b.untrusted};
}

// Bytes of one origin, from the end of the run before.
struct Run {
  uint32_t end;
  Origin origin;
};

// A UTF-8 string in which every byte has an origin. Copies and slices share an append-only buffer,
// and the text that ends its buffer grows in place, so `ns.out = ns.out ~ piece` is linear.
// Appending to a text may therefore move the bytes behind view() of its copies. Appending to an
// empty text never does.
class Text {
 public:
  Text() = default;
  explicit Text(std::string_view bytes, Origin origin = {}) { append(bytes, origin); }

  std::string_view view() const {
    return buffer_ ? std::string_view(buffer_->bytes.data() + begin_, size_) : "";
  }
  size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }

  // Offsets are in bytes.
  Text slice(size_t begin, size_t end) const;
  Text slice(size_t begin) const { return slice(begin, size_); }
  Origin origin_at(size_t offset) const;
  Origin combined_origin() const;
  std::vector<Run> runs() const;

  size_t count_characters() const;
  // The byte offset of a character, or size() for an index past the end.
  size_t offset_of_character(size_t index) const;

  void append(std::string_view bytes, Origin origin = {});
  // Bytes of no message, or of one before `message`, become part of `message`.
  void append(const Text& other, int message = kNoMessage);
  void append_repeated(const Text& other, int64_t times);

 private:
  friend class Value;

  struct Buffer {
    std::string bytes;
    std::vector<Run> runs;
    bool ascii = true;
    Budget::Lease lease;
  };

  size_t run_index(size_t offset) const;
  void prepare_to_append(size_t bytes);
  void add_run(size_t bytes, Origin origin);

  std::shared_ptr<Buffer> buffer_;
  uint32_t begin_ = 0;
  uint32_t size_ = 0;
};

}  // namespace weft::jinja
