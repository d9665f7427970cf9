#include "grammar/schema/one_of.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/error.h"

namespace weft {
namespace {

constexpr int kDeepestDifference = 3;

bool never_fits(const Demands& written, const Demands& other, int depth);

bool object_never_fits(const Demands& written, const Demands& other, int depth) {
  const std::vector<std::string> names = written.property_names();
  for (const std::string& name : other.required()) {
    if (!written.is_map() && std::ranges::count(names, name) == 0) return true;
  }
  return std::ranges::any_of(written.required(), [&](const std::string& name) {
    return never_fits(written.property(name), other.property(name), depth + 1);
  });
}

bool lies_below(const NumberDemands& first, const NumberDemands& second) {
  if (first.high.value != second.low.value) return first.high.value < second.low.value;
  return first.high.is_exclusive || second.low.is_exclusive;
}

// False if in doubt.
bool never_fits(const Demands& written, const Demands& other, int depth) {
  if (depth > kDeepestDifference) return false;
  if (const auto alternatives = written.undecided()) {
    return std::ranges::all_of(written.decide(*alternatives),
                               [&](const Demands& one) { return never_fits(one, other, depth); });
  }
  if (const auto alternatives = other.undecided()) {
    return std::ranges::all_of(other.decide(*alternatives),
                               [&](const Demands& one) { return never_fits(written, one, depth); });
  }
  if (const auto values = written.values()) {
    return std::ranges::none_of(*values, [&](const Json* value) { return other.admits(*value); });
  }
  unsigned mine = written.intended_types();
  if (mine & json_type::kFraction) mine |= json_type::kInteger;
  unsigned shared = mine & other.allowed_types();
  if (const auto values = other.values()) {
    unsigned listed = 0;
    for (const Json* value : *values) listed |= json_type::of(*value);
    shared &= listed;
  }
  if (lies_below(written.number(), other.number()) ||
      lies_below(other.number(), written.number())) {
    shared &= ~(json_type::kInteger | json_type::kFraction);
  }
  return shared == 0 || (shared == json_type::kObject && object_never_fits(written, other, depth));
}

}  // namespace

void check_only_one_fits(const Demands& demands, const Demands::Alternatives& alternatives) {
  const std::vector<Demands> outcomes = demands.decide(alternatives);
  for (size_t i = 0; i < outcomes.size(); ++i) {
    for (size_t j = 0; j < outcomes.size(); ++j) {
      if (i == j || never_fits(outcomes[i], outcomes[j], 0)) continue;
      demands.refuse(*alternatives.list,
                     fmt::format("has alternatives {} and {} that one value might both fit, so "
                                 "oneOf cannot be enforced; use anyOf",
                                 std::min(i, j), std::max(i, j)));
    }
  }
}

}  // namespace weft
