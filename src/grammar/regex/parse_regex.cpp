#include "grammar/regex/parse_regex.h"

#include <algorithm>
#include <optional>
#include <string>

#include "base/error.h"
#include "base/json.h"
#include "text/utf8.h"

namespace weft {
namespace {

constexpr int kMaxGroupDepth = 100;

// An atom and its quantifier, as written. Anchors and lookaheads get their meaning from where they
// stand, so they are resolved once the whole pattern has been read.
struct RegexItem {
  enum class Kind { Set, Group, Start, End, Ahead, NotAhead };
  using Branch = std::vector<RegexItem>;

  Kind kind = Kind::Set;
  CharSet characters;
  std::vector<Branch> branches;
  LengthRange times{1, 1};
};

std::optional<CharSet> class_escape(char32_t letter) {
  if (letter == 'D' || letter == 'W' || letter == 'S') return ~*class_escape(letter - 'A' + 'a');
  if (letter == 'd') return CharSet('0', '9');
  if (letter == 'w') {
    return CharSet('0', '9') | CharSet('A', 'Z') | CharSet('a', 'z') | CharSet::of(U"_");
  }
  if (letter != 's') return std::nullopt;
  return CharSet::of(U" \t\n\v\f\r\u00a0\u1680\u2028\u2029\u202f\u205f\u3000\ufeff") |
         CharSet(0x2000, 0x200a);
}

class RegexParser {
 public:
  explicit RegexParser(std::string_view pattern) : pattern_(pattern), rest_(pattern) {}

  Regex parse(RegexMatch match) {
    const std::vector<Branch> branches = read_branches(0);
    if (!rest_.empty()) refuse("has a ) that closes nothing");
    const Regex margin = match == RegexMatch::Whole ? Regex::sequence({}) : Regex::any_text();
    return resolve(branches, {&margin, &margin});
  }

 private:
  using Branch = RegexItem::Branch;
  using Kind = RegexItem::Kind;

  // What may stand outside an unanchored edge. Null for an edge inside the pattern.
  struct Margins {
    const Regex* before = nullptr;
    const Regex* after = nullptr;
  };

  [[noreturn]] void refuse(std::string_view problem) const {
    fail("the pattern {:.120} {}", quote_json(pattern_), problem);
  }

  bool skip(std::string_view text) {
    if (!rest_.starts_with(text)) return false;
    rest_.remove_prefix(text.size());
    return true;
  }

  char32_t take() {
    if (rest_.empty()) refuse("ends too soon");
    const auto [character, length] = character_at(rest_, 0);
    rest_.remove_prefix(length);
    return character;
  }

  std::vector<Branch> read_branches(int depth) {
    if (depth > kMaxGroupDepth) refuse(fmt::format("nests more than {} groups", kMaxGroupDepth));
    std::vector<Branch> branches(1);
    while (!rest_.empty() && rest_[0] != ')') {
      if (skip("|")) {
        branches.emplace_back();
        continue;
      }
      if (read_quantifier()) refuse("has a quantifier with nothing to repeat");
      RegexItem item = read_atom(depth);
      if (const auto times = read_quantifier()) {
        if (item.kind != Kind::Set && item.kind != Kind::Group) refuse("repeats an assertion");
        item.times = *times;
        skip("?");  // Laziness changes which match is found, not what matches.
      }
      branches.back().push_back(std::move(item));
    }
    return branches;
  }

  std::optional<LengthRange> read_quantifier() {
    if (skip("*")) return LengthRange{};
    if (skip("+")) return LengthRange{.least = 1};
    if (skip("?")) return LengthRange{0, 1};
    const std::string_view start = rest_;
    if (!skip("{")) return std::nullopt;
    const std::optional<int> least = read_count();
    const std::optional<int> most = skip(",") ? read_count() : least;
    if ((!least && !most) || !skip("}")) {
      rest_ = start;  // It is an ordinary brace.
      return std::nullopt;
    }
    if (most && least > most) refuse("has a quantifier whose bounds are out of order");
    return LengthRange{least.value_or(0), most.value_or(ebnf::kUnbounded)};
  }

  std::optional<int> read_count() {
    const size_t digits = std::min(rest_.find_first_not_of("0123456789"), rest_.size());
    if (digits == 0) return std::nullopt;
    if (digits > 9) refuse("has a count that is too large");
    const int count = std::stoi(std::string(rest_.substr(0, digits)));
    rest_.remove_prefix(digits);
    return count;
  }

  RegexItem read_atom(int depth) {
    RegexItem item;
    if (skip("^") || skip("\\A")) {
      item.kind = Kind::Start;
    } else if (skip("$") || skip("\\Z") || skip("\\z")) {
      item.kind = Kind::End;
    } else if (skip("(")) {
      item.kind = read_group_kind();
      item.branches = read_branches(depth + 1);
      if (!skip(")")) refuse("has a ( that is never closed");
    } else if (skip("[")) {
      item.characters = read_class();
    } else {
      item.characters = skip(".") ? ~CharSet::of(U"\n\r\u2028\u2029") : read_character();
    }
    return item;
  }

  Kind read_group_kind() {
    if (!skip("?") || skip(":")) return Kind::Group;
    if (skip("=")) return Kind::Ahead;
    if (skip("!")) return Kind::NotAhead;
    if (skip("<=") || skip("<!")) refuse("has a lookbehind, which is not supported");
    if (!skip("<") && !skip("P<")) refuse("has flags or a kind of group that is not supported");
    while (take() != '>') continue;
    return Kind::Group;
  }

  CharSet read_class() {
    const bool is_negated = skip("^");
    CharSet characters;
    while (!skip("]")) {
      if (rest_.starts_with("[:")) refuse("has a POSIX class, which is not supported");
      CharSet member = read_character();
      if (member.size() == 1 && !rest_.starts_with("-]") && skip("-")) {
        const CharSet last = read_character();
        const bool is_range = last.size() == 1;
        if (is_range && last < member) refuse("has a range that is out of order");
        member = is_range ? CharSet(member.ranges()[0].first, last.ranges()[0].first)
                          : member | CharSet::of(U"-") | last;
      }
      characters = characters | member;
    }
    return is_negated ? ~characters : characters;
  }

  CharSet read_character() {
    const bool is_escaped = skip("\\");
    char32_t character = take();
    if (is_escaped) {
      if (const auto characters = class_escape(character)) return *characters;
      character = read_escape(character);
    }
    if (CharSet(character, character).empty()) refuse("escapes something that is no character");
    return {character, character};
  }

  char32_t read_escape(char32_t letter) {
    constexpr std::u32string_view kLetters = U"tnvfr";
    if (const size_t place = kLetters.find(letter); place != kLetters.npos) return '\t' + place;
    if (letter == 'x') return read_hex(2);
    if (letter == 'u' && skip("{")) {
      const char32_t character = read_hex(std::min<size_t>(rest_.find('}'), 6));
      if (!skip("}")) refuse("has a \\u{ that is never closed");
      return character;
    }
    if (letter == 'u') {
      const char32_t unit = read_hex(4);
      if (unit >> 10 != 0xd800 >> 10 || !skip("\\u")) return unit;
      return 0x10000 + ((unit & 0x3ff) << 10) + (read_hex(4) & 0x3ff);
    }
    if (letter != '_' && class_escape('w')->contains(letter)) {
      refuse(fmt::format("has \\{}, which is not supported", static_cast<char>(letter)));
    }
    return letter;
  }

  char32_t read_hex(size_t count) {
    const std::string digits(rest_.substr(0, count));
    if (count == 0 || digits.size() < count ||
        digits.find_first_not_of("0123456789abcdefABCDEF") != digits.npos) {
      refuse("has an escape with too few hexadecimal digits");
    }
    rest_.remove_prefix(count);
    return std::stoi(digits, nullptr, 16);
  }

  Regex resolve(const std::vector<Branch>& branches, Margins margins) const {
    std::vector<Regex> options;
    options.reserve(branches.size());
    for (const Branch& branch : branches) options.push_back(resolve(branch, margins));
    return Regex::choice(options);
  }

  // From the right, so that a lookahead can be intersected with all that follows it.
  Regex resolve(const Branch& branch, Margins margins) const {
    const Regex any_text = Regex::any_text();
    const Regex no_text = Regex::sequence({});
    const Regex* after = margins.after;
    std::vector<Regex> reversed;
    const auto rest = [&] { return Regex::sequence({reversed.rbegin(), reversed.rend()}); };
    for (size_t i = branch.size(); i-- > 0;) {
      const RegexItem& item = branch[i];
      if (item.kind == Kind::End) {
        if (!margins.after || !reversed.empty()) refuse("has a $ that is not at its end");
        after = &no_text;
        continue;
      }
      if (item.kind == Kind::Start) {
        if (!margins.before || i > 0) refuse("has a ^ that is not at its start");
        margins.before = nullptr;
      } else if (item.kind == Kind::Group && item.times == LengthRange{1, 1}) {
        const Regex* before = i == 0 ? std::exchange(margins.before, nullptr) : nullptr;
        reversed.push_back(resolve(item.branches, {before, std::exchange(after, nullptr)}));
      }
      if (after) reversed.push_back(*std::exchange(after, nullptr));
      if (item.kind == Kind::Set) {
        reversed.push_back(Regex::repeat(Regex::set(item.characters), item.times));
      } else if (item.kind == Kind::Group && item.times != LengthRange{1, 1}) {
        reversed.push_back(Regex::repeat(resolve(item.branches, {}), item.times));
      } else if (item.kind == Kind::Ahead || item.kind == Kind::NotAhead) {
        if (!margins.after) refuse("has a lookahead inside a group, which is not supported");
        const Regex* before = margins.before && follows_start(branch, i) ? &no_text : nullptr;
        const Regex ahead = resolve(item.branches, {before, &any_text});
        const bool wanted = item.kind == Kind::Ahead;
        reversed = {Regex::all_of({rest(), wanted ? ahead : Regex::other_than(ahead)})};
      }
    }
    if (after) reversed.push_back(*after);
    if (margins.before) reversed.push_back(*margins.before);
    return rest();
  }

  // Whether only a ^ and lookaheads stand before this place.
  static bool follows_start(const Branch& branch, size_t place) {
    const auto is_lookahead = [](const RegexItem& item) {
      return item.kind == Kind::Ahead || item.kind == Kind::NotAhead;
    };
    return branch[0].kind == Kind::Start &&
           std::all_of(branch.begin() + 1, branch.begin() + place, is_lookahead);
  }

  std::string_view pattern_;
  std::string_view rest_;
};

}  // namespace

Regex parse_regex(std::string_view pattern, RegexMatch match) {
  return RegexParser(pattern).parse(match);
}

}  // namespace weft
