#pragma once

#include <memory>

#include "text/jinja/value.h"

// Python's string operations, which methods and filters share. All keep each byte's origin.
namespace weft::jinja {

enum class Case {
  kLower,
  kUpper,
  kCapitalized,
  kTitle,        // The method: a word starts after anything but a cased letter.
  kTitleFilter,  // The filter: a word starts after a space, a hyphen or an opening bracket.
};
Text change_case(const Text& text, Case style);

enum class Ends { kLeft, kRight, kBoth };
// Removes white space, or else any of `characters` if that is not null.
Text strip(const Text& text, Ends ends, const Text* characters);

// A negative limit means all.
Text replace(const Text& text, const Text& old, const Text& replacement, int64_t limit);
// Splits at `separator`, or at runs of white space if that is null.
std::shared_ptr<List> split(const Text& text, const Text* separator, int64_t limit);
std::shared_ptr<List> split_from_right(const Text& text, const Text* separator, int64_t limit);
std::shared_ptr<List> split_lines(const Text& text, bool keep_ends);

Text join(const List& items, const Text& separator);
// Adds `fill` at the given ends until the text is `width` characters long.
Text pad(const Text& text, Ends ends, int64_t width, const Text& fill);

}  // namespace weft::jinja
