#pragma once

#include <compare>
#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace weft::port {

// Byte offsets in a file.
struct Span {
  size_t begin = 0;
  size_t end = 0;

  bool contains(Span other) const { return begin <= other.begin && other.end <= end; }
  bool operator==(const Span&) const = default;
};

// Where each offset in an edited text came from.
struct Origins {
  struct Change {
    Span edited;
    Span original;
  };

  size_t of(size_t edited) const;

  std::vector<Change> changes;  // In order.
};

// Replacements in a text. One that lies inside another gives way to it, so the outer one's text
// should come from `apply`.
class Edits {
 public:
  // False if the same span already has another replacement.
  bool replace(Span span, std::string text);

  // Adds to the span's replacement, which is `current`, unless an earlier parse has.
  void append(Span span, const std::string& current, const std::string& more);

  // Those that begin in `part`.
  Edits within(Span part) const;

  std::string apply(std::string_view text, Span part) const;
  std::string apply(std::string_view text) const { return apply(text, {0, text.size()}); }

  Origins origins() const;

 private:
  struct OuterFirst {
    bool operator()(Span a, Span b) const {
      return a.begin != b.begin ? a.begin < b.begin : a.end > b.end;
    }
  };
  std::map<Span, std::string, OuterFirst> edits_;
};

// The blanks that begin the line with this offset.
std::string indentation_at(std::string_view text, size_t offset);

// Puts `prefix` before every line of `text` but the first, empty ones and directives.
std::string indent(std::string_view text, std::string_view prefix);

}  // namespace weft::port
