#pragma once

#include <compare>
#include <string_view>
#include <vector>

#include "grammar/char_set.h"
#include "grammar/ebnf.h"

namespace weft {

// How many characters a text may have.
struct LengthRange {
  int least = 0;
  int most = ebnf::kUnbounded;

  bool covers(const LengthRange& other) const { return least <= other.least && other.most <= most; }
  auto operator<=>(const LengthRange&) const = default;
};

// A regular language, with intersection and complement. The functions that make one simplify it,
// so that taking derivatives again and again gives only finitely many.
struct Regex {
  enum class Kind { Set, Sequence, Choice, Repeat, All, Not };

  Kind kind = Kind::Set;  // By default it matches nothing.
  CharSet characters;
  std::vector<Regex> parts;
  LengthRange times;

  static Regex set(CharSet characters);
  static Regex sequence(const std::vector<Regex>& parts);
  static Regex choice(const std::vector<Regex>& parts);
  static Regex repeat(Regex part, LengthRange times);
  static Regex all_of(const std::vector<Regex>& parts);
  static Regex other_than(Regex part);
  static Regex any_text(LengthRange length = {}) { return repeat(set(CharSet::all()), length); }

  bool is_nothing() const { return kind == Kind::Set && characters.empty(); }
  // Whether it has no intersection or complement, and so can be written as rules directly.
  bool is_plain() const;
  // No match is outside these. For a plain one, they are exact.
  LengthRange lengths() const;

  bool matches_empty() const;
  bool matches(std::string_view text) const;
  // What may follow this first character: Brzozowski's derivative.
  Regex after(char32_t character) const;

  bool operator==(const Regex& other) const { return (*this <=> other) == 0; }
  std::strong_ordering operator<=>(const Regex& other) const;
};

}  // namespace weft
