#include "grammar/regex/regex.h"

#include <algorithm>
#include <cstdint>

#include "text/utf8.h"

namespace weft {
namespace {

using RegexKind = Regex::Kind;

int saturate(int64_t count) { return static_cast<int>(std::min<int64_t>(count, ebnf::kUnbounded)); }

// The parts, with those of the same kind opened up, and without `neutral`.
std::vector<Regex> flatten(RegexKind kind, const std::vector<Regex>& parts, const Regex& neutral) {
  std::vector<Regex> flat;
  for (const Regex& part : parts) {
    if (part.kind == kind) {
      flat.insert(flat.end(), part.parts.begin(), part.parts.end());
    } else if (part != neutral) {
      flat.push_back(part);
    }
  }
  return flat;
}

Regex with_parts(RegexKind kind, std::vector<Regex> parts) {
  Regex regex;
  regex.kind = kind;
  regex.parts = std::move(parts);
  return regex;
}

Regex unordered(RegexKind kind, const std::vector<Regex>& parts, const Regex& neutral,
                const Regex& absorbing) {
  std::vector<Regex> flat = flatten(kind, parts, neutral);
  if (std::ranges::count(flat, absorbing) > 0) return absorbing;
  std::ranges::sort(flat);
  flat.erase(std::unique(flat.begin(), flat.end()), flat.end());
  if (flat.empty()) return neutral;
  return flat.size() == 1 ? flat[0] : with_parts(kind, std::move(flat));
}

}  // namespace

Regex Regex::set(CharSet characters) {
  Regex regex;
  regex.characters = std::move(characters);
  return regex;
}

Regex Regex::sequence(const std::vector<Regex>& parts) {
  if (std::ranges::any_of(parts, &Regex::is_nothing)) return {};
  std::vector<Regex> flat = flatten(Kind::Sequence, parts, {});
  return flat.size() == 1 ? flat[0] : with_parts(Kind::Sequence, std::move(flat));
}

Regex Regex::choice(const std::vector<Regex>& parts) {
  CharSet characters;
  std::vector<Regex> options;
  for (const Regex& part : flatten(Kind::Choice, parts, {})) {
    characters = characters | part.characters;
    if (part.kind != Kind::Set) options.push_back(part);
  }
  options.push_back(set(characters));
  return unordered(Kind::Choice, options, {}, any_text());
}

Regex Regex::repeat(Regex part, LengthRange times) {
  if (part.matches_empty()) times.least = 0;
  if (times.most == 0 || part == sequence({})) return sequence({});
  if (part.is_nothing()) return times.least == 0 ? sequence({}) : part;
  if (times == LengthRange{1, 1}) return part;
  Regex regex = with_parts(Kind::Repeat, {std::move(part)});
  regex.times = times;
  return regex;
}

Regex Regex::all_of(const std::vector<Regex>& parts) {
  return unordered(Kind::All, parts, any_text(), {});
}

Regex Regex::other_than(Regex part) {
  if (part.is_nothing()) return any_text();
  if (part == any_text()) return {};
  return with_parts(Kind::Not, {std::move(part)});
}

bool Regex::is_plain() const {
  return kind != Kind::All && kind != Kind::Not && std::ranges::all_of(parts, &Regex::is_plain);
}

LengthRange Regex::lengths() const {
  if (kind == Kind::Set) return {1, 1};
  if (kind == Kind::Not) return {};
  if (parts.empty()) return {0, 0};
  LengthRange range = parts[0].lengths();
  if (kind == Kind::Repeat) {
    return {saturate(int64_t{range.least} * times.least),
            saturate(int64_t{range.most} * times.most)};
  }
  for (size_t i = 1; i < parts.size(); ++i) {
    const auto [least, most] = parts[i].lengths();
    if (kind == Kind::Sequence) {
      range = {saturate(int64_t{range.least} + least), saturate(int64_t{range.most} + most)};
    } else if (kind == Kind::Choice) {
      range = {std::min(range.least, least), std::max(range.most, most)};
    } else {
      range = {std::max(range.least, least), std::min(range.most, most)};
    }
  }
  return range;
}

bool Regex::matches_empty() const {
  switch (kind) {
    case Kind::Sequence:
    case Kind::All: return std::ranges::all_of(parts, &Regex::matches_empty);
    case Kind::Choice: return std::ranges::any_of(parts, &Regex::matches_empty);
    case Kind::Repeat: return times.least == 0;
    case Kind::Not: return !parts[0].matches_empty();
    case Kind::Set: break;
  }
  return false;
}

bool Regex::matches(std::string_view text) const {
  Regex rest = *this;
  for (size_t offset = 0; offset < text.size();) {
    const auto [character, length] = character_at(text, offset);
    rest = rest.after(character);
    offset += length;
  }
  return rest.matches_empty();
}

Regex Regex::after(char32_t character) const {
  if (kind == Kind::Set) return characters.contains(character) ? sequence({}) : Regex();
  if (kind == Kind::Not) return other_than(parts[0].after(character));
  if (kind == Kind::Repeat) {
    const int most = times.most == ebnf::kUnbounded ? times.most : times.most - 1;
    return sequence(
        {parts[0].after(character), repeat(parts[0], {std::max(times.least - 1, 0), most})});
  }
  std::vector<Regex> rests;
  for (auto part = parts.begin(); part != parts.end(); ++part) {
    rests.push_back(part->after(character));
    if (kind != Kind::Sequence) continue;
    if (!rests.back().is_nothing()) {
      rests.back() = sequence({rests.back(), sequence(std::vector(part + 1, parts.end()))});
    }
    if (!part->matches_empty()) break;
  }
  return kind == Kind::All ? all_of(rests) : choice(rests);
}

std::strong_ordering Regex::operator<=>(const Regex& other) const {
  if (kind != other.kind) return kind <=> other.kind;
  if (kind == Kind::Set) return characters <=> other.characters;
  if (times != other.times) return times <=> other.times;
  return std::lexicographical_compare_three_way(parts.begin(), parts.end(), other.parts.begin(),
                                                other.parts.end());
}

}  // namespace weft
