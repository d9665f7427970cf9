#pragma once

#include <cstddef>

namespace weft {

struct GrammarLimits {
  size_t source_bytes = size_t{256} << 10;  // Of one schema, pattern or set of rules.
  double compile_seconds = 20;
  size_t compile_bytes = size_t{2} << 30;
  size_t compiled_bytes = size_t{64} << 20;  // Of the tables that come out.
  size_t cache_bytes = size_t{128} << 20;

  // The replies of a request share an allowance of processor time for following their grammar. It
  // starts at `burst_seconds`, and each mask adds `mask_seconds`, up to that much again. If
  // there are several replies, a mask adds an equal share of it, but at least a 25th.
  double burst_seconds = 1;
  double mask_seconds = 0.05;
  // They share this too, for their longest lists of parser states.
  size_t match_bytes = size_t{256} << 20;
};

}  // namespace weft
