#include "grammar/regex/text_rules.h"

#include <algorithm>

#include "base/error.h"
#include "base/json.h"
#include "grammar/grammar_vocabulary.h"
#include "grammar/regex/automaton.h"
#include "grammar/regex/fit_length.h"
#include "text/reply/markers.h"

namespace weft {
namespace {

using ebnf::Expression;
using ebnf::kUnbounded;
using ebnf::Possible;

// Each state costs XGrammar a pass over the vocabulary.
constexpr size_t kMostAutomatonStates = 400;
constexpr size_t kMostStatesByChoice = 150;  // Where there is another way.
constexpr int kLongestUnrolledCount = 12;
// A text of limited length is measured in this many shares, and an escape uses up the rest of one.
constexpr int kLengthShares = 16;
// A choice between a larger set and its escapes would leave most tokens to be tried one by one.
constexpr size_t kMostCharactersBesideEscapes = 64;

bool repeats_group(const Regex& regex) {
  const bool repeats = regex.kind == Regex::Kind::Repeat && regex.times.most > 1;
  if (repeats && regex.parts[0].kind != Regex::Kind::Set) return true;
  return std::ranges::any_of(regex.parts, repeats_group);
}

bool has_long_count(const Regex& regex) {
  if (regex.kind == Regex::Kind::Repeat && regex.parts[0].kind == Regex::Kind::Set) {
    return regex.times.most > kLongestUnrolledCount && regex.times.most != kUnbounded;
  }
  return std::ranges::any_of(regex.parts, has_long_count);
}

class TextWriter {
 public:
  TextWriter(ebnf::Rules& rules, TextStyle style)
      : rules_(&rules), style_(style), closer_(ebnf::literal(text_closer(style))) {}

  Possible write(const Regex& regex, LengthRange length) {
    if (regex.is_nothing() || length.least > length.most) return std::nullopt;
    const bool has_escapes = style_ == TextStyle::Quoted || style_ == TextStyle::Xml;
    if (regex == Regex::any_text() && has_escapes) return any_text(length);
    if (regex.is_plain()) {
      if (length.covers(regex.lengths())) return whole(regex);
      if (has_one_stretch(regex)) {
        const std::optional<Regex> fitted = fit_length(regex, length);
        return fitted ? Possible(closed(*fitted)) : std::nullopt;
      }
    }
    const std::optional<Regex> fitted = regex.is_plain() ? fit_length(regex, length) : std::nullopt;
    const Regex exact =
        length.covers(regex.lengths()) ? regex : Regex::all_of({regex, Regex::any_text(length)});
    const size_t most_states = fitted ? kMostStatesByChoice : kMostAutomatonStates;
    if (const auto states = build_automaton(exact, most_states)) return automaton(*states);
    if (fitted) return closed(*fitted);
    fail(
        "a pattern, with its lookaheads and any format, minLength and maxLength, needs more than "
        "{} states; simplify it or drop one of those",
        kMostAutomatonStates);
  }

 private:
  // Those that stand for themselves. In XML, a < could begin the markup that ends the text.
  CharSet plain(const CharSet& characters) const {
    if (style_ == TextStyle::Bare || style_ == TextStyle::XmlKey) return characters;
    if (style_ == TextStyle::Last) return characters - CharSet(kEndPiece[0], kEndPiece[0]);
    if (style_ == TextStyle::Xml) return characters - CharSet::of(U"\n<");
    return characters - CharSet(0, 0x1f) - CharSet::of(U"\"\\");
  }

  Possible escapes(const CharSet& characters) const {
    const CharSet special = characters - plain(characters);
    if (special.empty() || (style_ == TextStyle::Last && special != characters))
      return std::nullopt;
    if (style_ != TextStyle::Quoted) {
      const bool is_wide = characters.size() > kMostCharactersBesideEscapes;
      return ebnf::any_of(is_wide && special.contains('\n') ? CharSet::of(U"\n") : special);
    }
    std::vector<Possible> spellings;
    const CharSet common = special & CharSet::of(U"\"\\\n\r\t");
    const CharSet& offered = common.empty() ? special : common;
    for (const auto& [first, last] : offered.ranges()) {
      for (char32_t character = first; character <= last; ++character) {
        const std::string quoted = quote_json(std::string(1, static_cast<char>(character)));
        spellings.emplace_back(ebnf::literal(quoted.substr(1, quoted.size() - 2)));
      }
    }
    return ebnf::choice(spellings);
  }

  Possible unescaped(const CharSet& characters) const {
    const CharSet kept = plain(characters);
    return kept.empty() ? std::nullopt : Possible(ebnf::any_of(kept));
  }

  Expression any_spelling(const CharSet& characters) const {
    return *ebnf::choice({unescaped(characters), escapes(characters)});
  }

  Expression repeated_set(const CharSet& characters, LengthRange times) const {
    const CharSet kept = plain(characters);
    const auto [least, most] = times;
    if (kept.size() < kMostCharactersBesideEscapes && kept != characters) {
      return ebnf::repeat(any_spelling(characters), least, most);
    }
    if (most != kUnbounded) return ebnf::counted(kept, least, most);
    return ebnf::sequence({ebnf::repeat(ebnf::any_of(kept), least, least),
                           ebnf::repeat(any_spelling(characters), 0, kUnbounded)});
  }

  Expression expression(const Regex& regex) const {
    if (regex.kind == Regex::Kind::Set) {
      const bool is_wide = regex.characters.size() > kMostCharactersBesideEscapes;
      return is_wide ? *unescaped(regex.characters) : any_spelling(regex.characters);
    }
    if (regex.kind == Regex::Kind::Repeat) {
      const Regex& part = regex.parts[0];
      if (part.kind == Regex::Kind::Set) return repeated_set(part.characters, regex.times);
      return ebnf::repeat(expression(part), regex.times.least, regex.times.most);
    }
    std::vector<Expression> parts;
    parts.reserve(regex.parts.size());
    for (const Regex& part : regex.parts) parts.push_back(expression(part));
    if (regex.kind == Regex::Kind::Sequence) return ebnf::sequence(parts);
    return *ebnf::choice({parts.begin(), parts.end()});
  }

  // The closer goes into each alternative, so that a count at the end of one has it next.
  Expression with_closer(const Regex& regex) const {
    if (regex.kind == Regex::Kind::Choice) {
      std::vector<Possible> options;
      options.reserve(regex.parts.size());
      for (const Regex& part : regex.parts) options.emplace_back(with_closer(part));
      return *ebnf::choice(options);
    }
    if (regex.kind == Regex::Kind::Repeat && regex.times == LengthRange{0, 1}) {
      return *ebnf::choice({closer_, with_closer(regex.parts[0])});
    }
    if (regex.kind != Regex::Kind::Sequence || regex.parts.empty()) {
      return ebnf::sequence({expression(regex), closer_});
    }
    const Regex firsts = Regex::sequence({regex.parts.begin(), regex.parts.end() - 1});
    return ebnf::sequence({expression(firsts), with_closer(regex.parts.back())});
  }

  Expression closed(const Regex& regex) { return rules_->rule(with_closer(regex)); }

  // Most tokens could run from one round of a group into the next, and would have to be tried one
  // by one at every step. An automaton has no such seams.
  Possible whole(const Regex& regex) {
    if (repeats_group(regex) && !has_long_count(regex)) {
      if (const auto states = build_automaton(regex, kMostStatesByChoice))
        return automaton(*states);
    }
    return closed(regex);
  }

  Possible automaton(const std::vector<AutomatonState>& states) {
    std::vector<std::string> names(states.size());
    for (std::string& name : names) name = rules_->reserve();
    for (size_t i = 0; i < states.size(); ++i) {
      std::vector<Possible> options;
      if (states[i].accepts) options.emplace_back(closer_);
      for (const auto& [target, characters] : states[i].moves) {
        for (const Possible& spelling : {unescaped(characters), escapes(characters)}) {
          if (spelling) options.emplace_back(ebnf::sequence({*spelling, names[target]}));
        }
      }
      if (options.empty() && i == 0) return std::nullopt;
      if (!options.empty()) rules_->define(names[i], *ebnf::choice(options));
    }
    return names[0];
  }

  // XGrammar counts quickly only along a run of plain characters. So a text is runs with an escape
  // between each two, and rule `left` is for the rest of one with that many shares left.
  Expression any_text(LengthRange length) {
    if (length == LengthRange{}) return unlimited_text();
    const CharSet characters = plain(CharSet::all());
    const auto run = [&](int least, int most, const Expression& end) {
      return ebnf::sequence({ebnf::counted(characters, least, most), end});
    };
    const auto escape_then = [&](const Expression& rest) {
      if (style_ == TextStyle::Xml) return ebnf::sequence({ebnf::literal("\n"), rest});
      return ebnf::sequence({ebnf::literal("\\"), rules_->rule(R"(["\\nrt] )" + rest)});
    };
    if (length.most == kUnbounded) {
      const Expression rest = escape_then(unlimited_text());
      return rules_->rule(*ebnf::choice(
          {run(length.least, kUnbounded, closer_), run(length.least - 1, kUnbounded, rest)}));
    }
    const int share = std::max(length.most / kLengthShares, 1);
    const int shares = std::min(length.most, kLengthShares);
    std::vector<Expression> rests;
    for (int left = 0; left <= shares; ++left) {
      const LengthRange own = left == shares ? length : LengthRange{0, left * share};
      std::vector<Possible> options{run(own.least, own.most, closer_)};
      for (int used = 1; used <= left; ++used) {
        const int least = std::max((used - 1) * share, own.least - 1);
        if (least >= used * share) continue;
        options.emplace_back(run(least, used * share - 1, escape_then(rests[left - used])));
      }
      rests.push_back(rules_->rule(*ebnf::choice(options)));
    }
    return rests.back();
  }

  Expression unlimited_text() {
    if (style_ == TextStyle::Xml) {
      return ebnf::sequence({rules_->free_text({qwen_xml::kParameterEnd}), closer_});
    }
    // A surrogate may be escaped only as half of a pair, or strict readers refuse the string.
    const Expression unit = R"(([0-9a-cA-Ce-fE-F] [0-9a-fA-F] | [dD] [0-7]) [0-9a-fA-F]{2})";
    const Expression pair = R"([dD] [89abAB] [0-9a-fA-F]{2} "\\u" [dD] [c-fC-F] [0-9a-fA-F]{2})";
    const Expression escape = rules_->rule(R"(["\\/bfnrt] | "u" ()" + unit + " | " + pair + ")");
    const Expression character = *unescaped(CharSet::all());
    return rules_->recursive_rule(
        fmt::format(R"({} | {} {{0}} | "\\" {} {{0}})", closer_, character, escape));
  }

  ebnf::Rules* rules_;
  TextStyle style_;
  Expression closer_;
};

}  // namespace

std::string text_closer(TextStyle style) {
  if (style == TextStyle::Xml) return fmt::format("\n{}", qwen_xml::kParameterEnd);
  if (style == TextStyle::XmlKey) return ">\n";
  if (style == TextStyle::Last) return std::string(kEndPiece);
  return style == TextStyle::Quoted ? "\"" : "";
}

Possible write_text_rules(ebnf::Rules& rules, const Regex& regex, LengthRange length,
                          TextStyle style) {
  return TextWriter(rules, style).write(regex, length);
}

}  // namespace weft
