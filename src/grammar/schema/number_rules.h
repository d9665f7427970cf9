#pragma once

#include <limits>
#include <optional>

#include "grammar/ebnf.h"

namespace weft {

// What a schema asks of a number. Long doubles hold every 64-bit integer.
struct NumberDemands {
  struct Bound {
    long double value = 0;
    bool is_exclusive = false;
  };

  Bound low{-std::numeric_limits<long double>::infinity()};
  Bound high{std::numeric_limits<long double>::infinity()};
  std::optional<double> multiple_of;

  bool admits(long double value) const;
};

// Every number has a limited count of digits, so that a model cannot go on with one for ever.
// Throws Error for a multiple that needs too many rules.
ebnf::Possible write_number_rules(ebnf::Rules& rules, const NumberDemands& demands,
                                  bool is_integer);

}  // namespace weft
