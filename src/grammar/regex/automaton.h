#pragma once

#include <map>
#include <optional>
#include <vector>

#include "grammar/regex/regex.h"

namespace weft {

// A state of a deterministic automaton. The first is the start.
struct AutomatonState {
  bool accepts = false;
  std::map<int, CharSet> moves;  // By the state that they lead to, from which a match is possible.
};

// Absent if it would have more than `most_states`.
std::optional<std::vector<AutomatonState>> build_automaton(const Regex& regex, size_t most_states);

}  // namespace weft
