#include "ptx/match.h"

#include <fmt/core.h>

#include <map>
#include <optional>

#include "ptx/error.h"

namespace weft::port::ptx {
namespace {

constexpr const char* kSeeCoverage = "docs/ptx.md lists the forms that weft-port migrates";

// Modifiers of which an instruction has one, or at most one.
struct Choice {
  Words words;
  bool is_optional;
};

struct Pattern {
  const Row* row;
  Words name;
  std::vector<Words> types;     // In order.
  std::vector<Choice> choices;  // In any order.
};

Pattern pattern_of(const Row& row) {
  Pattern pattern{&row, split(row.name, '.'), {}, {}};
  for (const std::string& group : split(row.modifiers, ' ')) {
    const bool is_optional = group.starts_with('[');
    const Words words = split(is_optional ? group.substr(1, group.size() - 2) : group, '|');
    if (register_bits(words[0]) != 0) {
      pattern.types.push_back(words);
    } else {
      pattern.choices.push_back({words, is_optional});
    }
  }
  return pattern;
}

const std::vector<Pattern>& patterns_of(const std::string& opcode) {
  static const auto by_opcode = [] {
    std::map<std::string, std::vector<Pattern>> all = {{"", {}}};
    for (const Row& row : rows()) all[split(row.name, '.')[0]].push_back(pattern_of(row));
    return all;
  }();
  return by_opcode.at(by_opcode.contains(opcode) ? opcode : "");
}

std::optional<Match> consume(const Pattern& pattern, const Words& words) {
  const auto [name_end, rest] = std::ranges::mismatch(pattern.name, words);
  if (name_end != pattern.name.end()) return std::nullopt;
  Match found{pattern.row, {rest, words.end()}, {}};
  std::vector<Choice> open = pattern.choices;
  for (const std::string& word : found.modifiers) {
    const size_t next = found.types.size();
    if (next < pattern.types.size() && contains(pattern.types[next], word)) {
      found.types.push_back(word);
      continue;
    }
    const auto choice =
        std::ranges::find_if(open, [&](const Choice& c) { return contains(c.words, word); });
    if (choice == open.end()) return std::nullopt;
    open.erase(choice);
  }
  const bool is_whole = std::ranges::all_of(open, &Choice::is_optional);
  if (!is_whole || found.types.size() != pattern.types.size()) return std::nullopt;
  // row.col and col.row are different layouts.
  if (std::ranges::find(words, "col") < std::ranges::find(words, "row")) return std::nullopt;
  return found;
}

bool mentions(const Pattern& pattern, const std::string& word) {
  const auto has_word = [&](const Words& words) { return contains(words, word); };
  return has_word(pattern.name) || std::ranges::any_of(pattern.types, has_word) ||
         std::ranges::any_of(pattern.choices, has_word, &Choice::words);
}

Error explain_mismatch(const Words& words, size_t offset) {
  const std::string written = join(words, ".");
  for (const Refusal& refusal : refusals()) {
    const Words needed = split(refusal.words, '.');
    if (needed[0] == words[0] &&
        std::ranges::all_of(needed, [&](const std::string& w) { return contains(words, w); })) {
      return {offset, fmt::format("PTX '{}' cannot be migrated: {}", written, refusal.reason),
              refusal.remedy};
    }
  }
  const std::vector<Pattern>& patterns = patterns_of(words[0]);
  if (patterns.empty()) {
    return {offset, fmt::format("the PTX instruction '{}' is not supported", words[0]),
            kSeeCoverage};
  }
  const Pattern* nearest = nullptr;
  std::ptrdiff_t most = -1;
  for (const Pattern& pattern : patterns) {
    const auto known =
        std::ranges::count_if(words, [&](const std::string& w) { return mentions(pattern, w); });
    if (known > most) nearest = &pattern;
    most = std::max(most, known);
  }
  const std::string remedy = fmt::format("the nearest form is '{} {}'; {}", nearest->row->name,
                                         nearest->row->modifiers, kSeeCoverage);
  for (const std::string& word : words) {
    if (std::ranges::none_of(patterns, [&](const Pattern& p) { return mentions(p, word); })) {
      return {offset, fmt::format("the modifier '.{}' of PTX '{}' is not supported", word, written),
              remedy};
    }
  }
  return {offset, fmt::format("PTX '{}' lacks a modifier, or has some that conflict", written),
          remedy};
}

}  // namespace

int register_bits(std::string_view type) {
  static const auto widths = [] {
    std::map<std::string, int, std::less<>> all;
    const auto add_types = [&](int bits, const char* names) {
      for (const std::string& name : split(names, ' ')) all[name] = bits;
    };
    add_types(1, "pred");
    add_types(8, "b1 u2 s2 u4 s4 b8 u8 s8 e4m3 e5m2");
    add_types(16, "b16 u16 s16 f16 bf16 e4m3x2 e5m2x2");
    add_types(32, "b32 u32 s32 f32 tf32 f16x2 bf16x2 u16x2 s16x2");
    add_types(64, "b64 u64 s64 f64");
    add_types(128, "b128");
    return all;
  }();
  const auto found = widths.find(type);
  return found == widths.end() ? 0 : found->second;
}

std::vector<Match> match(const Words& words, size_t offset) {
  std::vector<Match> matches;
  for (const Pattern& pattern : patterns_of(words[0])) {
    if (std::optional<Match> found = consume(pattern, words)) matches.push_back(std::move(*found));
  }
  if (matches.empty()) throw explain_mismatch(words, offset);
  return matches;
}

}  // namespace weft::port::ptx
