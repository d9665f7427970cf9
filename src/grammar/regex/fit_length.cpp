#include "grammar/regex/fit_length.h"

#include <algorithm>

namespace weft {
namespace {

bool is_stretch(const Regex& regex) {
  return regex.kind == Regex::Kind::Repeat && regex.parts[0].kind == Regex::Kind::Set &&
         regex.times.least < regex.times.most;
}

Regex cap_repeats(Regex regex, int cap) {
  for (Regex& part : regex.parts) part = cap_repeats(part, cap);
  if (regex.kind != Regex::Kind::Repeat) return regex;
  const auto [least, most] = regex.times;
  return Regex::repeat(regex.parts[0], {least, std::clamp(cap, least, most)});
}

}  // namespace

std::optional<Regex> fit_length(const Regex& regex, LengthRange range) {
  std::vector<Regex> parts = regex.kind == Regex::Kind::Sequence ? regex.parts : std::vector{regex};
  int lacking = range.least - regex.lengths().least;
  for (Regex& part : parts) {
    if (lacking <= 0 || !is_stretch(part)) continue;
    const int added = std::min(lacking, part.times.most - part.times.least);
    part.times.least += added;
    lacking -= added;
  }
  Regex fitted = Regex::sequence(parts);
  if (fitted.lengths().most > range.most) {
    int cap = 0;
    for (int step = 1 << 30; step > 0; step /= 2) {
      if (cap_repeats(fitted, cap + step).lengths().most <= range.most) cap += step;
    }
    fitted = cap_repeats(fitted, cap);
  }
  return range.covers(fitted.lengths()) ? std::optional(fitted) : std::nullopt;
}

bool has_one_stretch(const Regex& regex) {
  if (regex.kind != Regex::Kind::Sequence) return is_stretch(regex);
  const auto varies = [](const Regex& part) { return part.lengths().least < part.lengths().most; };
  return std::ranges::count_if(regex.parts, varies) == 1 &&
         std::ranges::any_of(regex.parts, is_stretch);
}

}  // namespace weft
