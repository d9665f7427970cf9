#include "grammar/regex/automaton.h"

#include <set>

namespace weft {
namespace {

void collect_first_sets(const Regex& regex, std::set<CharSet>& sets) {
  if (regex.kind == Regex::Kind::Set) sets.insert(regex.characters);
  for (const Regex& part : regex.parts) {
    collect_first_sets(part, sets);
    if (regex.kind == Regex::Kind::Sequence && !part.matches_empty()) break;
  }
}

// Splits the characters into classes that the regex cannot tell apart as its first.
std::vector<CharSet> first_classes(const Regex& regex) {
  std::set<CharSet> sets;
  collect_first_sets(regex, sets);
  std::vector<CharSet> classes{CharSet::all()};
  for (const CharSet& set : sets) {
    std::vector<CharSet> finer;
    for (const CharSet& coarse : classes) {
      for (const CharSet& part : {coarse & set, coarse - set}) {
        if (!part.empty()) finer.push_back(part);
      }
    }
    classes = std::move(finer);
  }
  return classes;
}

void drop_dead_ends(std::vector<AutomatonState>& states) {
  std::vector<bool> is_alive(states.size());
  for (bool changed = true; std::exchange(changed, false);) {
    for (size_t i = states.size(); i-- > 0;) {
      bool alive = states[i].accepts;
      for (const auto& [target, characters] : states[i].moves) alive = alive || is_alive[target];
      changed = changed || alive != is_alive[i];
      is_alive[i] = alive;
    }
  }
  for (AutomatonState& state : states) {
    std::erase_if(state.moves, [&](const auto& move) { return !is_alive[move.first]; });
  }
}

}  // namespace

std::optional<std::vector<AutomatonState>> build_automaton(const Regex& regex, size_t most_states) {
  std::map<Regex, int> numbers{{regex, 0}};
  std::vector<const Regex*> rests{&numbers.begin()->first};
  std::vector<AutomatonState> states;
  while (states.size() < rests.size()) {
    if (rests.size() > most_states) return std::nullopt;
    const Regex& rest = *rests[states.size()];
    AutomatonState& state = states.emplace_back();
    state.accepts = rest.matches_empty();
    for (const CharSet& characters : first_classes(rest)) {
      const auto [next, is_new] =
          numbers.try_emplace(rest.after(characters.ranges()[0].first), rests.size());
      if (is_new) rests.push_back(&next->first);
      state.moves[next->second] = state.moves[next->second] | characters;
    }
  }
  drop_dead_ends(states);
  return states;
}

}  // namespace weft
